// The banner, the live view and the marks, drawn from what the poller hears.

import { acts, setOutcomes } from "./acts.js";
import { audio, sound } from "./alarm.js";
import { address } from "./api.js";
import { ago, button, byId, facts, html, setText, settle, update } from "./dom.js";
import { incidentRow, linkTo, setSite, showHistory } from "./history.js";
import { SiteMap } from "./map.js";
import { drawWaterfall } from "./waterfall.js";

const MARK_BUTTONS = { snooze: "Snooze", ours: "Ours", fixed: "Fixed" };
const HISTORY_EVERY_MS = 3000; // a search of a long history is work for the sensor

const map = new SiteMap(byId("map"));
const poller = new Worker(address("poll.js"), { type: "module" });
let shown = { faults: [], alert: null };
let silencedFaults = [];
let lastLive = null;
let historyTimer = null;

const offered = (banner) => (banner.alert?.is_new ? `${banner.alert.id} ${banner.alert.edition}` : banner.mood === "deaf" ? "fault" : "");

function showBanner(banner) {
  if (offered(banner) !== offered(shown) && !byId("acknowledge").hidden) settle(byId("acknowledge"));
  shown = banner;
  silencedFaults = silencedFaults.filter((fault) => banner.faults.includes(fault));
  const hasNewFault = banner.faults.some((fault) => !silencedFaults.includes(fault));
  const alarm = banner.sounds ? "drone" : hasNewFault ? "fault" : null;
  byId("banner").className = banner.mood + (alarm && (banner.sounds || !banner.fault) ? " ringing" : "");
  for (const id of ["headline", "note", "others"]) setText(id, banner[id]);
  setText("fault-words", banner.fault);
  setText("problems", banner.problems.join("\n"));
  byId("fault").hidden = !banner.fault;
  byId("silence").hidden = !hasNewFault;
  byId("problems").hidden = !banner.problems.length;
  byId("acknowledge").hidden = !(banner.alert?.is_new || (hasNewFault && !banner.fault));
  setText("acknowledge", banner.alert?.is_new ? "Acknowledge" : "Silence");
  byId("reload").hidden = !banner.isRefused;
  document.title = `${banner.headline} · skysift`;
  if (alarm) sound(alarm);
}

function silenceFaults() {
  silencedFaults = shown.faults;
  showBanner(shown);
}

byId("silence").onclick = silenceFaults;
byId("reload").onclick = () => location.reload();
byId("acknowledge").onclick = () => {
  if (shown.alert?.is_new) acts.acknowledge(shown.alert);
  else silenceFaults();
};

function entry({ id, title, verdict, mood, facts: pairs, evidence }, isOpen, ...tools) {
  return html(
    "details",
    { class: mood, "data-key": `${id ?? title} ${isOpen}`, ...(isOpen && { open: "" }) },
    html("summary", {}, html("b", {}, title), html("span", { class: "verdict" }, verdict)),
    facts(pairs),
    html("div", { class: "tools" }, ...tools),
    html("ul", {}, ...evidence.map((sentence) => html("li", {}, sentence))),
  );
}

// Positions go on ageing while the sensor does not answer.
function showTracks({ tracks, sensors, stale_after_s }, extraS) {
  const aged = (drawn) => ({ ...drawn, age_s: drawn.age_s === null ? null : drawn.age_s + extraS });
  const card = (track) => {
    const { id, title: what, marks } = track;
    const { age_s, place } = aged(track.drawn[0]);
    const pairs = age_s === null ? track.facts : { [place ? "Position age" : "Bearing age"]: ago(age_s), ...track.facts };
    const tools = Object.keys(MARK_BUTTONS).filter((kind) => marks.includes(kind)).map((kind) => button(MARK_BUTTONS[kind], "mark", { id, kind, what }));
    const mood = track.mood + (age_s > stale_after_s ? " stale" : "");
    return entry({ ...track, mood, facts: pairs }, Boolean(track.mood), ...tools, place && button("Show on map", "follow", { id }));
  };
  update(byId("tracks"), tracks.map(card));
  const unknown = (sensor) => ({ ...sensor, label: `${sensor.label.split(": ")[0]}: no news`, mood: "deaf" });
  map.draw({ sensors: extraS ? sensors.map(unknown) : sensors, subjects: tracks.flatMap(({ drawn }) => drawn.map(aged)), staleAfterS: stale_after_s });
}

function showLive(live) {
  lastLive = live;
  byId("live-view").className = live.has_waterfall ? "" : "no-waterfall";
  byId("waterfall-panel").hidden = !live.has_waterfall;
  byId("exercise").hidden = !live.exercise;
  showBanner(live.banner);
  setText("sensor", `sensor ${live.sensor_id}`);
  setText("more-tracks", live.more_tracks ? `and ${live.more_tracks} more` : "");
  setText("proposal-count", live.proposal_count ? String(live.proposal_count) : "");
  update(byId("health"), live.health.map((part) => entry(part, true)));
  showTracks(live, 0);
}

function showLoss({ seconds, isRefused }) {
  byId("live-view").classList.add("old");
  showBanner({
    mood: "deaf",
    headline: isRefused ? "Signed out: this page shows no new alerts" : "Sensor lost: drones may go unheard",
    note: isRefused ? "The sensor is running, but its token has changed." : `No answer for ${ago(seconds)}. What is shown below is old.`,
    others: lastLive?.banner.mood === "alert" ? `Last known: ${lastLive.banner.headline}` : "",
    fault: "",
    problems: [],
    faults: [isRefused ? "the token" : "the connection"],
    isRefused,
  });
  if (lastLive) showTracks(lastLive, seconds);
}

function showAlerts(rows) {
  const tools = ({ id, edition, what, outcome, is_kept, is_acknowledged, has_clip }) => [
    is_acknowledged ? button("Note", "note", { id, edition, what, outcome, is_kept }) : button("Acknowledge", "acknowledge", { id, edition, what }),
    html("a", { href: address("api/report", { id }), download: "" }, "Report"),
    has_clip && html("a", { href: address("api/clip", { id }), download: "" }, "Clip"),
  ];
  update(byId("alerts"), rows.map((row) => incidentRow(row, ...tools(row))));
  const ids = rows.filter((row) => row.is_missed).map(({ id }) => id);
  setText("acknowledge-ended", `Acknowledge the ${ids.length} that ended`);
  Object.assign(byId("acknowledge-ended"), { hidden: ids.length < 2, onclick: () => acts.acknowledgeEnded({ ids }) });
  historyTimer ??= setTimeout(() => ((historyTimer = null), showView()), HISTORY_EVERY_MS);
}

function showMarks({ proposals, in_force, log }) {
  const row = (key, mood, title, verdict, body, ...tools) =>
    html(
      "div",
      { class: `incident ${mood}`, "data-key": key },
      html("div", {}, html("b", {}, title), html("span", { class: "verdict" }, verdict), body),
      html("div", { class: "tools" }, ...tools),
    );
  const proposal = ({ key: id, title: what, why }) =>
    row(id, "doubt", what, "", html("div", { class: "facts" }, why), button("Mark as fixed", "accept", { id, what }), button("Not fixed", "dismiss", { id }));
  update(byId("proposals"), proposals.map(proposal));
  update(byId("in-force"), in_force.map(({ id, title, verdict, facts: pairs }) => row(id ?? title, "ambient", title, verdict, facts(pairs), id && button("Undo", "undo", { id }))));
  const line = ({ id, time, words, alert }) =>
    html("div", { class: "incident", "data-key": id }, html("div", { class: "words" }, html("small", {}, `${time} `), words), alert && html("a", { href: linkTo(alert) }, "Incident"));
  update(byId("log"), log.map(line));
}

function showView() {
  const incidentId = new URLSearchParams(location.hash.slice(1)).get("incident");
  const view = incidentId ? "history" : (["history", "marks"].find((name) => location.hash === `#${name}`) ?? "live");
  for (const link of document.querySelectorAll("nav a")) {
    byId(`${link.hash.slice(1)}-view`).hidden = link.hash !== `#${view}`;
    link.ariaCurrent = link.hash === `#${view}` ? "page" : null;
  }
  poller.postMessage(view === "live" && !document.hidden);
  if (view === "history" && !document.hidden) showHistory(incidentId);
}
addEventListener("hashchange", () => (showView(), scrollTo(0, 0)));
document.addEventListener("acted", showView);
document.onvisibilitychange = showView;
showView();

map.onMode = (mode) => ["fit", "follow"].forEach((id) => (byId(id).ariaPressed = mode === id));
map.onMode(map.mode);
for (const mode of ["fit", "follow"]) byId(mode).onclick = () => map.setMode(mode);
acts.follow = ({ id }) => {
  map.setMode("follow", id);
  scrollTo(0, 0);
};

// A browser keeps a page silent until someone has clicked on it.
function showSound() {
  const isOn = audio.state === "running";
  setText("sound", isOn ? "Test the sound" : "Turn the sound on");
  byId("sound").className = isOn ? "" : "main";
}
audio.onstatechange = showSound;
showSound();
document.addEventListener("click", () => audio.resume());
byId("sound").onclick = () => audio.resume().then(() => sound("drone"));

poller.onmessage = ({ data }) => {
  if (data.live) showLive(data.live);
  if (data.lost) showLoss(data.lost);
  if (data.history) showAlerts(data.history);
  if (data.marks) showMarks(data.marks);
  if (data.spectrum) drawWaterfall(data.spectrum);
  if (data.site) {
    map.setAreas(data.site.areas);
    map.setBaseMap(data.site.base_map);
    setOutcomes(data.site.outcomes);
    setSite(data.site);
  }
};
