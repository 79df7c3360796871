// The form that asks for a row's trace.

import { poll, request } from "./api.js";
import { byId, draw, faint, field, make } from "./dom.js";
import { traceView } from "./trace.js";

/** @typedef {import("./types").Overview} Overview */

let isChosen = false;
/** A slow answer must not replace that of a later question. */
let turn = 0;

/**
 * Fills in the first table of the pipeline, until the operator has touched the form.
 * @param {Overview} overview
 */
export function suggestTable(overview) {
  if (isChosen) return;
  field("table").value = offer(overview)[0] ?? "";
}

/**
 * @param {Overview} overview
 * @returns {string[]}
 */
function offer({ branches }) {
  const tables = [...new Set(branches.items.flatMap((it) => (it.branch === "sink" ? [it.table] : [])))];
  draw("tables", ...tables.map((table) => new Option(table)));
  return tables;
}

byId("lookup").addEventListener("input", () => {
  isChosen = true;
});

byId("table").addEventListener("focus", () => {
  isChosen = true;
});

byId("table").addEventListener("input", async () => {
  const filter = field("table").value;
  // The overview's own poll reports any failure.
  const overview = await poll("overview", { at_once: "true", filter }).catch(() => null);
  if (overview && field("table").value === filter) offer(/** @type {Overview} */ (overview));
});

byId("lookup").addEventListener("submit", async (event) => {
  event.preventDefault();
  const [own, query] = [++turn, new URLSearchParams({ table: field("table").value.trim(), key: field("key").value })];
  draw("trace", faint("Looking…"));
  const view = await request(`trace?${query}`).then(
    (trace) => traceView(/** @type {import("./types").Trace} */ (trace)),
    (error) => [make("div", "item bad", error.message)],
  );
  if (own === turn) draw("trace", ...view);
});
