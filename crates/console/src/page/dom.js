// Everything on the page is made here, from text. Nothing is ever parsed as markup.

/** @typedef {Node | string | false | 0 | null | undefined} Child */

/**
 * @param {string} tag
 * @param {string} className
 * @param {...Child} children
 * @returns {HTMLElement}
 */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  element.className = className;
  element.append(...children.flatMap((child) => (child ? [child] : [])));
  return element;
}

/**
 * Makes a line of small print, if there is anything to say.
 * @param {Child} text
 * @returns {Child}
 */
export function faint(text) {
  return text && make("span", "faint", text);
}

/**
 * @param {string} id
 * @returns {HTMLElement}
 */
export function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/**
 * @param {string} id
 * @returns {HTMLInputElement}
 */
export function field(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * Gives an element these children. What is already right stays, and so keeps the focus and the selection.
 * @param {string} id
 * @param {...Child} children
 */
export function draw(id, ...children) {
  update(byId(id), make("div", "", ...children));
}

/**
 * @param {Node} shown
 * @param {Node} wanted
 */
function update(shown, wanted) {
  const [olds, news] = [[...shown.childNodes], [...wanted.childNodes]];
  for (const old of olds.slice(news.length)) old.remove();
  for (const [place, fresh] of news.entries()) {
    const old = olds[place];
    if (!old) shown.appendChild(fresh);
    else if (old.cloneNode().isEqualNode(fresh.cloneNode())) update(old, fresh);
    else old.replaceWith(fresh);
  }
}
