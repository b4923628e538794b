"use strict";

const data = JSON.parse(document.getElementById("data").textContent);

// Strings among the children become text nodes, so nothing from the core is ever parsed as markup.
// Lists are flattened, and an attribute or a child that is null, undefined or false is left out.
function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (isPresent(value)) node.setAttribute(name, value);
  }
  node.replaceChildren(...children.flat(Infinity).filter(isPresent));
  return node;
}

const isPresent = (value) => value !== null && value !== undefined && value !== false;
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const refill = (node, ...children) => fill(node, {}, children);
const button = (attributes, ...children) => html("button", { type: "button", ...attributes }, children);
const section = (id, title, ...children) => html("section", { id }, html("h2", {}, title), children);
const note = (...children) => html("p", { class: "faint" }, children);
const joined = (parts, separator) => parts.filter(isPresent).map((part, at) => [at > 0 && separator, part]);
const sum = (items, figure) => items.reduce((all, item) => all + figure(item), 0);

// A path breaks before a step, if it can, rather than inside a name.
const code = (text) => html("code", {}, text.split(/(?=\.\D|\[|->|::)/).map((step) => [step, html("wbr", {})]));

// Side by side where there is room.
function pair(...parts) {
  const present = parts.filter(isPresent);
  return present.length > 1 ? html("div", { class: "pair" }, present) : present;
}

function size(bytes) {
  const power = Math.min(6, Math.floor(Math.log10(Math.max(1, Math.abs(bytes))) / 3));
  return power ? `${(bytes / 1000 ** power).toFixed(1)}\u00a0${"kMGTPE"[power - 1]}B` : `${Math.round(bytes)}\u00a0B`;
}

// A size in a sentence stays on one line.
const prose = (text) => text.replace(/(\d) (?=[kMGTPE]?B\b)/g, "$1\u00a0");
const sizeIfAny = (bytes) => (bytes ? size(bytes) : "");
const number = (value) => value.toLocaleString("en-US");
const signed = (format) => (value) => (value > 0 ? "+" : value < 0 ? "−" : "") + format(Math.abs(value));
const change = signed(size);
const counted = (count, one, several = `${one}s`) => `${number(count)} ${count === 1 ? one : several}`;
const entries = (count) => counted(count, "entry", "entries");

function percent(part, whole) {
  const share = (100 * part) / Math.max(whole, 1);
  return part > 0 && share < 0.5 ? "<1%" : `${share.toFixed(0)}%`;
}

// What the page lost of a list to stay small, if anything.
function omission(owner, key, noun, format = size) {
  const lost = owner.omitted?.[key];
  if (!lost) return null;
  const amount = format && lost.bytes ? `, with ${format(lost.bytes)}` : "";
  return html("p", { class: "faint omission" }, `To stay small, this page leaves out ${counted(lost.count, `more ${noun}`)}${amount}.`);
}

// A list that shows its first items, and says how many more there are.
function foldedList(list, items, first, noun) {
  const rest = items.length - first;
  if (rest < 2) return refill(list, items);
  const unfold = () => { refill(list, items); more.remove(); };
  const more = note(`There are ${counted(rest, `more ${noun}`)}. `, button({ onclick: unfold }, "Show all"));
  return [refill(list, items.slice(0, first)), more];
}

// Of a family, only the parent is shown in full.
const ofParent = (title) => (data.why.family ? `${title}, in the parent` : title);
