// Lists the dead letters, and retries or drops them.

import { keepAsking, poll, request } from "./api.js";
import { byId, draw, faint, field, make } from "./dom.js";
import { Pager } from "./pager.js";
import { count, time } from "./words.js";

/** @typedef {import("./types").Letters} Letters */

const POLL_MS = 2000;
export const refreshLetters = keepAsking(POLL_MS, ask, show, fail);
const pages = new Pager("letters-pager", refreshLetters);
/** The sink whose letters are listed, or "" for every sink. */
let sink = "";
/** What "all" stands for. It leaves out letters that came after the operator was told their number. */
let all = { total: 0, sink: "", through: 0 };
let isBusy = false;

/** @returns {Promise<Letters>} */
function ask() {
  return /** @type {Promise<Letters>} */ (poll("dead-letters", { from: `${pages.from}`, ...(sink && { sink }) }));
}

/** @param {Letters} letters */
function show(letters) {
  const { items, total, newest_id, sinks } = letters;
  if (sink && !total) return choose("");
  all = { total, sink, through: newest_id };
  pages.show(letters);
  byId("letter-tools").hidden = !total;
  draw("letter-sink", new Option("Every sink", ""), ...sinks.map((it) => new Option(`${it.sink} (${count(it.count)})`, it.sink)));
  field("letter-sink").value = sink;
  draw("retry-all", `Retry all ${count(total)}`);
  draw("drop-all", `Drop all ${count(total)}`);
  draw("letters", ...items.map(letterItem), !total && make("li", "faint", "Nothing is parked."));
}

/** @param {Error} error */
function fail(error) {
  pages.hide();
  byId("letter-tools").hidden = true;
  draw("letters", make("li", "item unknown", make("div", "", make("strong", "", "It is unknown what is parked."), faint(error.message))));
}

/**
 * @param {import("./types").Letter} letter
 * @returns {HTMLElement}
 */
function letterItem({ id, sink, table, key, reason, parked_at }) {
  const text = make("div", "", make("strong", "", key === null ? "A message" : `${table} ${key}`), faint(`${sink} · ${time(new Date(parked_at))}`), faint(reason));
  const buttons = [Object.assign(make("button", "", "Retry"), { name: "retry", value: id }), Object.assign(make("button", "quiet", "Drop"), { name: "drop", value: id })];
  return make("li", "item warn", text, make("div", "", ...buttons));
}

/** @param {string} name */
function choose(name) {
  [sink, pages.from] = [name, 0];
  refreshLetters();
}

/**
 * Rowrelay takes many letters a batch at a time, so that no request outlasts a proxy's patience.
 * @param {string} action
 * @param {number} total
 * @param {{id: number} | {through: number, sink?: string}} which
 */
async function act(action, total, which) {
  if (isBusy || (action === "drop" && !(await isConfirmed(total)))) return;
  let [cleared, refused, after] = [0, 0, /** @type {number | null} */ (0)];
  const outcome = () => (action === "drop" ? `Dropped ${count(cleared)}.` : `Cleared ${count(cleared)}.${refused ? ` Refused again: ${count(refused)}.` : ""}`);
  isBusy = true;
  try {
    while (after !== null) {
      draw("outcome", `Working: ${count(cleared + refused)} of ${count(total)} done…`);
      const batch = /** @type {import("./types").Handled} */ (await request(action, { ...which, after }));
      [cleared, refused, after] = [cleared + batch.cleared, refused + batch.still_parked, batch.next];
    }
    draw("outcome", outcome());
  } catch (error) {
    draw("outcome", `The ${action} stopped after ${count(cleared + refused)} of ${count(total)}: ${/** @type {Error} */ (error).message}`);
  }
  isBusy = false;
  refreshLetters();
}

/** @param {number} total */
async function isConfirmed(total) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("confirm"));
  draw("question", `Drop ${count(total, "dead letter")}?`);
  dialog.returnValue = "";
  dialog.showModal();
  await new Promise((closed) => dialog.addEventListener("close", closed, { once: true }));
  return dialog.returnValue === "drop";
}

byId("letter-sink").addEventListener("change", () => choose(field("letter-sink").value));

byId("letters").addEventListener("click", ({ target }) => {
  if (target instanceof HTMLButtonElement) act(target.name, 1, { id: Number(target.value) });
});

for (const action of ["retry", "drop"]) {
  byId(`${action}-all`).addEventListener("click", () => act(action, all.total, { through: all.through, ...(all.sink && { sink: all.sink }) }));
}
