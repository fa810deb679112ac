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

// Changes only what differs, so that a click, a selection or an opened entry survives the next update.
export function update(parent, wanted) {
  const present = [...parent.childNodes];
  present.slice(wanted.length).forEach((node) => node.remove());
  wanted.forEach((node, index) => {
    const old = present[index];
    if (!old) parent.append(node);
    else if (old.nodeName !== node.nodeName || old.dataset?.key !== node.dataset?.key) old.replaceWith(node);
    else if (node instanceof Text) old.data === node.data || (old.data = node.data);
    else {
      if (old.className !== node.className) old.className = node.className;
      update(old, [...node.childNodes]);
    }
  });
}
