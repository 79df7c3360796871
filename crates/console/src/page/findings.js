// What is wrong, and what to do about it.

import { faint, make } from "./dom.js";
import { some, title } from "./words.js";

/**
 * @param {import("./types").Finding} finding
 * @returns {HTMLElement}
 */
export function findingItem({ hop, problem, next_step, holds_up }) {
  const heldUp = holds_up?.total && `It holds up ${some({ ...holds_up, items: holds_up.items.map(title) })}.`;
  // A step has its commands between backticks.
  const step = next_step.split("`").map((part, place) => (place % 2 ? make("code", "", part) : part));
  return make("li", "item bad", make("div", "", make("strong", "", `${title(hop)}: ${problem}`), make("span", "", ...step), faint(heldUp)));
}
