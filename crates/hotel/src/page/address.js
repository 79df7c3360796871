// Keeps the search in the page's URL, so that Reload, Back and a shared link all show it again.

import { byId, redraw } from "./dom.js";
import { facet, FACETS } from "./views.js";

const form = /** @type {HTMLFormElement} */ (byId("search"));

/** @returns {Record<string, string>} */
export const criteriaInForm = () => /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form)));

/**
 * @param {number} page
 * @param {boolean} isNewStep Whether Back should return to the search before this one.
 */
export function writeAddress(page, isNewStep) {
  const { sortBy, ...others } = criteriaInForm();
  const wanted = { ...others, sortBy: sortBy === "default" ? "" : sortBy, page: page === 1 ? "" : `${page}` };
  const url = new URL(location.href);
  url.search = `${new URLSearchParams(Object.entries(wanted).filter(([, value]) => value))}`;
  if (url.href !== location.href) history[isNewStep ? "pushState" : "replaceState"](null, "", url);
}

/**
 * Sets the form as the URL has it.
 * @returns {number} The page.
 */
export function readAddress() {
  const wanted = new URLSearchParams(location.search);
  redraw("facets", FACETS.map((name) => facet(name, [], wanted.get(name) ?? "")));
  for (const box of form.querySelectorAll("input")) {
    if (box.type === "text") box.value = wanted.get(box.name) ?? "";
  }
  for (const list of form.querySelectorAll("select")) {
    list.value = wanted.get(list.name) ?? "";
    list.selectedIndex = Math.max(0, list.selectedIndex);
  }
  return Math.max(1, Math.trunc(Number(wanted.get("page"))) || 1);
}
