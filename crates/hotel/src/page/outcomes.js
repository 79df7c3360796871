// Reports each write, and follows one that search does not have yet until it has.

import { read, Refusal } from "./api.js";
import { byId, make, redraw } from "./dom.js";
import { say } from "./words.js";

/** @import { Fields, Id, Outcome, Results } from "./types" */

const SHOWN = 3;
const PAUSE_MS = 1000;
const COMPARED = /** @type {const} */ (["name", "address", "price", "score", "brand", "city", "starName", "business", "pic", "isAD"]);

/** @type {Outcome[]} */
let outcomes = [];

/** @param {Outcome} outcome */
function item({ action, name, ms, pending, unavailable }) {
  const isLate = pending.includes("search");
  const sentences = [say(isLate ? "searchLate" : `${action}Arrived`)];
  if (!isLate && pending.length) sentences.push(say("cacheLate"));
  sentences.push(...unavailable.map((server) => say(`${server}Down`)));
  if (pending.length) sentences.push(say("willArrive"));
  const what = make("div", "", make("b", "", name), sentences.join(say("space")));
  return make("div", pending.length ? "accepted" : "arrived", make("strong", "", pending.length ? say("saved") : say("ms", ms)), what);
}

export const redrawOutcomes = () => redraw("outcomes", outcomes.map(item));

/**
 * Whether search shows the hotel as MySQL has it now.
 * @param {Id} id
 */
async function hasArrived(id) {
  /** @type {Fields | null} */
  const stored = await read(`hotel/${id}`).catch((error) => (error instanceof Refusal && error.status === 404 ? null : Promise.reject(error)));
  const [found] = /** @type {Results} */ (await read("hotel/list", { id })).hotels;
  if (!stored || !found) return !stored && !found;
  const [latitude, longitude] = found.location.split(", ").map(Number);
  const isThere = Number.isNaN(latitude) || (latitude === Number(stored.latitude) && longitude === Number(stored.longitude));
  return isThere && COMPARED.every((name) => found[name] === stored[name]);
}

/**
 * @param {Outcome} outcome
 * @param {() => void} arrived Called if the write reaches search only later.
 */
export async function announce(outcome, arrived) {
  outcomes = [...outcomes, outcome].slice(-SHOWN);
  // Only the new one is added, so that a screen reader reads no other.
  byId("outcomes").append(item(outcome));
  if (byId("outcomes").childElementCount > SHOWN) byId("outcomes").firstElementChild?.remove();
  if (!outcome.pending.includes("search")) return;

  const started = performance.now() - outcome.ms;
  while (!(await hasArrived(outcome.id).catch(() => false))) await new Promise((wake) => setTimeout(wake, PAUSE_MS));
  Object.assign(outcome, { ms: Math.round(performance.now() - started), pending: [], unavailable: [] });
  redrawOutcomes();
  arrived();
}

byId("dismiss").addEventListener("click", () => {
  outcomes = [];
  redrawOutcomes();
  byId("count").focus({ preventScroll: true });
});
