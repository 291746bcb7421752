// Requests to the service. The key lives in this tab only.

import { html, path } from "./dom.js";

const KEY = "chaoscast-key";

export const key = {
  get: () => sessionStorage.getItem(KEY),
  set: (value) => sessionStorage.setItem(KEY, value),
  forget: () => sessionStorage.removeItem(KEY),
  /** Resolves when the user has given another. Without this, a refused key fails the request. */
  renew: null,
};

export class ServiceError extends Error {
  /** `status` is 0 when there was no answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

/** A list in `query` is sent as a repeated parameter. */
async function request(url, { method = "GET", body, query = {}, signal }, secret) {
  const headers = secret ? { Authorization: `Bearer ${secret}` } : {};
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const pairs = Object.entries(query).flatMap(([name, value]) => [value ?? []].flat().map((each) => [name, each]));
  try {
    return await fetch(pairs.length ? `${url}?${new URLSearchParams(pairs)}` : url, { method, headers, body, signal });
  } catch (error) {
    if (signal?.aborted) throw error;
    throw new ServiceError("The service does not answer. Check that it is running.", 0);
  }
}

async function accepted(response) {
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new ServiceError(problem.detail ?? `The service answered ${response.status}.`, response.status);
}

/** What a key may do: "read" or "write". */
export const scopeOf = async (secret) =>
  (await (await accepted(await request("/v1/service", {}, secret))).json()).scope;

/** A request whose key is refused waits for another, and is then sent again. */
export async function send(url, options = {}) {
  const secret = key.get();
  const response = await request(url, options, secret);
  if (response.status !== 401 || !key.renew) return accepted(response);
  if (key.get() === secret) await key.renew();
  return send(url, options);
}

export const get = async (url, query, signal) => (await send(url, { query, signal })).json();

/** Null for what does not exist, or no longer does. */
export const find = (url) => get(url).catch((error) => (error.status === 404 ? null : Promise.reject(error)));

export const post = async (url, body) => (await send(url, { method: "POST", body })).json();

/** `work(signal, …)` as a function whose every call cancels the one before, so that a late answer never wins. */
export function latestOnly(work) {
  let running;
  return async (...given) => {
    running?.abort();
    const { signal } = (running = new AbortController());
    try {
      await work(signal, ...given);
    } catch (error) {
      if (!signal.aborted) throw error;
    }
  };
}

export const hasEnded = (job) => job.state !== "queued" && job.state !== "running";

/** A job's states, about one a second, up to its last. Yields null while the service cannot be reached. */
export async function* watch(job, signal) {
  yield job;
  while (!hasEnded(job)) {
    try {
      job = await get(path`/v1/jobs/${job.id}`, { wait: 1 }, signal);
      yield job;
    } catch (error) {
      if (!(error.status === 0 || error.status >= 502)) throw error;
      yield null;
      await new Promise((resume) => setTimeout(resume, 2000));
    }
  }
}

/** A plain link cannot carry the key, so files pass through a blob. */
export const download = async (url, query, filename) => save(await (await send(url, { query })).blob(), filename);

export function save(blob, filename) {
  const address = URL.createObjectURL(blob);
  html("a", { href: address, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(address), 60_000);
}
