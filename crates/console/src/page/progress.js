// How far a load or a reindex has come, and when it ended.

import { faint, make } from "./dom.js";
import { count, time } from "./words.js";

/**
 * The work that this page has seen each sink do. The status says only what is going on now.
 * @type {Map<string, {work: string, endedAt?: Date}>}
 */
const seen = new Map();

/**
 * @param {import("./types").Sink} sink
 * @returns {import("./dom.js").Child[]}
 */
export function progressLines({ name, health, progress }) {
  if (!progress) {
    const last = seen.get(name);
    if (!last || health === "unknown") return [];
    last.endedAt ??= new Date();
    return [faint(`The ${last.work} had ended by ${time(last.endedAt)}.`)];
  }
  const { work, step, rows_done, estimated_rows } = progress;
  seen.set(name, { work });
  if (step === "waiting") return [faint(`A ${work} is waiting to start.`)];
  const max = estimated_rows == null ? null : Math.max(estimated_rows, rows_done, 1);
  const rows = max == null ? count(rows_done, "row") : `${count(rows_done)} of about ${count(max, "row")}`;
  // A bar with no value shows only that work is going on.
  const bar = Object.assign(make("progress", ""), max != null && { max, value: rows_done });
  return [bar, faint(`The ${work} is ${step === "scanning" ? "checking what the store holds" : "copying"}: ${rows}`)];
}
