// Lag over the last two minutes, one line for each kind of hop.

import { faint, make } from "./dom.js";
import { duration } from "./words.js";

const [HEIGHT, TOP, BOTTOM] = [170, 8, 22];
/** The scale is logarithmic, so that one spike does not flatten the rest. It starts here. */
const FLOOR_SECONDS = 0.001;
/** Each has a colour of its own, however many sinks there are. */
const LINES = { published: "published", search: "in the indices", cache: "in the caches", subscription: "sent to subscribers" };

/**
 * @param {import("./types").Overview} overview
 * @returns {import("./dom.js").Child[]}
 */
export function chart({ lags, is_traced }) {
  if (!lags) return [faint(is_traced ? "The lag is unknown." : "Rates and lag are not measured, since the config has `trace = false`.")];
  const lines = Object.entries(LINES).flatMap(([kind, label]) => (lags[kind] ? [{ label, seconds: lags[kind], colour: `series-${kind}` }] : []));
  /** @param {number} lag */
  const decade = (lag) => Math.log10(Math.max(1, lag / FLOOR_SECONDS));
  const top = Math.ceil(Math.max(2, ...lines.flatMap(({ seconds }) => seconds.map((lag) => decade(lag ?? 0)))));
  /** @param {number} lag */
  const y = (lag) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - decade(lag) / top);
  const drawing = shape("svg", { height: HEIGHT, role: "img", "aria-label": "Lag of each hop" });
  for (let step = 0; step <= top; step++) {
    const lag = FLOOR_SECONDS * 10 ** step;
    drawing.append(
      shape("line", { x1: 0, x2: "100%", y1: y(lag), y2: y(lag) }),
      shape("text", { x: -8, y: y(lag) + 4, "text-anchor": "end" }, duration(lag).replace(".0", "")),
    );
  }
  drawing.append(shape("text", { x: 0, y: HEIGHT - 4 }, "2 min ago"), shape("text", { x: "100%", y: HEIGHT - 4, "text-anchor": "end" }, "now"));
  for (const { seconds, colour } of lines) {
    // A second with no changes has no lag, so the line breaks there.
    const steps = seconds.map((lag, at) => (lag == null ? "" : `${seconds[at - 1] == null ? "M" : "L"}${at} ${y(lag)}h0`));
    // It stretches to any width, which the labels must not.
    const plot = shape("svg", { viewBox: `0 0 ${seconds.length - 1} ${HEIGHT}`, preserveAspectRatio: "none" });
    plot.append(shape("path", { class: colour, d: steps.join("") }));
    drawing.append(plot);
  }
  return [drawing, make("div", "legend", ...lines.map(({ label, colour }) => make("span", colour, `● ${label}`)))];
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {string} [text]
 * @returns {SVGElement}
 */
function shape(tag, attributes, text = "") {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.textContent = text;
  return element;
}
