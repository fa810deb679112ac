// A worker, because a hidden tab's own timers may run only once a minute, and the alarm must not wait.

import { get } from "./api.js";

const LOST_AFTER_MS = 3000;
const EVERY_MS = 300;

let wantsSpectrum = false;
let heardAt = performance.now();
let live = null;
let afterS = 0;
onmessage = (message) => (wantsSpectrum = message.data);

async function pollLive() {
  try {
    live = await get("api/live", {}, LOST_AFTER_MS);
    heardAt = performance.now();
    postMessage({ live });
  } catch ({ isRefused }) {
    live = null;
    const silentMs = performance.now() - heardAt;
    if (isRefused || silentMs >= LOST_AFTER_MS) postMessage({ lost: { seconds: silentMs / 1000, isRefused } });
  }
  setTimeout(pollLive, EVERY_MS);
}

// The rest has a loop of its own, so that nothing slow holds up the banner.
const had = {};
async function whenChanged(name, revision, path) {
  if (had[name] === String(revision)) return;
  postMessage({ [name]: await get(path) });
  had[name] = String(revision);
}

async function pollTheRest() {
  if (live) {
    const { site_revision, history_revision, proposal_count, has_waterfall } = live;
    const spectrum = async () => {
      const answer = await get("api/spectrum", { after_s: afterS });
      afterS = answer.until_s;
      postMessage({ spectrum: answer });
    };
    // What fails is asked for again in the next round.
    await Promise.allSettled([
      whenChanged("site", site_revision, "api/zones"),
      whenChanged("history", [history_revision, site_revision], "api/history"),
      whenChanged("marks", [history_revision, site_revision, proposal_count], "api/marks"),
      wantsSpectrum && has_waterfall && spectrum(),
    ]);
  }
  setTimeout(pollTheRest, EVERY_MS);
}

pollLive().then(pollTheRest);
