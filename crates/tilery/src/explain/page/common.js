"use strict";
// What all parts of the page share. Strings only ever become text nodes or attributes' values, never markup.

const data = JSON.parse(document.getElementById("data").textContent);
const find = (selector) => document.querySelector(selector);
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const greatest = (numbers, least = 0) => numbers.reduce((a, b) => Math.max(a, b), least);
const counted = (count, thing, things = thing + "s") => `${count.toLocaleString("en")} ${count === 1 ? thing : things}`;
const rounded = (number) => Number(number.toPrecision(3)).toLocaleString("en", { maximumFractionDigits: 6 });
const percent = (part) => `${Math.round(100 * part)}%`;
const duration = (ms) => (ms < 1 ? `${rounded(1000 * ms)} µs` : `${rounded(ms)} ms`);

function scaled(amount, unit) {
  const power = Math.min(4, Math.floor(Math.log10(Math.max(amount, 1)) / 3));
  return `${rounded(amount / 1000 ** power)} ${["", "k", "M", "G", "T"][power]}${unit}`;
}

function filled(node, properties, children) {
  for (const [name, value] of Object.entries(properties)) {
    if (name === "tip") addTip(node, value);
    else if (name.startsWith("on")) node[name] = value;
    else if (value != null) node.setAttribute(name, value);
  }
  for (const child of children.flat(2)) if (child != null) node.append(child);
  return node;
}

const element = (tag, properties = {}, ...children) => filled(document.createElement(tag), properties, children);
const shape = (tag, properties = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), properties, children);

function table(headings, rows) {
  const heading = ([text, properties]) => element("th", properties, text);
  return element("table", {}, element("thead", {}, element("tr", {}, headings.map(heading))), element("tbody", {}, rows));
}

function addTip(node, text) {
  const tip = find("#tip");
  node.onmouseleave = () => (tip.hidden = true);
  node.onmousemove = (event) => {
    Object.assign(tip, { hidden: false, textContent: text });
    tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
    tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
  };
}

const HUES = [255, 150, 70, 305, 200, 20, 110, 340];
const hue = (number) => `oklch(66% 0.16 ${HUES[number % HUES.length]})`;

// The ops that compute get the first colours.
for (const { ops } of data.kernels) {
  ops.toSorted((a, b) => a.is_movement - b.is_movement).forEach((op, number) => (op.hue = hue(number)));
}

async function unpack(packed) {
  const bytes = Uint8Array.from(atob(packed), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}
