// One row's changes, and its copies side by side.

import { faint, make } from "./dom.js";
import { findingItem } from "./findings.js";
import { duration, time } from "./words.js";

/**
 * The colour of each state of a copy, and of each outcome of a hop. Any other is grey.
 * @type {Record<string, string | undefined>}
 */
const COLOURS = {
  ...{ same: "good", late: "warn", reconciling: "warn", differs: "bad" },
  ...{ published: "good", applied: "good", skipped: "good", parked: "bad", dropped: "bad", unroutable: "bad" },
};
/** @type {Record<string, string | undefined>} */
const FAULTS = { missing: "The store lacks this row.", extra: "The store should not have this row." };

/**
 * @param {import("./types").Trace} trace
 * @returns {import("./dom.js").Child[]}
 */
export function traceView({ key, asked_for, history, mysql, stores, findings }) {
  const differing = stores.flatMap(({ differences = [] }) => differences.map(({ field }) => field));
  const order = [...new Set([...differing, ...Object.keys(mysql.row ?? {})])];
  const unknown = mysql.error ?? mysql.unreadable;
  const source = card("MySQL", unknown ? "unknown" : "good", unknown ? "unknown" : `at ${time(new Date())}`, unknown ? faint(unknown) : fields(mysql.row, order, differing));
  const changes = (history.changes ?? []).map(change).reverse();
  return [
    faint(asked_for && `The key ${asked_for} is stored as ${key}.`),
    findings.length && make("ul", "", ...findings.map(({ hop, problem, next_step }) => findingItem({ hop, problem, next_step }))),
    make("div", "copies", source, ...stores.map((store) => copy(store, order))),
    ...changes,
    !changes.length && faint(history.error ? `Its recent changes are unknown: ${history.error}` : "No recent change is on record."),
  ];
}

/**
 * @param {import("./types").Change} change
 * @returns {HTMLElement}
 */
function change({ version, op, written_at, hops }) {
  const written = new Date(written_at);
  const steps = hops.map(({ hop, outcome, at, note }) => {
    const after = at && make("b", "", ` +${duration(Math.max(0, Date.parse(at) - written.getTime()) / 1000)}`);
    return make("span", `hop ${COLOURS[outcome] ?? "unknown"}`, `${hop} ${outcome === "filtered" ? "filtered out" : outcome}`, after, faint(note && ` ${note}`));
  });
  return make("div", "change", make("strong", "", `v${version} ${op}`), faint(`written ${time(written)}`), ...steps);
}

/**
 * @param {import("./types").Copy} store
 * @param {string[]} order
 * @returns {HTMLElement}
 */
function copy({ sink, state, why, error, fault, hidden, version, content, name, absent, differences = [], notes = [] }, order) {
  if (error) return card(sink, "unknown", "unknown", faint(error));
  const remarks = [why, FAULTS[fault ?? ""], hidden && "The row is filtered out by `where`.", ...notes, name && `Its name is ${name}.`];
  const differing = differences.map(({ field }) => field);
  const lines = [...differences.map(difference), ...remarks.map(faint), fields(content, order, differing, absent)];
  return card(sink, COLOURS[state] ?? "unknown", version ? `v${version} · ${state}` : state, ...lines);
}

/**
 * @param {import("./types").Difference} difference
 * @returns {HTMLElement}
 */
function difference({ field, expected, held }) {
  /** @param {unknown} value */
  const shown = (value) => (value === undefined ? "no such field" : make("code", "", JSON.stringify(value)));
  return make("div", "difference", make("strong", "", field), make("div", "", faint("should have "), shown(expected)), make("div", "", faint("has "), shown(held)));
}

/**
 * @param {string} title
 * @param {string} colour
 * @param {string} state
 * @param {...import("./dom.js").Child} lines
 * @returns {HTMLElement}
 */
function card(title, colour, state, ...lines) {
  return make("div", `node ${colour}`, make("div", "title", make("h3", "", title), make("span", "state", state)), ...lines);
}

/**
 * @param {object | null | undefined} row
 * @param {string[]} order Fields of these names come first and in this order, so that the copies line up.
 * @param {string[]} marked
 * @param {string | null} [absent] Why there is no row to show.
 * @returns {HTMLElement}
 */
function fields(row, order, marked, absent) {
  if (!row) return make("pre", "", `(${absent ?? "no row"})`);
  /** @param {string} name */
  const place = (name) => (order.includes(name) ? order.indexOf(name) : order.length);
  const sorted = Object.entries(row).sort(([one], [other]) => place(one) - place(other));
  return make("pre", "", ...sorted.flatMap(([name, value]) => [make(marked.includes(name) ? "mark" : "span", "faint", `${name}: `), `${JSON.stringify(value)}\n`]));
}
