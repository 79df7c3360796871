// A hotel's fields: how each is typed, what it must hold, and how the API spells it.

/** @import { Fields, Texts } from "./types" */
/** @import { Phrase } from "./words.js" */

/**
 * Each box, with its rule, the rule's limit and an example.
 * @type {[name: Phrase, rule: Phrase, limit: number, example?: string][]}
 */
export const BOXES = [
  ["name", "requiredRule", 255],
  ["address", "requiredRule", 255],
  ["price", "priceRule", 2 ** 31 - 1, "420"],
  ["score", "scoreRule", 5, "4.5"],
  ["brand", "requiredRule", 32],
  ["city", "requiredRule", 32],
  ["latitude", "degreesRule", 90, "31.24"],
  ["longitude", "degreesRule", 180, "121.49"],
  ["business", "optionalRule", 255],
  ["starName", "optionalRule", 16],
  ["pic", "optionalRule", 255],
];
/** @type {Partial<Record<Phrase, RegExp>>} */
const NUMBERS = { priceRule: /^\d+$/, scoreRule: /^\d(\.\d)?$/, degreesRule: /^-?\d+(\.\d+)?$/ };

/**
 * Chinese input methods give full-width digits, and `。` for the point.
 * @param {string} text
 */
export const withPlainDigits = (text) => text.normalize("NFKC").replaceAll("。", ".").replaceAll("−", "-").replaceAll("\u200b", "").trim();

/**
 * Gives each value one spelling, so that ４.50 and 4.5 are the same rating. Nothing is rounded.
 * @param {(name: string) => string} textOf
 * @param {boolean} isAdvert
 * @returns {Texts}
 */
export function tidy(textOf, isAdvert) {
  const texts = BOXES.map(([name, rule]) => {
    if (!NUMBERS[rule]) return [name, textOf(name).replace(/[\r\n]/g, "").trim()];
    const plain = withPlainDigits(textOf(name)).replace(/^\+/, "");
    if (rule === "degreesRule") return [name, plain];
    // In a price a comma may group thousands, so only a rating may have one for its point.
    const number = rule === "scoreRule" ? plain.replace(",", ".") : plain;
    return [name, number.replace(/^0+(?=\d)/, "").replace(/(\.\d*[1-9])0+$|\.0+$/, "$1")];
  });
  return { ...Object.fromEntries(texts), isAD: `${isAdvert}` };
}

/**
 * The API counts the rating in tenths.
 * @param {Fields} hotel
 */
export const fromApi = (hotel) => tidy((name) => `${name === "score" ? Number(hotel.score) / 10 : (hotel[name] ?? "")}`, Boolean(hotel.isAD));

/**
 * An empty box is null, which clears its field.
 * @param {Texts} texts
 * @returns {Fields}
 */
export function toApi(texts) {
  return Object.fromEntries(Object.entries(texts).map(([name, text]) => [name, name === "score" ? Math.round(Number(text) * 10) : text || null]));
}

/**
 * Names all the fields that break their rules, where the API would name only the first.
 * @param {Texts} texts
 * @returns {string[]}
 */
export function wrongFields(texts) {
  const wrong = BOXES.filter(([name, rule, limit]) => {
    if (!(name in texts)) return false;
    const [text, pattern] = [texts[name], NUMBERS[rule]];
    if (pattern) return !pattern.test(text) || Math.abs(Number(text)) > limit;
    return [...text].length > limit || (!text && rule === "requiredRule");
  });
  return wrong.map(([name]) => name);
}
