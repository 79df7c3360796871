// One row's changes, and its copies side by side.

import { duration, findingItem, make } from "./dom.js";

/** @type {Record<string, string>} */
const COLOUR_OF = { same: "good", late: "warn", differs: "bad" };

/**
 * @param {import("./types").Trace} trace
 * @returns {HTMLElement[]}
 */
export function traceView({ history, mysql, stores, findings }) {
  const changes = (history.changes ?? []).map(change).reverse();
  const columns = Object.keys(mysql.row ?? {});
  const copies = stores.map(({ sink, hidden, error, version, content, name, absent, state, fields = [] }) =>
    copy(sink, COLOUR_OF[state ?? ""] ?? "bad", error ?? `v${version} · ${state ?? "not compared"}${hidden ? ", hidden by `where`" : ""} ${fields.join(", ")}${name ? ` at ${name}` : ""}`, content, columns, absent),
  );
  return [
    ...(findings.length ? [make("ul", "", ...findings.map(findingItem))] : []),
    ...(changes.length ? changes : [make("span", "faint", history.error ?? "No recent changes.")]),
    make("div", "copies", copy("MySQL", mysql.error || mysql.unreadable ? "bad" : "good", mysql.error ?? mysql.unreadable ?? "now", mysql.row, columns), ...copies),
  ];
}

/**
 * @param {import("./types").Change} change
 * @returns {HTMLElement}
 */
function change({ version, op, written_at, hops }) {
  const written = new Date(written_at);
  const steps = hops.map(({ hop, outcome, at }) => {
    const after = duration(Math.max(0, Date.parse(at) - written.getTime()) / 1000);
    return make("span", `hop ${outcome === "parked" ? "bad" : "good"}`, `${hop} ${outcome} `, make("b", "", `+${after}`));
  });
  return make("div", "change", make("strong", "", `v${version} ${op}`), make("span", "faint", `written ${written.toLocaleTimeString()}`), ...steps);
}

/**
 * @param {string} title
 * @param {string} state
 * @param {string} note
 * @param {object | null | undefined} row
 * @param {string[]} columns Fields of these names come first and in this order, so that the copies line up.
 * @param {string | null} [absent] Why there is no row to show.
 * @returns {HTMLElement}
 */
function copy(title, state, note, row, columns, absent) {
  /** @param {string} name */
  const place = (name) => (columns.includes(name) ? columns.indexOf(name) : columns.length);
  const fields = Object.entries(row ?? {}).sort(([one], [other]) => place(one) - place(other));
  const lines = fields.flatMap(([name, value]) => [make("span", "faint", `${name}: `), `${JSON.stringify(value)}\n`]);
  return make("div", `node ${state}`, make("h3", "", title), make("span", "faint", note), make("pre", "", ...(row ? lines : [`(${absent ?? "no row"})`])));
}
