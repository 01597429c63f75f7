// Calls the public API. Paths are relative, so that a proxy may serve the service under a prefix.

import { Failure, withLabels } from "./failure.js";
import { askForKey, currentKey, keepKey } from "./key.js";
import { currentLink, queryString } from "./links.js";

/** @import { Fields } from "./failure.js" */
/** @import { Body, Query, Reply, Route } from "../types.js" */

/**
 * @template {Route} R
 * @typedef {{id?: number, query?: Query<R>, body?: Body<R>, fields?: Fields, signal?: AbortSignal}} Options
 */

const PROBE_AFTER_MS = 2000;
const PROBE_TIMEOUT_MS = 5000;

/**
 * The JSON that a route answers with.
 * @template {Route} R
 * @param {R} route @param {Options<R>} options
 * @returns {Promise<Reply<R>>}
 */
export async function call(route, options = {}) {
  const text = await (await callForBytes(route, options)).text();
  // A reply that was overtaken while it was read must not reach its caller.
  options.signal?.throwIfAborted();
  return JSON.parse(text);
}

/**
 * The bytes that a route answers with. If the service wants another key, the user is asked for one.
 * @template {Route} R
 * @param {R} route @param {Options<R>} options
 * @returns {Promise<Blob>}
 */
export async function callForBytes(route, options = {}) {
  const view = currentLink().view;
  let key = currentKey();
  for (;;) {
    const storedKey = currentKey();
    const { response, bytes } = await send(route, options, key);
    options.signal?.throwIfAborted();
    const needsKey = response.status === 401 || (response.status === 403 && key !== null);
    // A key that was just typed replaces the stored one only once the service has accepted it.
    const isAccepted = !needsKey && response.status < 500;
    if (isAccepted && key !== null && key !== storedKey) keepKey(key);
    if (response.ok) return bytes;

    const failure = await toFailure(response, bytes, options.fields ?? {}, key);
    if (!needsKey || currentLink().view !== view) throw failure;
    key = currentKey() === storedKey ? await askForKey(failure.message) : currentKey();
    if (key === null) throw failure;
  }
}

/**
 * @template {Route} R
 * @param {R} route @param {Options<R>} options @param {string | null} key
 */
async function send(route, { id, query, body, signal }, key) {
  const [method, path] = route.split(" ");
  const url = path.slice(1).replace("{id}", String(id)) + queryString(query ?? {});
  const headers = new Headers();
  if (key !== null) headers.set("authorization", `Bearer ${key}`);
  if (body) headers.set("content-type", "application/json");

  const watchdog = startWatchdog();
  try {
    const response = await fetch(url, {
      method,
      headers,
      body: body && JSON.stringify(body),
      cache: "no-store",
      signal: AbortSignal.any(signal ? [signal, watchdog.signal] : [watchdog.signal]),
    });
    return { response, bytes: await response.blob() };
  } catch {
    throw new Failure("The service did not answer. Check that it is running.", { canRetry: true });
  } finally {
    watchdog.abort();
  }
}

/**
 * Aborts once the service stops answering its health check. A plain deadline could not tell a frozen service from one
 * that waits for a slow site.
 */
function startWatchdog() {
  const watchdog = new AbortController();
  const probe = async () => {
    if (watchdog.signal.aborted) return;
    try {
      await fetch("healthz", { cache: "no-store", signal: AbortSignal.timeout(PROBE_TIMEOUT_MS) });
      setTimeout(probe, PROBE_AFTER_MS);
    } catch {
      watchdog.abort();
    }
  };
  setTimeout(probe, PROBE_AFTER_MS);
  return watchdog;
}

/** @param {Response} response @param {Blob} bytes @param {Fields} fields @param {string | null} key */
async function toFailure({ status, headers }, bytes, fields, key) {
  const options = { status, canRetry: status >= 500 || [401, 403, 408, 429].includes(status) };
  if (status === 401) {
    const why = key ? "The service does not know that key." : "This service answers only to callers with a key.";
    return new Failure(why, options);
  }
  if (headers.get("content-type") !== "application/problem+json") {
    return new Failure(`The service, or a proxy before it, answered HTTP ${status}.`, options);
  }
  return new Failure(withLabels(JSON.parse(await bytes.text()).detail, fields), options);
}
