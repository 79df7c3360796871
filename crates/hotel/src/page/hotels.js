// Searches whenever the form changes, and reports each write.

import { call } from "./api.js";
import { offerCompletions } from "./complete.js";
import { byId, inputById, redraw } from "./dom.js";
import { openEditor } from "./editor.js";
import { card, facet, outcomeItem } from "./views.js";
import { say, switchLanguage, translate } from "./words.js";

/** @import { Action, Facet, Id, Outcome, Results } from "./types" */

const PAGE_SIZE = 10;
/** The API pages no further into a search. */
const WINDOW = 10_000;
const TYPING_PAUSE_MS = 150;
const OUTCOMES_SHOWN = 3;
const COORDINATES = /^[-+]?[\d.]+\s*[,，]\s*[-+]?[\d.]+$/;
/** @type {Facet[]} */
const FACETS = ["city", "starName", "brand"];

const form = /** @type {HTMLFormElement} */ (byId("search"));
let [page, pages] = [1, 1];
/** Counts searches, so that a slow answer cannot replace a newer one. */
let turn = 0;
let pause = 0;
/** @type {Outcome[]} */
let outcomes = [];

/** @param {object} criteria */
const find = async (criteria) => /** @type {Results} */ ((await call("POST", "hotel/list", criteria)).body);

/**
 * There is no map to look a name up in, so a named place is where its best-matching hotel is.
 * @param {string} place
 * @returns {Promise<{location?: string, note: string}>}
 */
async function locate(place) {
  if (!place) return { note: "" };
  if (COORDINATES.test(place)) return { location: place, note: say("nearest", place) };
  const [hotel] = (await find({ key: place, size: 1 })).hotels;
  return hotel && COORDINATES.test(hotel.location) ? { location: hotel.location, note: say("nearest", hotel.name) } : { note: say("noPlace", place) };
}

/**
 * A facet is counted without its own choice, or it would offer no other.
 * @param {Record<string, string>} criteria
 */
async function facetViews(criteria) {
  const ask = async (/** @type {object} */ body) => /** @type {Record<Facet, string[]>} */ ((await call("POST", "hotel/filters", body)).body);
  const narrowed = await ask(criteria);
  return Promise.all(
    FACETS.map(async (name) => {
      const values = criteria[name] ? await ask({ ...criteria, [name]: "" }) : narrowed;
      return facet(name, values[name], criteria[name] ?? "");
    }),
  );
}

/**
 * @param {string} text
 * @param {string} [className]
 */
function note(text, className = "faint") {
  Object.assign(byId("note"), { className, textContent: text });
}

/**
 * @param {number} wanted
 * @returns {Promise<void>}
 */
async function search(wanted) {
  clearTimeout(pause);
  const mine = ++turn;
  const { near, ...criteria } = /** @type {Record<string, string>} */ (Object.fromEntries(new FormData(form)));
  try {
    const place = await locate(near.trim());
    const paged = { ...criteria, location: place.location, page: wanted, size: PAGE_SIZE };
    const [{ total, hotels }, facets] = await Promise.all([find(paged), facetViews(criteria)]);
    if (mine !== turn) return;
    pages = Math.max(1, Math.ceil(Math.min(total, WINDOW) / PAGE_SIZE));
    // A deletion can empty the last page.
    if (wanted > pages) return search(pages);
    page = wanted;
    byId("count").textContent = say(total === 1 ? "oneHotel" : "hotels", total);
    note(total ? place.note : say("nothing"));
    redraw("facets", facets);
    redraw("hotels", hotels.map((hotel) => card(hotel, act)));
    byId("position").textContent = say("position", page, pages);
    byId("previous").ariaDisabled = `${page === 1}`;
    byId("next").ariaDisabled = `${page === pages}`;
    byId("pager").hidden = pages === 1;
  } catch (error) {
    if (mine !== turn) return;
    const { field, message } = /** @type {import("./api.js").Refusal} */ (error);
    note(field === "location" ? say("badPlace") : field?.endsWith("Price") ? say("badPrice") : message, "fault");
    byId("count").textContent = "";
    redraw("hotels", []);
    byId("pager").hidden = true;
  }
}

function searchSoon() {
  // An answer that is on its way would redraw the facets as they were before this change.
  turn++;
  clearTimeout(pause);
  pause = setTimeout(() => search(1), TYPING_PAUSE_MS);
}

/** @param {number} wanted */
async function turnTo(wanted) {
  if (wanted < 1 || wanted > pages) return;
  await search(wanted);
  byId("count").focus();
}

/** @param {Outcome} outcome */
function written(outcome) {
  outcomes = [...outcomes, outcome].slice(-OUTCOMES_SHOWN);
  // Only the new one is added, so that a screen reader reads no other.
  byId("outcomes").append(outcomeItem(outcome));
  if (byId("outcomes").childElementCount > OUTCOMES_SHOWN) byId("outcomes").firstElementChild?.remove();
  if (outcome.action === "add") {
    form.reset();
    inputById("key").value = [...outcome.name].slice(0, inputById("key").maxLength).join("");
  }
  search(outcome.action === "add" ? 1 : page);
}

/**
 * @param {Action} action
 * @param {Id | null} id
 */
function act(action, id) {
  openEditor(action, id, written, (message) => {
    note(message, "fault");
    byId("note").scrollIntoView({ block: "nearest" });
  });
}

form.addEventListener("input", searchSoon);
form.addEventListener("reset", searchSoon);
form.addEventListener("submit", (event) => {
  event.preventDefault();
  search(1);
});
byId("previous").addEventListener("click", () => turnTo(page - 1));
byId("next").addEventListener("click", () => turnTo(page + 1));
byId("add").addEventListener("click", () => act("add", null));
byId("dismiss").addEventListener("click", () => {
  outcomes = [];
  redraw("outcomes", []);
  byId("count").focus({ preventScroll: true });
});
byId("language").addEventListener("click", () => {
  switchLanguage();
  redraw("outcomes", outcomes.map(outcomeItem));
  search(page);
});

byId("filters").toggleAttribute("open", !matchMedia("(max-width: 760px)").matches);
translate();
offerCompletions();
search(1);
