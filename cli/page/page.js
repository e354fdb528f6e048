"use strict";
/* What both pages share. Data reaches the document only as text nodes. */
const data = JSON.parse(document.getElementById("data").textContent);
const byId = (id) => document.getElementById(id);

/* Controls, and the characters that hide or reorder what a person reads. */
const DECEPTIVE = /([\0-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b-\u200f\u2028-\u202e\u2060-\u2069\ufeff\u{e0000}-\u{e007f}])/u;

function visible(text) {
  const nodes = document.createDocumentFragment();
  String(text).split(DECEPTIVE).forEach((part, index) => {
    const code = () => "\\u" + part.codePointAt(0).toString(16).padStart(4, "0");
    nodes.append(index % 2 ? element("span.escape", code()) : part);
  });
  return nodes;
}

/* element("td.good", "text", node): a tag with optional classes, and its children. */
function element(kind, ...children) {
  const [tag, ...classes] = kind.split(".");
  const node = document.createElement(tag);
  if (classes.length) node.className = classes.join(" ");
  for (const child of children) node.append(child instanceof Node ? child : visible(child));
  return node;
}

function banner(id, mood, text) {
  byId(id).className = "banner " + mood;
  byId(id).replaceChildren(visible(text));
}
