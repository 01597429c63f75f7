// Calls the public API. Paths are relative, so that a proxy may serve the service under a prefix.

import { askForKey, currentKey } from "./key.js";
import { query } from "./links.js";

/** @import { Parameters } from "./links.js" */

/** Why another key might help, if it might. @param {number} status @param {string | null} key */
function keyNeeded(status, key) {
  if (status === 401)
    return key ? "The service does not know that key." : "This service answers only to callers with a key.";
  return status === 403 && key ? "This needs a key with the role admin." : undefined;
}

/**
 * Gives a successful response, or throws the service's account of what is wrong.
 * @param {string} path
 * @param {{method?: string, body?: object, signal?: AbortSignal}} options
 * @returns {Promise<Response>}
 */
export async function request(path, options = {}) {
  const { method, body, signal } = options;
  const key = currentKey();
  const headers = {
    ...(key && { authorization: `Bearer ${key}` }),
    ...(body && { "content-type": "application/json" }),
  };
  const response = await fetch(path, { method, headers, body: body && JSON.stringify(body), signal }).catch((cause) => {
    throw new Error("The service did not answer. Check that it is running, then try again.", { cause });
  });
  if (response.ok) return response;
  const why = keyNeeded(response.status, key);
  if (why && (currentKey() !== key || (await askForKey(why)))) return request(path, options);
  const isProblem = response.headers.get("content-type") === "application/problem+json";
  throw new Error(why ?? (isProblem ? (await response.json()).detail : `The service answered ${response.status}.`));
}

/**
 * @template Reply
 * @param {string} path @param {Parameters} parameters @param {AbortSignal} [signal]
 * @returns {Promise<Reply>}
 */
export async function get(path, parameters = {}, signal) {
  return json(await request(path + query(parameters), { signal }), signal);
}

/**
 * @template Reply
 * @param {string} path @param {object} body @param {AbortSignal} [signal]
 * @returns {Promise<Reply>}
 */
export async function post(path, body, signal) {
  return json(await request(path, { method: "POST", body, signal }), signal);
}

/** A reply that was overtaken while it was read must not reach its caller. @param {Response} response @param {AbortSignal} [signal] */
async function json(response, signal) {
  const reply = await response.json();
  signal?.throwIfAborted();
  return reply;
}
