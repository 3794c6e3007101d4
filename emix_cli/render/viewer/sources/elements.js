// Building the page's elements. Text only ever goes in as text, so no name can become markup.

const SVG = "http://www.w3.org/2000/svg";

function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}

export const element = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
export const shape = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS(SVG, tag), attributes, children);
export const byId = (id) => document.getElementById(id);
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** Four significant digits, or a dash where there is no number. */
export const figure = (value) => (value === null || value === undefined ? "–" : `${Number(value.toPrecision(4))}`);
export const percent = (share) => `${Math.round(100 * share)}%`;
export const total = (values) => values.reduce((sum, value) => sum + value, 0);
export const counted = (count, one, many = `${one}s`) => `${count} ${count === 1 ? one : many}`;

export function button(attributes, press, ...children) {
  const node = element("button", { type: "button", ...attributes }, ...children);
  node.addEventListener("click", press);
  return node;
}
