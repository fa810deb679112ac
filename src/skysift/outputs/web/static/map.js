// A plan in metres, with no tiles, so that it works offline.

import { byId, svg } from "./dom.js";

const METRES_A_DEGREE = 111200;
const FARTHEST_FITTED_M = 20000; // one forged position must not shrink the rest to a dot
const MARGIN_PX = 45;

let site = { origin: null, zones: [] };
let zoom = 1;
byId("zoom-in").onclick = () => (zoom *= 1.5);
byId("zoom-out").onclick = () => (zoom /= 1.5);
byId("zoom-fit").onclick = () => (zoom = 1);

export const setSite = (loaded) => (site = loaded);

function eastNorth(origin, [latitude, longitude]) {
  const east = ((longitude - origin[1] + 540) % 360) - 180;
  return [east * Math.cos((origin[0] * Math.PI) / 180), latitude - origin[0]].map((degrees) => degrees * METRES_A_DEGREE);
}

function extent(values, least) {
  const [low, high] = values.reduce(([low, high], value) => [Math.min(low, value), Math.max(high, value)], [0, 0]);
  return { middle: (low + high) / 2, span: Math.max(high - low, least), high };
}

const path = (points) => `M${points.join("L")}`;

export function drawMap({ tracks, sensors }) {
  const map = byId("map");
  const { width, height } = map.getBoundingClientRect();
  const label = ([x, y], text, anchor = x > width - 130 ? "end" : "start") =>
    svg("text", { x: x + { start: 11, middle: 0, end: -11 }[anchor], y: y + 4, "text-anchor": anchor }, text.slice(0, 32));
  const places = [...Object.values(sensors), ...tracks.flatMap(({ place, pilot }) => [place, pilot])].filter(Boolean);
  const origin = site.origin ?? places[0];
  if (!origin) return map.replaceChildren(label([0, 8], "No position is known"));

  const near = places.map((place) => eastNorth(origin, place)).filter((at) => Math.hypot(...at) < FARTHEST_FITTED_M);
  const fitted = [...near, ...site.zones.flatMap((zone) => zone.rings[0])];
  const [east, north] = [0, 1].map((axis) => extent(fitted.map((at) => at[axis]), 400));
  const scale = zoom * Math.max(1e-4, Math.min((width - 2 * MARGIN_PX) / east.span, (height - 2 * MARGIN_PX) / north.span));
  const onScreen = ([x, y]) => [width / 2 + (x - east.middle) * scale, height / 2 - (y - north.middle) * scale];
  const placed = (place) => onScreen(eastNorth(origin, place));

  const roughM = Math.min(width, height) / 3 / scale;
  const decadeM = 10 ** Math.floor(Math.log10(roughM));
  const stepM = decadeM * [5, 2, 1].find((times) => times * decadeM <= roughM);
  const [cx, cy] = onScreen([0, 0]);
  const shapes = [1, 2, 3, 4, 5, 6].map((ring) => svg("circle", { class: "ring", cx, cy, r: ring * stepM * scale }));
  shapes.push(label([0, height - 12], `North is up; rings ${stepM.toLocaleString("en")} m apart`));

  for (const { name, kind, rings } of site.zones) {
    const d = rings.map((ring) => `${path(ring.map(onScreen))}Z`).join("");
    const edge = rings[0].map(onScreen);
    const top = Math.min(...edge.map(([, y]) => y));
    const middle = (Math.min(...edge.map(([x]) => x)) + Math.max(...edge.map(([x]) => x))) / 2;
    shapes.push(svg("g", { class: kind }, svg("path", { class: "zone", d }), label([middle, top - 10], name, "middle")));
  }
  for (const [name, place] of Object.entries(sensors)) {
    const at = placed(place);
    const caption = Object.keys(sensors).length > 1 ? name : "sensor";
    shapes.push(svg("path", { class: "sensor", d: `M${at}m0,-6l6,11h-12z` }), label(at, caption));
  }
  for (const { title, mood, place, pilot, trail, course_deg } of tracks.toReversed()) {
    const group = svg("g", { class: mood });
    if (pilot) {
      const at = placed(pilot);
      if (place) group.append(svg("path", { class: "tether", d: path([at, placed(place)]) }));
      group.append(svg("path", { class: "pilot", d: `M${at}m-5,-5h10v10h-10z` }), label(at, "pilot"));
    }
    if (place) {
      const at = placed(place);
      const d = course_deg === null ? "M-6,0a6,6 0 0 0 12,0a6,6 0 0 0 -12,0" : "M0,-10l7,17l-7,-4l-7,4z";
      const below = pilot && placed(pilot)[1] > at[1] ? -1 : 1; // away from the pilot's label
      group.append(
        svg("path", { class: "trail", d: path([...trail.map(placed), at]) }),
        svg("path", { class: "aircraft", d, transform: `translate(${at}) rotate(${course_deg ?? 0})` }),
        label([at[0], at[1] + 18 * below], title, at[0] < 80 ? "start" : at[0] > width - 80 ? "end" : "middle"),
      );
    }
    shapes.push(group);
  }
  map.replaceChildren(...shapes);
}
