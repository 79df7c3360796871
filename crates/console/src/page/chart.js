// Lag over the last two minutes, one line for each hop.

import { duration, make } from "./dom.js";

const [HEIGHT, LEFT, TOP, BOTTOM] = [170, 56, 8, 22];
/** The scale is logarithmic, so that one spike does not flatten the rest. It starts here. */
const FLOOR_SECONDS = 0.001;
const COLOURS = 5;

/**
 * @param {import("./types").Flow} flow
 * @param {number} width
 * @returns {Element[]}
 */
export function chart(flow, width) {
  const hops = Object.entries(flow).map(([hop, seconds = []], index) => ({ hop, seconds, colour: `series-${index % COLOURS}` }));
  /** @param {number} lag */
  const decade = (lag) => Math.log10(Math.max(1, lag / FLOOR_SECONDS));
  const top = Math.ceil(Math.max(2, ...hops.flatMap(({ seconds }) => seconds.map((second) => decade(second.lag_seconds)))));
  /** @param {number} lag */
  const y = (lag) => TOP + (HEIGHT - TOP - BOTTOM) * (1 - decade(lag) / top);
  const drawing = shape("svg", { viewBox: `0 0 ${width} ${HEIGHT}`, role: "img", "aria-label": "Lag of each hop" });
  for (let step = 0; step <= top; step++) {
    const lag = FLOOR_SECONDS * 10 ** step;
    drawing.append(
      shape("line", { x1: LEFT, x2: width, y1: y(lag), y2: y(lag) }),
      shape("text", { x: LEFT - 8, y: y(lag) + 4, "text-anchor": "end" }, duration(lag).replace(".0", "")),
    );
  }
  drawing.append(shape("text", { x: LEFT, y: HEIGHT - 4 }, "2 min ago"), shape("text", { x: width, y: HEIGHT - 4, "text-anchor": "end" }, "now"));
  for (const { seconds, colour } of hops) {
    // A second with no changes has no lag, so the line breaks there.
    const steps = seconds.map(({ changes, lag_seconds }, at) => {
      const point = `${LEFT + ((width - LEFT - 2) * at) / (seconds.length - 1)} ${y(lag_seconds)}`;
      return changes ? `${seconds[at - 1]?.changes ? "L" : "M"}${point}h0` : "";
    });
    drawing.append(shape("path", { class: colour, d: steps.join("") }));
  }
  return [drawing, make("div", "legend", ...hops.map(({ hop, colour }) => make("span", colour, `● ${hop}`)))];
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
