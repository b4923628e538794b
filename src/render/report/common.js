"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

// Strings among the children become text nodes, so nothing from the core is ever parsed as markup.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value !== null) node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

function html(tag, attributes, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function size(bytes) {
  const power = Math.min(5, Math.floor(Math.log10(Math.max(1, Math.abs(bytes))) / 3));
  return power ? `${(bytes / 1000 ** power).toFixed(1)} ${"kMGTP"[power - 1]}B` : `${bytes} B`;
}

const number = (value) => value.toLocaleString("en-US");
const signed = (format) => (value) => (value > 0 ? "+" : "") + format(value);

function percent(part, whole) {
  const share = (100 * part) / Math.max(whole, 1);
  return part > 0 && share < 0.5 ? "<1%" : `${share.toFixed(0)}%`;
}
