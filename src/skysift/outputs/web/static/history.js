// The history view: a search of the store, and one incident with its replay.

import { toast } from "./acts.js";
import { address, get } from "./api.js";
import { button, byId, html, setText, update } from "./dom.js";
import { SiteMap } from "./map.js";

const TYPING_MS = 250;
const FRAME_MS = 100;
const STALE_AFTER_S = 6;

const form = byId("search");
const slider = byId("moment");
const replayMap = new SiteMap(byId("replay-map"));
let found = { skipped: 0 };
let incident = null;
let [searchCount, readCount, typing, player] = [0, 0, null, null];

export const linkTo = (id) => `#${new URLSearchParams({ incident: id })}`;

export function incidentRow(row, ...tools) {
  const state = row.ending ?? (row.is_snoozed ? "snoozed" : "stands");
  const seen = row.is_acknowledged ? `acknowledged${row.by ? ` by ${row.by}` : ""}` : "not acknowledged";
  const words = [row.raised, row.why, state, seen].map((text) => html("span", {}, text));
  const tags = [row.outcome, row.is_kept && "kept"].map((text) => text && html("b", {}, text));
  return html(
    "div",
    { class: `incident ${row.severity}${row.ending ? " past" : ""}${row.id === incident?.id ? " chosen" : ""}`, "data-key": row.id },
    html(
      "div",
      {},
      html("a", { class: "name", href: linkTo(row.id) }, row.what),
      html("span", { class: "verdict" }, row.severity),
      html("div", { class: "facts" }, ...words, ...tags),
    ),
    html("div", { class: "tools" }, ...tools),
  );
}

export function setSite({ zone_names, outcomes, time_zone, base_map }) {
  setText("time-zone", `times in ${time_zone}`);
  byId("zone-names").replaceChildren(...zone_names.map((value) => html("option", { value })));
  update(form.elements.outcome, ["", ...outcomes].map((value) => html("option", { value }, value || "Any")));
  replayMap.setBaseMap(base_map);
}

function showFound() {
  const { rows, count, skipped } = found;
  const range = count > rows.length ? `${(skipped + 1).toLocaleString("en")} to ${(skipped + rows.length).toLocaleString("en")} of ` : "";
  setText("found", `${range}${count.toLocaleString("en")} incident${count === 1 ? "" : "s"}`);
  [byId("newer").hidden, byId("older").hidden] = [!skipped, skipped + rows.length >= count];
  update(byId("results"), rows.map((row) => incidentRow(row)));
}

async function search(skipped = found.skipped) {
  const [filters, number] = [Object.fromEntries(new FormData(form)), ++searchCount];
  byId("period-report").href = address("api/report", { ...filters, view: 1 });
  byId("period-csv").href = address("api/report", { ...filters, form: "csv" });
  try {
    const answer = await get("api/search", { ...filters, skipped });
    if (number !== searchCount) return; // a later search has overtaken it
    found = answer;
    showFound();
  } catch ({ message }) {
    if (number !== searchCount) return;
    setText("found", message);
    update(byId("results"), []);
  }
}

form.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(search, TYPING_MS, 0);
};
form.onsubmit = (event) => (event.preventDefault(), search(0));
byId("newer").onclick = () => search(Math.max(0, found.skipped - found.page_rows));
byId("older").onclick = () => search(found.skipped + found.page_rows);

function sensorAt({ label, place, spans }, at) {
  const states = spans.filter(([from, until]) => from <= at && at <= until).map(([, , state]) => state);
  const trouble = states.find((state) => state !== "ok");
  return { place, label: trouble ? `${label}: ${trouble}` : label, mood: trouble ? (trouble === "starting" ? "doubt" : "deaf") : states.length ? "calm" : "" };
}

function showMoment() {
  const { steps, sensors, pilot, home, first_at, utc_offset_s } = incident;
  const at = first_at + Number(slider.value);
  const flown = steps.filter((step) => step.at <= at + 1e-3);
  const [step, placesOf] = [flown.at(-1), (some) => some.filter(({ place, is_rough }) => place && !is_rough).map(({ place }) => place)];
  const subject = { id: "", label: "aircraft", mood: "alert", course_deg: null, ...step, home, trail: placesOf(flown), age_s: step && at - step.at };
  subject.pilot ??= steps.some((one) => one.pilot) ? null : pilot;
  replayMap.draw({ sensors: sensors.map((sensor) => sensorAt(sensor, at)), subjects: [subject], whole: placesOf(steps), staleAfterS: STALE_AFTER_S });
  const clock = (offsetS) => new Date(1000 * (at + offsetS)).toISOString().slice(11, 19);
  setText("replay-words", `${clock(utc_offset_s)} local, ${clock(0)} UTC · ${step?.words ?? "no position yet"}`);
  for (const row of byId("incident-story").querySelectorAll("[data-at]")) row.classList.toggle("later", row.dataset.at > at + 1e-3);
}

function setPlaying(isPlaying) {
  clearInterval(player);
  setText("play", isPlaying ? "Pause" : "Play");
  player = isPlaying && setInterval(() => {
    slider.value = Number(slider.value) + (byId("speed").value * FRAME_MS) / 1000;
    showMoment();
    if (isAtTheEnd()) setPlaying(false);
  }, FRAME_MS);
}

const isAtTheEnd = () => slider.max - slider.value < 1e-3;
slider.oninput = showMoment;
byId("play").onclick = () => {
  if (isAtTheEnd()) slider.value = 0;
  setPlaying(!player);
};
byId("incident-story").onclick = ({ target }) => {
  const row = target.closest("[data-at]");
  if (!row) return;
  slider.value = row.dataset.at - incident.first_at;
  showMoment();
};

function showIncident(isAnother) {
  const { id, edition, what, outcome, is_kept, timeline } = incident;
  const file = (text, form) => html("a", { href: address("api/report", { id, form }), download: "" }, text);
  setText("incident-title", incident.headline);
  update(byId("incident-tools"), [
    file("Save the report", "html"),
    html("a", { href: address("api/report", { id, view: 1 }), target: "_blank" }, "Print view"),
    file("KML", "kml"),
    file("GeoJSON", "geojson"),
    button("Note or outcome", "note", { id, edition, what, outcome, is_kept }),
    is_kept ? button("Release", "release", { id, what }) : button("Keep from erasure", "keep", { id }),
    ...(incident.has_clip ? [html("a", { href: address("api/clip", { id }), download: "" }, "Clip")] : []),
  ]);
  update(byId("incident-warnings"), incident.warnings.map((text) => html("p", {}, text)));
  const line = ({ at, time, text, kind }) =>
    html("li", { class: kind, ...(kind !== "act" && at <= incident.last_at && { "data-at": at }) }, html("time", {}, time), html("span", {}, text));
  byId("incident-story").replaceChildren(
    html("dl", {}, ...Object.entries(incident.facts).flatMap(([name, value]) => [html("dt", {}, name), html("dd", {}, value)])),
    html("h3", {}, "Timeline, in local time"),
    html("ol", { class: "timeline" }, ...timeline.map(line)),
    ...[...incident.evidence, ["Health", [incident.health]]].flatMap(([heading, sentences]) => [
      html("h3", {}, heading),
      html("ul", {}, ...sentences.map((sentence) => html("li", {}, sentence))),
    ]),
  );
  byId("replay-panel").hidden = !incident.steps.length && !incident.pilot && !incident.home;
  const staysAtTheEnd = isAnother || isAtTheEnd();
  slider.max = incident.last_at - incident.first_at;
  if (staysAtTheEnd) slider.value = slider.max;
  showMoment();
  if (isAnother) {
    replayMap.setAreas(incident.areas);
    replayMap.setMode("fit");
  }
}

// With an id it shows that incident too. Call it again whenever something may have changed.
export async function showHistory(id) {
  const [isAnother, number] = [id !== incident?.id, ++readCount];
  if (isAnother) setPlaying(false);
  search();
  try {
    const answer = id ? await get("api/incident", { id }) : null;
    if (number !== readCount) return;
    incident = answer;
  } catch ({ message }) {
    if (!isAnother) return; // what is shown is still true, and the banner tells of a lost sensor
    incident = null;
    toast(`The incident cannot be shown. ${message}`, { isFailure: true });
  }
  byId("incident-panel").hidden = !incident;
  if (incident) showIncident(isAnother);
  if (found.rows) showFound();
}
