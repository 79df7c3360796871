// Completion for the search box. A <datalist> would hide 如家 from someone who has typed `rj`.

import { read } from "./api.js";
import { byId, inputById, make } from "./dom.js";

const [box, list] = [inputById("key"), byId("suggestions")];
/** @type {string[]} */
let options = [];
/** The option that the arrow keys have reached. -1 is the box itself. */
let active = -1;
/** Counts requests and closings, so that a late answer is dropped. */
let turn = 0;

/**
 * @param {string[]} texts
 * @param {number} [index]
 */
function show(texts, index = -1) {
  [options, active] = [texts, index];
  const option = (/** @type {string} */ text, /** @type {number} */ at) =>
    Object.assign(make("li", "", text), { id: `suggestion-${at}`, role: "option", ariaSelected: `${at === index}`, onclick: () => choose(text) });
  list.replaceChildren(...texts.map(option));
  list.hidden = !texts.length;
  box.ariaExpanded = `${!list.hidden}`;
  box.setAttribute("aria-activedescendant", list.children[index]?.id ?? "");
}

function close() {
  turn++;
  show([]);
}

/** @param {string} text */
function choose(text) {
  box.value = text;
  box.form?.requestSubmit();
}

async function suggest() {
  const mine = ++turn;
  show(options);
  // The search itself reports any failure.
  /** @type {string[]} */
  const texts = await read(`hotel/suggestion?${new URLSearchParams({ key: box.value })}`).catch(() => []);
  if (mine === turn) show(texts, texts.indexOf(options[active]));
}

/** @param {KeyboardEvent} event */
function steer(event) {
  // These keys belong to the input method while it is open.
  if (event.isComposing) return;
  const places = options.length + 1;
  if (event.key === "Escape") close();
  else if (event.key === "ArrowDown") show(options, ((active + 2) % places) - 1);
  else if (event.key === "ArrowUp") show(options, ((active + places) % places) - 1);
  else if (event.key === "Enter" && active >= 0) choose(options[active]);
  else return;
  event.preventDefault();
}

export function offerCompletions() {
  box.addEventListener("input", suggest);
  box.addEventListener("keydown", steer);
  box.addEventListener("blur", close);
  box.form?.addEventListener("submit", close);
  // The box would lose the focus, and close the list, before the click.
  list.addEventListener("mousedown", (event) => event.preventDefault());
}
