// Requests to the service. The key lives in this tab only.

import { html, path } from "./dom.js";

const KEY = "chaoscast-key";

export const key = {
  get: () => sessionStorage.getItem(KEY),
  set: (value) => sessionStorage.setItem(KEY, value),
  forget: () => sessionStorage.removeItem(KEY),
};

export class ServiceError extends Error {
  /** `status` is 0 when there was no answer. */
  constructor(message, status) {
    super(message);
    this.status = status;
  }
}

export async function send(url, { method = "GET", body, query = {}, signal } = {}) {
  const headers = key.get() ? { Authorization: `Bearer ${key.get()}` } : {};
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  let response;
  try {
    response = await fetch(search.size ? `${url}?${search}` : url, { method, headers, body, signal });
  } catch (error) {
    if (signal?.aborted) throw error;
    throw new ServiceError("The service does not answer. Check that it is running.", 0);
  }
  if (response.ok) return response;
  const problem = await response.json().catch(() => ({}));
  throw new ServiceError(problem.detail ?? `The service answered ${response.status}.`, response.status);
}

export const get = async (url, query, signal) => (await send(url, { query, signal })).json();

export const post = async (url, body) => (await send(url, { method: "POST", body })).json();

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
