// The buttons that turn a list's pages.

import { byId, draw, make } from "./dom.js";
import { count } from "./words.js";

export class Pager {
  /** The place of the first item that is wanted. */
  from = 0;

  /**
   * @param {string} id
   * @param {() => void} turned
   */
  constructor(id, turned) {
    this.id = id;
    this.size = 0;
    byId(id).addEventListener("click", ({ target }) => {
      if (!(target instanceof HTMLButtonElement)) return;
      this.from = Math.max(0, this.from + (target.name === "next" ? this.size : -this.size));
      turned();
    });
  }

  /** @param {import("./types").Page<unknown>} page */
  show({ from, size, total, items }) {
    Object.assign(this, { from, size });
    if (total <= size) return this.hide();
    const end = from + items.length;
    /** @type {(name: string, text: string, disabled: boolean) => HTMLElement} */
    const button = (name, text, disabled) => Object.assign(make("button", "quiet", text), { name, disabled });
    const place = make("span", "faint", `${count(from + 1)}–${count(end)} of ${count(total)}`);
    draw(this.id, button("previous", "Previous", from === 0), place, button("next", "Next", end >= total));
  }

  hide() {
    draw(this.id);
  }
}
