// Calls the hotel API. Every path is relative, since a proxy may serve the page under a prefix.

import { askForToken, authorization, offerPrompt } from "./token.js";
import { say } from "./words.js";

/** @type {Record<number, import("./words.js").Phrase>} */
const MEANINGS = { 0: "unreachable", 401: "noToken", 403: "forbidden", 422: "doesNotFit", 502: "unreachable", 503: "busy", 504: "unreachable" };

/** A request that failed, with a message in the reader's language. The status is 0 if no answer came. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{detail?: string, field?: string} | null} [problem]
   */
  constructor(status, problem) {
    super(say(MEANINGS[status] ?? "failed", problem?.detail ?? `${status}`, `${status}`));
    this.status = status;
    this.field = problem?.field ?? "";
    /** Whether the request may have been carried out all the same. */
    this.isUnanswered = MEANINGS[status] === "unreachable";
  }
}

/**
 * For what the user has asked for with a click. It waits for the token if the API wants one.
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @param {Record<string, string>} [headers]
 * @returns {Promise<import("./types").Answer<T>>}
 */
export async function call(method, path, body, headers) {
  try {
    return await send(method, path, body, headers);
  } catch (error) {
    if (lacksToken(error) && (await askForToken())) return call(method, path, body, headers);
    throw error;
  }
}

/**
 * For what the page reads by itself, perhaps while the user is typing. It never interrupts.
 * @template T
 * @param {string} path
 * @param {object} [body]
 * @returns {Promise<T>}
 */
export async function read(path, body) {
  try {
    return /** @type {T} */ ((await send(body ? "POST" : "GET", path, body)).body);
  } catch (error) {
    if (lacksToken(error)) offerPrompt();
    throw error;
  }
}

/** @param {unknown} error */
const lacksToken = (error) => error instanceof Refusal && error.status === 401;

/**
 * @template T
 * @param {string} method
 * @param {string} path
 * @param {object} [body]
 * @param {Record<string, string>} [extraHeaders]
 * @returns {Promise<import("./types").Answer<T>>}
 */
async function send(method, path, body, extraHeaders) {
  const bearer = authorization();
  const headers = { "content-type": "application/json", ...(bearer && { authorization: bearer }), ...extraHeaders };
  const started = performance.now();
  const response = await fetch(path, { method, headers, cache: "no-store", body: JSON.stringify(body) }).catch(unreachable);
  const ms = Math.round(performance.now() - started);
  // A token may have been entered while this request was under way.
  if (response.status === 401 && authorization() !== bearer) return send(method, path, body, extraHeaders);
  const text = await response.text().catch(unreachable);
  const answer = response.headers.get("content-type")?.includes("json") ? JSON.parse(text, keepDigits) : null;
  if (!response.ok) throw new Refusal(response.status, answer);
  return { body: answer, etag: response.headers.get("etag") ?? "", ms };
}

/** @returns {never} */
function unreachable() {
  throw new Refusal(0);
}

/**
 * An id past 2^53 would otherwise be rounded to another hotel's.
 * @param {string} _name
 * @param {unknown} value
 * @param {{source?: string}} [context]
 * @returns {unknown}
 */
function keepDigits(_name, value, context) {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? "unreadable") : value;
}
