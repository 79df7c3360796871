// Searches whenever the form changes.

import { criteriaInForm, readAddress, writeAddress } from "./address.js";
import { read } from "./api.js";
import { offerCompletions } from "./complete.js";
import { byId, inputById, redraw } from "./dom.js";
import { openEditor } from "./editor.js";
import { withPlainDigits } from "./fields.js";
import { announce, redrawOutcomes } from "./outcomes.js";
import { whenTokenIsEntered } from "./token.js";
import { card, facet, FACETS } from "./views.js";
import { say, switchLanguage, translate } from "./words.js";

/** @import { Refusal } from "./api.js" */
/** @import { Action, Facet, Id, Outcome, Results } from "./types" */

const PAGE_SIZE = 10;
/** The API pages no further into a search. */
const LAST_PAGE = 10_000 / PAGE_SIZE;
const TYPING_PAUSE_MS = 150;
const RETRY_PAUSE_MS = 2000;
const COORDINATES = /^[-+]?[\d.]+([\s,]+[-+]?[\d.]+)+$/;

const form = /** @type {HTMLFormElement} */ (byId("search"));
let [page, pages] = [1, 1];
/** Counts searches, so that a slow answer cannot replace a newer one. */
let turn = 0;
let pause = 0;
/**
 * The box that made the last step in the history. Typing on in it makes no further step.
 * @type {EventTarget | null}
 */
let typingIn = null;

/** @type {(criteria: object) => Promise<Results>} */
const find = (criteria) => read("hotel/list", criteria);

/**
 * There is no map to look a name up in, so a named place is where its best-matching hotel is.
 * @param {string} place
 * @param {string} city
 * @returns {Promise<{location?: string, note: string}>}
 */
async function locate(place, city) {
  if (!place) return { note: "" };
  const plain = withPlainDigits(place).replace(/^\((.*)\)$/, "$1");
  if (COORDINATES.test(plain)) return { location: plain, note: say("nearest", plain) };
  const { hotels, partial } = await find({ key: place, city });
  const hotel = partial ? undefined : hotels.find(({ location }) => COORDINATES.test(location));
  if (hotel) return { location: hotel.location, note: say("nearestHotel", hotel.name, hotel.city) };
  return { note: say(city ? "noPlaceInCity" : "noPlace", place, city) };
}

/**
 * A facet is counted without its own choice, or it would offer no other.
 * @param {Record<string, string>} criteria
 */
async function facetViews(criteria) {
  /** @type {(body: object) => Promise<Record<Facet, string[]>>} */
  const ask = (body) => read("hotel/filters", body);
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

/** @param {Refusal} refusal */
function explain({ status, field, message }) {
  if (field === "location") return say("badPlace");
  if (field.endsWith("Price")) return say("badPrice");
  if (status === 401) return say("searchNeedsToken");
  if (status === 422) return say("tooLong");
  return status === 503 ? say("searchFailed") : message;
}

/**
 * @param {number} wanted
 * @param {boolean} [isNewStep] Whether Back should return to the search before this one.
 * @returns {Promise<void>}
 */
async function search(wanted, isNewStep = false) {
  clearTimeout(pause);
  const mine = ++turn;
  page = Math.min(wanted, LAST_PAGE);
  writeAddress(page, isNewStep);
  const { near, ...criteria } = criteriaInForm();
  try {
    const place = await locate(near.trim(), criteria.city ?? "");
    const paged = { ...criteria, location: place.location, page, size: PAGE_SIZE };
    const [{ total, hotels, partial }, facets] = await Promise.all([find(paged), facetViews(criteria)]);
    if (mine !== turn) return;
    pages = Math.max(1, Math.min(Math.ceil(total / PAGE_SIZE), LAST_PAGE));
    // A deletion can empty the last page.
    if (page > pages) return search(pages);
    byId("count").textContent = say(total === 1 ? "oneHotel" : "hotels", total);
    byId("partial").hidden = !partial;
    note(total ? place.note : say("nothing"), total && !place.location ? "fault" : "faint");
    redraw("facets", facets);
    redraw("hotels", hotels.map((hotel) => card(hotel, act)));
    byId("position").textContent = say("position", page, pages);
    byId("previous").ariaDisabled = `${page === 1}`;
    byId("next").ariaDisabled = `${page === pages}`;
    byId("pager").hidden = pages === 1;
  } catch (error) {
    if (mine !== turn) return;
    const refusal = /** @type {Refusal} */ (error);
    note(explain(refusal), "fault");
    byId("count").textContent = "";
    redraw("hotels", []);
    for (const id of ["partial", "pager"]) byId(id).hidden = true;
    if (refusal.isUnanswered || refusal.status === 503) pause = setTimeout(searchAgain, RETRY_PAUSE_MS);
  }
}

const searchAgain = () => search(page);

/** @param {Event} event */
function searchSoon({ target }) {
  // An answer that is on its way would redraw the facets as they were before this change.
  turn++;
  clearTimeout(pause);
  pause = setTimeout(() => {
    search(1, target !== typingIn);
    typingIn = target instanceof HTMLInputElement && target.type === "text" ? target : null;
  }, TYPING_PAUSE_MS);
}

function searchAsAddressed() {
  typingIn = null;
  search(readAddress());
}

/** @param {number} wanted */
async function turnTo(wanted) {
  if (wanted < 1 || wanted > pages) return;
  typingIn = null;
  await search(wanted, true);
  byId("count").focus();
}

/** @param {Outcome} outcome */
function written(outcome) {
  announce(outcome, searchAgain);
  if (outcome.action !== "add") return searchAgain();
  form.reset();
  inputById("key").value = outcome.name;
  return search(1, true);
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
  search(1, !typingIn);
  typingIn = null;
});
addEventListener("popstate", searchAsAddressed);
whenTokenIsEntered(searchAgain);
byId("previous").addEventListener("click", () => turnTo(page - 1));
byId("next").addEventListener("click", () => turnTo(page + 1));
byId("add").addEventListener("click", () => act("add", null));
byId("language").addEventListener("click", () => {
  switchLanguage();
  redrawOutcomes();
  searchAgain();
});

translate();
offerCompletions();
searchAsAddressed();
// A phone has no room for the filters, but must not hide those that a link has set.
const hasFilters = [...byId("filters").querySelectorAll("input")].some((box) => box.value);
byId("filters").toggleAttribute("open", hasFilters || !matchMedia("(max-width: 760px)").matches);
