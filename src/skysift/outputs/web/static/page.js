import { audio, sound } from "./alarm.js";
import { byId, html, setText, update } from "./dom.js";
import { drawMap, setSite } from "./map.js";
import { drawWaterfall } from "./waterfall.js";

const MOST_IDS_A_REQUEST = 50;
let shown = { unacknowledged: [], faults: [] };
let silencedFaults = [];

function showBanner(banner) {
  shown = banner;
  silencedFaults = silencedFaults.filter((fault) => banner.faults.includes(fault));
  const hasNewFault = banner.faults.length > silencedFaults.length;
  const alarm = banner.sounds ? "drone" : hasNewFault ? "fault" : null;
  byId("banner").className = banner.mood + (alarm ? " ringing" : "");
  setText("headline", banner.headline);
  setText("note", banner.note);
  setText("problems", banner.problems.join("\n"));
  byId("problems").hidden = !banner.problems.length;
  byId("problems").className = banner.faults.length ? "deaf" : "";
  byId("acknowledge").hidden = !hasNewFault && !banner.unacknowledged.length;
  document.title = `${banner.headline} · skysift`;
  if (alarm) sound(alarm);
}

function entry({ id, title, verdict, mood, facts, evidence }, isOpen) {
  const pairs = Object.entries(facts).map(([name, value]) => html("span", {}, `${name} `, html("b", {}, value)));
  return html(
    "details",
    { class: mood, "data-key": `${id ?? title} ${isOpen}`, ...(isOpen && { open: "" }) },
    html("summary", {}, html("b", {}, title), html("span", { class: "verdict" }, verdict)),
    html("div", { class: "facts" }, ...pairs),
    html("ul", {}, ...evidence.map((sentence) => html("li", {}, sentence))),
  );
}

function showLive(live) {
  document.querySelector("main").className = "";
  byId("exercise").hidden = !live.exercise;
  showBanner(live.banner);
  setText("sensor", `sensor ${live.sensor_id}`);
  setText("more-tracks", live.more_tracks ? `and ${live.more_tracks} more` : "");
  update(byId("tracks"), live.tracks.map((track) => entry(track, Boolean(track.mood))));
  update(byId("health"), live.health.map((part) => entry(part, true)));
  drawMap(live);
}

function showLoss(seconds) {
  document.querySelector("main").className = "stale";
  showBanner({
    mood: "deaf",
    headline: "Sensor lost: drones may go unheard",
    note: `No answer for ${Math.round(seconds)} s. What is shown below is old.`,
    problems: [],
    faults: ["the connection"],
    unacknowledged: [],
  });
}

function incident(alert) {
  const query = new URLSearchParams({ id: alert.id });
  const when = alert.raised_utc.slice(0, 19).replace("T", " ");
  return html(
    "div",
    { class: `incident ${alert.severity}${alert.ending ? " past" : ""}`, "data-key": alert.id },
    html(
      "div",
      {},
      html("b", {}, alert.what),
      html("span", { class: "verdict" }, alert.severity),
      html("div", { class: "facts" }, ...[when, alert.why, alert.ending].map((text) => text && html("span", {}, text))),
    ),
    alert.has_clip && html("a", { href: `api/clip?${query}`, download: "" }, "Clip"),
    alert.is_acknowledged ? html("small", {}, "seen") : html("button", {}, "Acknowledge"),
  );
}

function acknowledge(ids) {
  for (let first = 0; first < ids.length; first += MOST_IDS_A_REQUEST) {
    const query = new URLSearchParams(ids.slice(first, first + MOST_IDS_A_REQUEST).map((id) => ["id", id]));
    // The page's own URL may hold the token, and fetch refuses one that does.
    fetch(new URL(`api/acknowledge?${query}`, location.origin + location.pathname), { method: "POST" });
  }
}

byId("acknowledge").onclick = () => {
  silencedFaults = shown.faults;
  acknowledge(shown.unacknowledged);
};
byId("alerts").onclick = ({ target }) => {
  if (target.matches("button")) acknowledge([target.closest(".incident").dataset.key]);
};

// A browser keeps a page silent until someone has clicked on it.
function showSound() {
  const isOn = audio.state === "running";
  setText("sound", isOn ? "Test the sound" : "Turn the sound on");
  byId("sound").className = isOn ? "" : "off";
}
audio.onstatechange = showSound;
showSound();
document.addEventListener("click", () => audio.resume());
byId("sound").onclick = () => audio.resume().then(() => sound("drone"));

const poller = new Worker(new URL("poll.js", location.origin + location.pathname));
poller.onmessage = ({ data }) => {
  if (data.live) showLive(data.live);
  if (data.history) update(byId("alerts"), data.history.map(incident));
  if (data.site) setSite(data.site);
  if (data.spectrum) drawWaterfall(data.spectrum);
  if (data.lostForS) showLoss(data.lostForS);
};
document.onvisibilitychange = () => poller.postMessage(!document.hidden);
document.onvisibilitychange();
