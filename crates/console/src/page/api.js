// Calls the console's API, and keeps the token.

/** Several installations may share an origin, each under a path of its own. */
const TOKEN = `token ${location.pathname}`;
/** A frozen process keeps its connections open, so only a time limit shows that it is gone. */
const POLL_LIMIT_MS = 5000;
const WORK_LIMIT_MS = 60000;

/** Rowrelay did not answer, though a proxy may have. */
export class Unreachable extends Error {
  message = "Cannot reach Rowrelay";
}

/** Rowrelay wants a token, or another one. */
export class Unauthorized extends Error {}

export const token = {
  get: () => sessionStorage.getItem(TOKEN),
  /** @param {string} text */
  set: (text) => sessionStorage.setItem(TOKEN, text),
  forget: () => sessionStorage.removeItem(TOKEN),
};

/**
 * Asks for something that is answered at once.
 * @param {string} path
 * @param {Record<string, string>} query
 */
export function poll(path, query) {
  return call(`${path}?${new URLSearchParams(query)}`, POLL_LIMIT_MS);
}

/**
 * Asks for something that takes work. With a body, it is a POST.
 * @param {string} path
 * @param {object} [body]
 */
export function request(path, body) {
  return call(path, WORK_LIMIT_MS, body);
}

/**
 * @param {string} path
 * @param {number} limit
 * @param {object} [body]
 * @returns {Promise<unknown>}
 */
async function call(path, limit, body) {
  const sent = token.get();
  // A header takes bytes, and no control characters.
  const bytes = sent && String.fromCharCode(...new TextEncoder().encode(sent.replace(/\p{Cc}/gu, "?")));
  const headers = { "content-type": "application/json", ...(bytes && { authorization: `Bearer ${bytes}` }) };
  const options = { headers, signal: AbortSignal.timeout(limit), ...(body && { method: "POST", body: JSON.stringify(body) }) };
  const response = await fetch(`api/${path}`, { ...options, cache: "no-store" }).catch(unreachable);
  if (response.status === 401) throw new Unauthorized(sent ? "Wrong token" : "Enter the token");
  if (!response.headers.get("content-type")?.includes("json")) unreachable();
  const answer = JSON.parse(await response.text().catch(unreachable), keepDigits);
  if (!response.ok) throw answer.detail ? new Error(answer.detail) : new Unreachable();
  return answer;
}

/** @returns {never} */
function unreachable() {
  throw new Unreachable();
}

/**
 * A BIGINT past 2^53 would otherwise be shown rounded.
 * @param {string} _name
 * @param {unknown} value
 * @param {{source?: string}} [context]
 * @returns {unknown}
 */
function keepDigits(_name, value, context) {
  return Number.isInteger(value) && !Number.isSafeInteger(value) ? (context?.source ?? value) : value;
}

/**
 * Asks again and again. The function that it returns asks at once, and an answer that it overtakes is ignored.
 * @template T
 * @param {number} pause
 * @param {() => Promise<T>} ask
 * @param {(answer: T) => void} show
 * @param {(error: Error) => void} fail
 * @returns {() => void}
 */
export function keepAsking(pause, ask, show, fail) {
  let [turn, timer] = [0, 0];
  const again = async () => {
    const own = ++turn;
    clearTimeout(timer);
    try {
      const answer = await ask();
      if (own === turn) show(answer);
    } catch (error) {
      if (own === turn) fail(/** @type {Error} */ (error));
    }
    if (own === turn) timer = setTimeout(again, pause);
  };
  return again;
}
