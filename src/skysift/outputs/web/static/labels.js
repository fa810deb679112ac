// The map's words, placed so that none covers another. One that finds no room is left out, the least important first.

import { html } from "./dom.js";

const [HEIGHT, GAP, LONGEST] = [17, 11, 44];
const ARROWS = "→↘↓↙←↖↑↗";
const pen = new OffscreenCanvas(1, 1).getContext("2d");
pen.font = "600 12px system-ui, sans-serif";

const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

// Each label has `text`, `mood` and pixel `points` to try. With `pointsOff`, one out of view is pointed to from the edge.
export function placeLabels(labels, markers, covered, size) {
  const taken = [...covered, ...markers.map(({ x, y }) => ({ left: x - 8, right: x + 8, top: y - 8, bottom: y + 8 }))];
  const isInView = ({ x, y }) => x >= 0 && y >= 0 && x <= size.x && y <= size.y;
  return labels.flatMap(({ text, suffix = "", mood, points, pointsOff }) => {
    const room = Math.min(LONGEST, Math.floor(size.x / 7.5)) - suffix.length;
    let words = (text.length > room ? `${text.slice(0, Math.max(4, room - 1))}…` : text) + suffix;
    let anchors = points.filter(isInView);
    if (!anchors.length && pointsOff) {
      const [east, south] = [points[0].x - size.x / 2, points[0].y - size.y / 2];
      const scale = Math.min(size.x / 2 / Math.abs(east), size.y / 2 / Math.abs(south));
      words = `${ARROWS.at(Math.round(Math.atan2(south, east) / (Math.PI / 4)))} ${words}`;
      anchors = [{ x: size.x / 2 + east * scale, y: size.y / 2 + south * scale }];
    }
    const width = Math.ceil(pen.measureText(words).width) + 6;
    for (const { x, y } of anchors) {
      const middle = clamp(x - width / 2, 0, size.x - width);
      const beside = [x + GAP, x - GAP - width].map((left) => [left, y - HEIGHT / 2]);
      const rows = [0, 1, 2, 3].slice(0, pointsOff ? 4 : 1).flatMap((row) => [y - GAP - HEIGHT * (row + 1), y + GAP + HEIGHT * row]);
      for (const [left, top] of [...beside, ...rows.map((top) => [middle, top])]) {
        const box = { left, top, right: left + width, bottom: top + HEIGHT };
        if (left < 0 || top < 0 || box.right > size.x || box.bottom > size.y || taken.some((other) => overlap(box, other))) continue;
        taken.push(box);
        const element = html("span", { class: `label ${mood}` }, words);
        element.style.transform = `translate(${Math.round(left)}px, ${Math.round(top)}px)`;
        return [element];
      }
    }
    return [];
  });
}
