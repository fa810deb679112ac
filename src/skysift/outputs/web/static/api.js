// Requests to the sensor. A failure is an Error whose message is fit to show.

const PATIENCE_MS = 20000;

// The page's own URL may hold the token, and fetch refuses one that does.
export const address = (path, query = {}) => new URL(`${path}?${new URLSearchParams(query)}`, location.origin + location.pathname);

async function request(url, patienceMs, options) {
  const headers = { "X-Requested-With": "skysift", "Content-Type": "application/json" };
  const response = await fetch(url, { headers, signal: AbortSignal.timeout(patienceMs), ...options }).catch(() => {
    throw new Error("The sensor did not answer.");
  });
  if (response.ok) return response;
  const isRefused = [401, 403].includes(response.status);
  const message = isRefused ? "The token has changed; sign in again." : (await response.text()).trim().slice(0, 300);
  throw Object.assign(new Error(message || `The sensor answered with status ${response.status}.`), { isRefused });
}

export const get = async (path, query, patienceMs = PATIENCE_MS) => (await request(address(path, query), patienceMs)).json();
export const post = (path, values) => request(address(path), PATIENCE_MS / 4, { method: "POST", body: JSON.stringify(values) });
