// Small builders. Strings become text nodes, so no name or label is ever parsed as markup.

const byId = (id) => document.getElementById(id);

function filled(node, attributes, children = []) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const nameTag = (text) => html("bdi", { class: "name" }, text);
const muted = (...children) => html("span", { class: "muted" }, ...children);
const swatch = (kind) => html("i", { class: "swatch", style: `background: var(--${kind})` });
const button = (onclick, ...children) => Object.assign(html("button", {}, ...children), { onclick });

// Unlike scrollIntoView, this leaves the page itself where it is. The pane must be the offset parent.
function scrollWithin(pane, top, height) {
  pane.scrollTop = Math.min(Math.max(pane.scrollTop, top + height - pane.clientHeight), top);
}
