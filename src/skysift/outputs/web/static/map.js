// The map, for the live view and for a replay. Leaflet draws the shapes; no text is ever given to it, since it takes HTML.

import { address, get } from "./api.js";
import { ago, html, svg } from "./dom.js";
import { placeLabels } from "./labels.js";

const METRES_A_DEGREE = 111200;
const FARTHEST_CLAIM_M = 20000; // one forged position must not shrink the rest to a dot
const CONTEXT_M = 4000; // zones up to a runway's size are fitted along with the aircraft
const RAISED = { aircraft: 1000, sensor: 500 }; // a take-off point must not hide a sensor's health
const RAY_M = 30000;
const SMALLEST_NAMED_PX = 40; // a smaller zone's name would seem to be its neighbour's
const MARKS = {
  moving: "M0,-11l8,19l-8,-5l-8,5z",
  still: "M-7,0a7,7 0 0 0 14,0a7,7 0 0 0 -14,0",
  pilot: "M-6,-6h12v12h-12z",
  home: "M0,-7l7,7l-7,7l-7,-7z",
  sensor: "M0,-8l8,14h-16z",
  lost: "M-7,-7l14,14m0,-14l-14,14",
};

function ahead([latitude, longitude], metres, degrees) {
  const turn = (degrees * Math.PI) / 180;
  const [north, east] = [Math.cos(turn), Math.sin(turn) / Math.cos((latitude * Math.PI) / 180)];
  return [latitude + (north * metres) / METRES_A_DEGREE, longitude + (east * metres) / METRES_A_DEGREE];
}

const spanM = (bounds) => bounds.getSouthWest().distanceTo(bounds.getNorthEast());

function baseLayer({ kind, url, corners, min_zoom, max_zoom }) {
  const zooms = { maxNativeZoom: max_zoom, maxZoom: 22, className: "base" };
  if (kind === "tiles") return L.tileLayer(url, zooms);
  if (kind === "mbtiles") return L.tileLayer(new URL(".", address("api/map")) + "map/{z}/{x}/{y}", { ...zooms, minZoom: min_zoom - 3, minNativeZoom: min_zoom });
  if (kind === "image") return L.imageOverlay(address("api/map", { at: Date.now() }).href, corners, { pane: "tilePane", className: "base" });
  const style = { className: "base-shape", interactive: false, pane: "tilePane" };
  const layer = L.geoJSON(null, { ...style, pointToLayer: (_, place) => L.circleMarker(place, { ...style, radius: 2 }) });
  get("api/map").then((shapes) => layer.addData(shapes)).catch(() => layer.fire("error"));
  return layer;
}

export class SiteMap {
  // It fits all that matters until a person moves it, and can then follow the first aircraft.
  mode = "fit";
  onMode = () => {};
  #scene = { sensors: [], subjects: [] };
  #areas = [];
  #labels = [];
  #markers = [];

  constructor(element) {
    const options = { attributionControl: false, zoomControl: false, zoomSnap: 0.25, minZoom: 2, maxZoom: 21 };
    this.map = L.map(element, { ...options, zoomAnimation: false, fadeAnimation: false, inertia: false });
    this.map.setView([0, 0], 2);
    [this.rings, this.zones, this.moving] = [0, 1, 2].map(() => L.layerGroup().addTo(this.map));
    L.control.scale({ imperial: false }).addTo(this.map);
    const zoom = (text, label, step) => Object.assign(html("button", { "aria-label": label }, text), { onclick: () => this.#zoom(step) });
    this.tools = html("div", { class: "zoom" }, zoom("+", "Zoom in", 1), zoom("−", "Zoom out", -1));
    L.DomEvent.disableClickPropagation(this.tools);
    [this.words, this.caption] = [html("div", { class: "labels" }), html("div", { class: "caption" })];
    element.append(this.words, this.caption, this.tools);
    this.map.on("move zoom", () => this.#drawLabels());
    this.map.on("zoomend", () => this.#drawRings());
    this.map.on("dragstart dblclick keydown boxzoomstart", () => this.setMode("free"));
    element.addEventListener("wheel", () => this.setMode("free"), { passive: true });
    element.addEventListener("touchstart", ({ touches }) => touches.length > 1 && this.setMode("free"), { passive: true });
    new ResizeObserver(() => (this.map.invalidateSize(), this.#frame(true), this.#drawLabels())).observe(element);
  }

  setMode(mode, followedId) {
    [this.mode, this.followedId] = [mode, followedId];
    this.followedId = this.#followed()?.id;
    this.onMode(mode);
    this.#frame(true);
  }

  #zoom(step) {
    if (this.mode === "fit") this.setMode(this.#followed() ? "follow" : "free");
    this.map.setZoom(this.map.getZoom() + step);
    this.#frame();
  }

  setBaseMap(baseMap) {
    this.base?.remove();
    [this.credit, this.isBaseMissing] = [baseMap?.attribution, false];
    this.base = baseMap && baseLayer(baseMap).addTo(this.map);
    // An MBTiles file has no tiles beyond its edge, which is no fault.
    this.base?.on(baseMap.kind === "mbtiles" ? "error" : "error tileerror", () => ((this.isBaseMissing = true), this.#drawRings()));
    this.base?.on("tileload", () => this.isBaseMissing && ((this.isBaseMissing = false), this.#drawRings()));
    this.#drawRings();
  }

  setAreas(areas) {
    this.origin = areas[0]?.rings[0][0];
    this.#areas = areas.map((area) => ({ ...area, rings: area.rings.map((ring) => ring.map(this.#near)), mood: area.severity ?? area.kind }));
    this.zones.clearLayers();
    for (const { rings, mood } of this.#areas.toReversed()) {
      L.polygon(rings, { className: `zone ${mood}`, interactive: false, smoothFactor: 0.2 }).addTo(this.zones).bringToBack();
    }
    this.drawn = null;
    this.draw(this.#scene);
    this.#frame(true);
  }

  // A site may lie across the 180th meridian.
  #near = ([latitude, longitude]) => {
    this.origin ??= [latitude, longitude];
    return [latitude, longitude + 360 * Math.round((this.origin[1] - longitude) / 360)];
  };

  #mark(place, shape, className, degrees = 0) {
    const picture = svg("svg", { viewBox: "-12 -12 24 24" }, svg("path", { d: MARKS[shape], transform: `rotate(${degrees})` }));
    const icon = L.divIcon({ html: picture, className: `mark ${className}`, iconSize: [24, 24] });
    L.marker(place, { icon, interactive: false, keyboard: false, zIndexOffset: RAISED[className.split(" ")[0]] ?? 0 }).addTo(this.moving);
    this.#markers.push(place);
  }

  #shape(layer, className) {
    L.setOptions(layer, { className, interactive: false });
    layer.addTo(this.moving);
  }

  // `subjects` come with the most important first. `whole` is a replay's complete path, which is fitted and drawn faintly.
  draw(scene) {
    const isStale = ({ age_s }) => age_s > scene.staleAfterS;
    const wordsOf = (subject) => (isStale(subject) ? ` · ${ago(subject.age_s)} old` : "");
    const picture = JSON.stringify([scene.sensors, scene.whole, scene.subjects.map((one) => ({ ...one, age_s: wordsOf(one) }))]);
    this.#scene = scene;
    if (picture === this.drawn) return;
    this.drawn = picture;
    this.moving.clearLayers();
    this.#markers = [];
    const [first, later] = [[], []];
    if (scene.whole?.length) this.#shape(L.polyline(scene.whole.map(this.#near)), "whole");
    for (const { label, place, mood } of scene.sensors) {
      this.#mark(this.#near(place), mood === "deaf" ? "lost" : "sensor", `sensor ${mood}`);
      (mood === "deaf" ? first : later).push({ text: label, mood, places: [this.#near(place)] });
    }
    for (const subject of scene.subjects.toReversed()) {
      const labels = this.#drawSubject(subject, `${subject.mood}${isStale(subject) ? " stale" : ""}`, wordsOf(subject));
      (subject.mood === "alert" ? first : later).unshift(...labels);
    }
    this.#labels = [...first, ...later];
    this.#frame();
    this.#drawRings();
  }

  #drawSubject({ label, place, pilot, home, trail, course_deg, error_m, is_measured, is_rough, is_controller, bearing, mood: plain }, mood, age) {
    const [labels, pointsOff] = [[], plain === "alert"];
    const at = place && this.#near(place);
    if (at) {
      if (error_m) this.#shape(L.circle(at, { radius: error_m }), `error ${mood}`);
      this.#shape(L.polyline([...trail.map(this.#near), ...(is_rough ? [] : [at])]), `trail ${mood}${is_measured ? " measured" : ""}`);
      const shape = is_controller ? "pilot" : course_deg === null ? "still" : "moving";
      this.#mark(at, shape, `${is_controller ? "pilot" : "aircraft"} ${mood}`, shape === "moving" ? course_deg : 0);
      const error = is_measured ? ` · measured${error_m ? ` ± ${Math.max(1, Math.round(error_m))} m` : ""}` : "";
      labels.push({ text: label, suffix: age || error, mood, places: [at], pointsOff });
    }
    if (bearing) {
      const start = this.#near(bearing.start);
      for (const degrees of bearing.degrees) {
        const arc = [-1, -0.5, 0, 0.5, 1].map((side) => ahead(start, RAY_M, degrees + side * (bearing.error_deg ?? 0)));
        this.#shape(L.polygon([start, ...arc]), `wedge ${mood}`);
        this.#shape(L.polyline([start, arc[2]]), `bearing ${mood}`);
      }
      const places = [3000, 1500, 700, 350, 150, 60, 20].map((metres) => ahead(start, metres, bearing.degrees[0]));
      labels.push({ text: label, suffix: age || ` · ${bearing.words}`, mood, places, pointsOff });
    }
    for (const [text, shape, where] of [["pilot", "pilot", pilot], ["take-off", "home", home]]) {
      if (!where) continue;
      if (at && shape === "pilot") this.#shape(L.polyline([this.#near(where), at]), `tether ${mood}`);
      this.#mark(this.#near(where), shape, `${shape} ${mood}`);
      labels.push({ text, mood, places: [this.#near(where)], pointsOff: pointsOff && shape === "pilot" });
    }
    return labels;
  }

  #followed() {
    const placed = this.#scene.subjects.filter(({ place }) => place);
    return placed.find(({ id }) => id === this.followedId) ?? placed[0];
  }

  #wanted() {
    const { sensors, subjects, whole = [] } = this.#scene;
    const fixed = sensors.map(({ place }) => this.#near(place));
    const anchor = fixed[0] ?? this.#areas.at(-1)?.rings[0][0];
    const isNear = (place) => place && (!anchor || L.latLng(anchor).distanceTo(place) < FARTHEST_CLAIM_M);
    const flying = whole.filter(isNear);
    for (const { place, pilot, is_measured, error_m } of subjects) {
      flying.push(...[place, pilot].filter(isNear));
      if (place && is_measured) flying.push(...[0, 90, 180, 270].map((degrees) => ahead(place, error_m ?? 0, degrees)));
    }
    let bounds = L.latLngBounds([...fixed, ...flying.map(this.#near)]);
    const widestM = flying.length ? Math.max(CONTEXT_M, 1.5 * spanM(bounds)) : Infinity;
    for (const { rings } of this.#areas.toReversed()) {
      const wider = L.latLngBounds(rings[0]).extend(bounds);
      if (spanM(wider) <= widestM) bounds = wider;
    }
    return bounds.isValid() ? bounds.extend(bounds.getCenter().toBounds(400)) : null;
  }

  // The view changes only when it must, since one that is always moving cannot be read.
  #frame(isForced = false) {
    const size = this.map.getSize();
    if (!size.x || !size.y) return;
    if (this.mode === "follow" && this.#followed()) {
      const [view, { place, pilot }] = [this.map.getBounds(), this.#followed()];
      const both = L.latLngBounds([place, pilot ?? place].map(this.#near));
      const wanted = this.map.getBoundsZoom(both, false, L.point(80, 80)) >= this.map.getZoom() ? both : L.latLngBounds([this.#near(place)]);
      if (isForced || !view.pad(-0.1).contains(wanted)) this.map.panTo(wanted.getCenter(), { animate: false });
    }
    const wanted = this.mode === "fit" && this.#wanted();
    if (!wanted) return;
    const isTooWide = this.map.getBoundsZoom(wanted) > this.map.getZoom() + 1.5;
    if (isForced || isTooWide || !this.map.getBounds().pad(-0.03).contains(wanted)) {
      this.map.fitBounds(wanted, { padding: size.multiplyBy(0.1), animate: false });
    }
  }

  #drawRings() {
    const sensors = this.#scene.sensors;
    const roughM = spanM(this.map.getBounds()) / 5 || 1;
    const decadeM = 10 ** Math.floor(Math.log10(roughM));
    const stepM = sensors.length === 1 && !this.base ? decadeM * [5, 2, 1].find((times) => times * decadeM <= roughM) : 0;
    if (this.ringsDrawn !== (this.ringsDrawn = String([stepM, sensors[0]?.place]))) {
      this.rings.clearLayers();
      for (const ring of stepM ? [1, 2, 3, 4, 5, 6] : []) {
        L.circle(this.#near(sensors[0].place), { radius: ring * stepM, className: "ring", interactive: false }).addTo(this.rings).bringToBack();
      }
    }
    const notes = [
      !this.origin && "No position is known",
      stepM && `Rings ${stepM.toLocaleString("en")} m apart`,
      this.isBaseMissing && "The base map did not load. If it is new, reload the page",
      this.credit,
    ];
    this.caption.textContent = notes.filter(Boolean).join(" · ");
    this.#drawLabels();
  }

  #drawLabels() {
    const pixels = (place) => this.map.latLngToContainerPoint(place);
    const zoneLabels = this.#areas.slice(-60).toReversed().map(({ name, mood, rings: [edge] }) => {
      const corners = edge.filter((_, index) => index % Math.ceil(edge.length / 32) === 0).map(pixels);
      if (L.bounds(corners).getSize().distanceTo([0, 0]) < SMALLEST_NAMED_PX) return { text: name, mood, points: [] };
      const along = corners.flatMap((one, index) => [0.5, 0.25, 0.75].map((share) => one.add(corners.at(index - 1).subtract(one).multiplyBy(share))));
      return { text: name, mood, points: along.sort((a, b) => Math.round(a.y / 8) - Math.round(b.y / 8)) };
    });
    const labels = [...this.#labels.map((label) => ({ ...label, points: label.places.map(pixels) })), ...zoneLabels];
    const frame = this.words.getBoundingClientRect();
    const covered = [this.tools, this.caption, this.words.parentNode.querySelector(".leaflet-control-scale")].map((element) => {
      const { left, top, right, bottom } = element.getBoundingClientRect();
      return { left: left - frame.left, right: right - frame.left, top: top - frame.top, bottom: bottom - frame.top };
    });
    this.words.replaceChildren(...placeLabels(labels, this.#markers.map(pixels), covered, this.map.getSize()));
  }
}
