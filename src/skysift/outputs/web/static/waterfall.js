// Frequency runs across, and time down from now. Every tuning of every radio shares the one axis.

import { byId } from "./dom.js";

const SHOWN_S = 10;
const LONGEST_HOLD_S = 5;
const [DARKEST_DB, BRIGHTEST_DB] = [0, 26];
const [AXIS_PX, GAP_PX, LABEL_PX] = [20, 8, 14];
const COLOURS = { unknown: "#b5e07a", ambient: "#4db8ff", controller: "#ffb020", drone: "#ff6b5e" };
const importance = (box) => Object.keys(COLOURS).indexOf(box.kind);

let strips = [];

// A strip stands for all the time since its band was last heard, as on a swept analyser.
function add(strip, stepsADb) {
  const levels = Uint8Array.from(atob(strip.levels), (char) => char.charCodeAt(0));
  const pixels = new ImageData(levels.length, 1);
  levels.forEach((level, bin) => {
    const shade = Math.max(0, (level / stepsADb - DARKEST_DB) / (BRIGHTEST_DB - DARKEST_DB));
    pixels.data.set([8 + 240 * shade ** 1.6, 14 + 235 * shade, 28 + 225 * shade ** 0.7, 255], 4 * bin);
  });
  const image = new OffscreenCanvas(levels.length, 1);
  image.getContext("2d").putImageData(pixels, 0, 0);
  const previous = strips.findLast((one) => one.low_hz === strip.low_hz && strip.time_s - one.time_s < LONGEST_HOLD_S);
  strips.push({ ...strip, image, from_s: previous?.time_s ?? strip.time_s - 0.05 });
}

function bandsHeard() {
  const bands = [];
  for (const { low_hz, high_hz } of strips.toSorted((a, b) => a.low_hz - b.low_hz)) {
    const last = bands.at(-1);
    if (last && low_hz <= last.high_hz + 5e6) last.high_hz = Math.max(last.high_hz, high_hz);
    else bands.push({ low_hz, high_hz });
  }
  return bands;
}

// Bursts of one link that follow one another on one channel, or hop within one tuning, make one box.
function joinedBoxes() {
  const boxes = [];
  let open = [];
  for (const strip of strips) {
    open = open.filter((box) => strip.time_s - box.to_s < LONGEST_HOLD_S);
    for (const [link, hops, kind, low_hz, high_hz] of strip.boxes) {
      const isInLine = (box) =>
        hops ? box.tuning === strip.low_hz : Math.abs(box.low_hz + box.high_hz - low_hz - high_hz) < high_hz - low_hz;
      const pause_s = kind === "drone" ? 0.1 : 1; // a DroneID's beat should show
      const box = open.find((one) => one.link === link && one.hops === hops && one.to_s + pause_s >= strip.from_s && isInLine(one));
      if (!box) {
        boxes.push({ link, hops, kind, low_hz, high_hz, tuning: strip.low_hz, from_s: strip.from_s, to_s: strip.time_s });
        open.push(boxes.at(-1));
      } else {
        box.to_s = strip.time_s;
        if (hops) [box.low_hz, box.high_hz] = [Math.min(box.low_hz, low_hz), Math.max(box.high_hz, high_hz)];
      }
    }
  }
  return boxes.sort((a, b) => importance(a) - importance(b));
}

// One label for each link on each channel, as high in its box as there is room.
function drawLabels(pen, boxes, x, y, width) {
  const taken = [];
  for (const box of boxes.toReversed()) {
    const length = pen.measureText(box.link).width + 6;
    const left = Math.max(0, Math.min(x(box.low_hz) + 1, width - length));
    const above = taken.filter((other) => left < other.left + other.length && other.left < left + length);
    let top = y(box.to_s) + 1;
    while (above.some((other) => Math.abs(other.top - top) < LABEL_PX)) top += LABEL_PX / 2;
    if (top > y(box.from_s) + 2 || above.some((other) => other.link === box.link)) continue;
    taken.push({ link: box.link, left, top, length });
    pen.fillStyle = "#000d";
    pen.fillRect(left, top, length, LABEL_PX);
    pen.fillStyle = COLOURS[box.kind];
    pen.fillText(box.link, left + 3, top + 11);
  }
}

export function drawWaterfall({ until_s, steps_a_db, strips: fresh }) {
  fresh.forEach((strip) => add(strip, steps_a_db));
  strips = strips.filter((strip) => strip.time_s <= until_s && until_s - strip.time_s < SHOWN_S);

  const canvas = byId("waterfall");
  const { width, height } = canvas.getBoundingClientRect();
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.fillStyle = "#97a4b2";
  if (!strips.length) return pen.fillText("Nothing to draw", 10, 14);

  const bands = bandsHeard();
  const pxAHz = (width - GAP_PX * (bands.length - 1)) / bands.reduce((sum, band) => sum + band.high_hz - band.low_hz, 0);
  bands.reduce((left, band) => (band.left = left) + (band.high_hz - band.low_hz) * pxAHz + GAP_PX, 0);
  const x = (hz) => {
    const band = bands.findLast((one) => one.low_hz <= hz) ?? bands[0];
    return band.left + (Math.min(hz, band.high_hz) - band.low_hz) * pxAHz;
  };
  const bottom = height - AXIS_PX;
  const y = (time_s) => Math.round(Math.min(1, (until_s - time_s) / SHOWN_S) * bottom);
  const rectangle = (low_hz, high_hz, from_s, to_s) => [x(low_hz), y(to_s), x(high_hz) - x(low_hz), Math.max(1, y(from_s) - y(to_s))];

  const tickHz = [1e5, 1e6, 2e6, 5e6, 1e7, 2e7, 5e7, 1e8, 5e8].find((hz) => hz * pxAHz > 55);
  for (const { low_hz, high_hz } of bands) {
    for (let hz = Math.ceil(low_hz / tickHz) * tickHz; hz < high_hz; hz += tickHz) {
      pen.fillRect(x(hz), bottom, 1, 4);
      if (x(hz) < width - 55) pen.fillText(hz / 1e6, Math.max(0, x(hz) - 13), bottom + 15);
    }
  }
  pen.fillText("MHz", width - 30, bottom + 15);

  for (const strip of strips) pen.drawImage(strip.image, ...rectangle(strip.low_hz, strip.high_hz, strip.from_s, strip.time_s));
  const boxes = joinedBoxes();
  for (const box of boxes) {
    pen.setLineDash(box.hops ? [4, 4] : []);
    pen.strokeStyle = COLOURS[box.kind];
    pen.lineWidth = box.kind === "drone" ? 2 : 1;
    pen.strokeRect(...rectangle(box.low_hz, box.high_hz, box.from_s, box.to_s));
  }
  drawLabels(pen, boxes, x, y, width);
}
