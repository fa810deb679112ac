// Text from the air only ever becomes text nodes: nothing here parses markup.

export const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.filter(Boolean));
  return element;
}

export const html = (tag, attributes, ...children) => filled(document.createElement(tag), attributes, children);
export const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

export function setText(id, text) {
  if (byId(id).textContent !== text) byId(id).textContent = text;
}

export const facts = (pairs) =>
  html("div", { class: "facts" }, ...Object.entries(pairs).map(([name, value]) => html("span", {}, `${name} `, html("b", {}, value))));

// A button that `page.js` hands, with its data, to the action of that name.
export const button = (text, act, data = {}) => html("button", { "data-act": act, "data-values": JSON.stringify(data) }, text);

export function ago(seconds) {
  if (seconds < 100) return `${Math.round(seconds)} s`;
  return seconds < 6000 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

// A press that was on its way to one alert must not land on another that has just taken its place.
const SETTLE_MS = 800;
export function settle(control) {
  control.disabled = true;
  clearTimeout(control.settling);
  control.settling = setTimeout(() => (control.disabled = false), SETTLE_MS);
}

// Changes only what differs, so that a click, a selection or an opened entry survives the next update.
export function update(parent, wanted) {
  const present = [...parent.childNodes];
  present.slice(wanted.length).forEach((node) => node.remove());
  wanted.forEach((node, index) => {
    const old = present[index];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName || old.dataset?.key !== node.dataset?.key) {
      old.replaceWith(node);
      node.querySelectorAll?.("button").forEach(settle);
    } else if (node instanceof Text) old.data === node.data || (old.data = node.data);
    else {
      if (old.dataset.act !== node.dataset.act) settle(old);
      for (const { name, value } of node.attributes) {
        if (name !== "open" && old.getAttribute(name) !== value) old.setAttribute(name, value);
      }
      update(old, [...node.childNodes]);
    }
  });
}
