// A worker, because a hidden tab's own timers may run only once a minute, and the alarm must not wait.

const LOST_AFTER_MS = 3000;

async function get(path) {
  const response = await fetch(new URL(path, location.origin + location.pathname), { signal: AbortSignal.timeout(LOST_AFTER_MS) });
  if (!response.ok) throw new Error(response.statusText);
  return response.json();
}

let isVisible = false;
let heardAt = performance.now();
let revisions = {};
let afterS = 0;
onmessage = (message) => (isVisible = message.data);

async function poll() {
  try {
    const live = await get("api/live");
    heardAt = performance.now();
    postMessage({ live });
    if (live.history_revision !== revisions.history_revision) postMessage({ history: await get("api/history") });
    if (live.site_revision !== revisions.site_revision) postMessage({ site: await get("api/zones") });
    revisions = live;
    if (isVisible) {
      const spectrum = await get(`api/spectrum?after_s=${afterS}`);
      afterS = spectrum.until_s;
      postMessage({ spectrum });
    }
  } catch {
    revisions = {};
    const silentMs = performance.now() - heardAt;
    if (silentMs >= LOST_AFTER_MS) postMessage({ lostForS: silentMs / 1000 });
  }
  setTimeout(poll, 300);
}

poll();
