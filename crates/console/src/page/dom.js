// Everything on the page is made here, from text. Nothing is ever parsed as markup.

/**
 * @param {string} tag
 * @param {string} className
 * @param {...(Node | string | false | null | undefined)} children
 * @returns {HTMLElement}
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.flatMap((child) => (child ? [child] : [])));
  return element;
}

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {number} seconds
 * @returns {string}
 */
export function duration(seconds) {
  if (seconds < 1) return `${(seconds * 1000).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
  return seconds < 120 ? `${seconds.toFixed(1)} s` : `${Math.round(seconds / 60)} min`;
}

/**
 * @param {import("./types").Finding} finding
 * @returns {HTMLElement}
 */
export function findingItem({ hop, problem, next_step }) {
  return make("li", "item bad", make("div", "", make("strong", "", `${hop}: ${problem}`), make("span", "faint", next_step)));
}
