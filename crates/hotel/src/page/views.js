// Draws hotels and facets.

import { make } from "./dom.js";
import { say } from "./words.js";

/** @type {import("./types").Facet[]} */
export const FACETS = ["city", "starName", "brand"];
/** @type {Record<string, string>} */
const ENTITIES = { amp: "&", lt: "<", gt: ">", quot: '"' };

/**
 * `highlight` is escaped HTML in which only `<em>` is a tag, so every other part is a match.
 * @param {string} highlight
 * @returns {(Node | string)[]}
 */
function marked(highlight) {
  return highlight.split(/<\/?em>/).map((part, index) => {
    const text = part.replace(/&(?:#(x[\da-f]+|\d+)|(\w+));/gi, (entity, code, name) =>
      code ? String.fromCodePoint(Number(`0${code}`)) : (ENTITIES[name] ?? entity),
    );
    return index % 2 ? make("mark", "", text) : text;
  });
}

/**
 * Stands in for a picture, which the page's content policy would not load from another site.
 * @param {string} brand
 */
function monogram(brand) {
  const letters = [...brand];
  const tile = Object.assign(make("div", "monogram", letters[0]), { ariaHidden: "true" });
  tile.style.setProperty("--hue", `${letters.reduce((hue, letter) => (hue * 31 + letter.charCodeAt(0)) % 360, 0)}`);
  return tile;
}

/**
 * @param {import("./types").Found} hotel
 * @param {(action: import("./types").Action, id: import("./types").Id) => void} act
 * @returns {HTMLElement}
 */
export function card(hotel, act) {
  const button = (/** @type {"edit" | "remove"} */ action) =>
    Object.assign(make("button", action, say(action)), {
      id: `${action}-${hotel.id}`,
      type: "button",
      ariaLabel: `${say(action)} ${hotel.name}`,
      onclick: () => act(action, hotel.id),
    });
  const tags = make(
    "p",
    "tags",
    Object.assign(make("b", "", `★ ${(hotel.score / 10).toFixed(1)}`), { title: say("score") }),
    hotel.distance !== undefined && make("b", "distance", say("km", Number(hotel.distance.toFixed(hotel.distance < 100 ? 1 : 0)))),
    ...[hotel.brand, hotel.starName].map((tag) => tag && make("span", "", tag)),
    hotel.isAD && make("span", "advert", say("advert")),
  );
  const name = make("h3", "", ...(hotel.highlight ? marked(hotel.highlight) : [hotel.name]));
  const where = make("p", "faint", [hotel.city, hotel.business, hotel.address].filter(Boolean).join(" · "));
  const offer = make("div", "offer", make("strong", "", `¥${hotel.price.toLocaleString("en")}`), make("div", "", button("edit"), button("remove")));
  return make("li", "panel", monogram(hotel.brand), make("div", "", name, where, tags), offer);
}

/**
 * An element that follows a change of language, even if no search succeeds to draw it again.
 * @param {"legend" | "span"} tag
 * @param {import("./words.js").Phrase} name
 */
function phrase(tag, name) {
  const element = make(tag, "", say(name));
  element.dataset.text = name;
  return element;
}

/**
 * @param {import("./types").Facet} name
 * @param {string[]} values
 * @param {string} chosen
 * @returns {HTMLElement}
 */
export function facet(name, values, chosen) {
  const chip = (/** @type {string} */ value) => {
    const radio = { type: "radio", id: `${name}-${encodeURIComponent(value)}`, name, value, checked: value === chosen, defaultChecked: !value };
    return make("label", "chip", Object.assign(make("input", ""), radio), value || phrase("span", "any"));
  };
  return make("fieldset", "", phrase("legend", name), ...[...new Set(["", ...values, chosen])].map(chip));
}
