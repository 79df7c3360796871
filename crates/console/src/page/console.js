// Polls the overview and draws it, or says why it cannot.

import { keepAsking, poll, token, Unauthorized, Unreachable } from "./api.js";
import { chart } from "./chart.js";
import { byId, draw, field } from "./dom.js";
import { findingItem } from "./findings.js";
import { refreshLetters } from "./letters.js";
import { suggestTable } from "./lookup.js";
import { Pager } from "./pager.js";
import { hopList, pipeline } from "./pipeline.js";
import { COLOURS, count, time } from "./words.js";

/** @typedef {import("./types").Overview} Overview */

const POLL_MS = 1000;
const refresh = keepAsking(POLL_MS, ask, show, fail);
const [findingPages, branchPages] = [new Pager("findings-pager", refresh), new Pager("pipeline-pager", refresh)];
/** @type {Overview | undefined} */
let latest;
/** When Rowrelay last answered. */
let heardAt = new Date();

/** @returns {Promise<Overview>} */
function ask() {
  const query = { at_once: "true", filter: field("filter").value, from: `${branchPages.from}`, findings_from: `${findingPages.from}` };
  return /** @type {Promise<Overview>} */ (poll("overview", query));
}

/** @param {Overview} overview */
function show(overview) {
  const { health, findings, branches, tables_known } = overview;
  [latest, heardAt] = [overview, new Date()];
  showLogin(false);
  verdict(COLOURS[health], findings.total ? count(findings.total, "finding") : health === "fine" ? "No findings" : "Partly unknown");
  notice(tables_known ? "" : "MySQL cannot be asked which tables match the config. Only those that were last seen are listed.");
  findingPages.show(findings);
  branchPages.show(branches);
  drawPanels(overview);
  suggestTable(overview);
}

/** @param {Error} error */
function fail(error) {
  if (error instanceof Unreachable) {
    verdict("bad", `Cannot reach Rowrelay since ${time(heardAt)}`);
    notice("Rowrelay may be stopped or frozen, or the way to it may be cut. Nothing below is known until it answers. This page keeps trying.");
  } else {
    const wantsToken = error instanceof Unauthorized;
    heardAt = new Date();
    showLogin(wantsToken);
    verdict(wantsToken ? "warn" : "unknown", wantsToken ? error.message : "Unknown");
    notice(error.message);
  }
  if (latest) drawPanels(namesOnly(latest));
}

/**
 * What is left of an overview that is out of date.
 * @param {Overview} overview
 * @returns {Overview}
 */
function namesOnly({ name, tables_known, is_traced, hops, findings, branches }) {
  const health = /** @type {const} */ ("unknown");
  const items = branches.items.map((it) =>
    it.branch === "sink" ? { branch: it.branch, name: it.name, table: it.table, source: it.source, reads: it.reads, health } : { branch: it.branch, name: it.name, health },
  );
  return {
    ...{ name, health, tables_known, is_traced },
    hops: hops.map(({ name, kind }) => ({ name, kind, health })),
    findings: { ...findings, items: [], total: 0 },
    branches: { ...branches, items },
  };
}

/** @param {Overview} overview */
function drawPanels(overview) {
  const { name, findings, tally } = overview;
  draw("name", name !== "rowrelay" && name);
  byId("trouble").hidden = !findings.total;
  draw("findings", ...findings.items.map(findingItem));
  draw("tally", tally && tallyText(tally));
  draw("pipeline", ...pipeline(overview));
  draw("hops", ...hopList(overview.hops));
  draw("chart", ...chart(overview));
}

/** @param {NonNullable<Overview["tally"]>} tally */
function tallyText({ all, at_fault, unknown, in_progress }) {
  const parts = { "at fault": at_fault, unknown, "in progress": in_progress, "in all": all };
  const counted = Object.entries(parts).filter(([, number]) => number);
  return counted.map(([what, number]) => `${count(number)} ${what}`).join(" · ");
}

/**
 * @param {string} className
 * @param {string} text
 */
function verdict(className, text) {
  byId("verdict").className = className;
  draw("verdict", text);
  document.title = className === "good" ? "Rowrelay" : `${text} · Rowrelay`;
}

/** @param {string} text */
function notice(text) {
  byId("notice").hidden = !text;
  draw("notice", text);
}

/** @param {boolean} isNeeded */
function showLogin(isNeeded) {
  const appears = isNeeded && byId("login").hidden;
  byId("login").hidden = !isNeeded;
  byId("sign-out").hidden = !token.get();
  if (appears) field("token").focus();
}

byId("login").addEventListener("submit", (event) => {
  event.preventDefault();
  token.set(field("token").value.trim());
  field("token").value = "";
  refresh();
  refreshLetters();
});

byId("sign-out").addEventListener("click", () => {
  token.forget();
  // Only a new page is sure to hold none of the rows that this one has shown.
  location.reload();
});

byId("filter").addEventListener("input", () => {
  const filter = field("filter").value;
  history.replaceState(null, "", filter ? `?${new URLSearchParams({ filter })}` : location.pathname);
  branchPages.from = 0;
  refresh();
});

field("filter").value = new URLSearchParams(location.search).get("filter")?.slice(0, field("filter").maxLength) ?? "";
refresh();
refreshLetters();
