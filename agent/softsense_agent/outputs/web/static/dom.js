// Building the page. Text from the agent only ever becomes text nodes.

export const byId = (id) => document.getElementById(id);

function build(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children.flat().filter(Boolean));
  return element;
}

export function html(tag, className, ...children) {
  return build(document.createElement(tag), className ? { class: className } : {}, children);
}

export function svg(tag, attributes, ...children) {
  return build(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

// Leaves what has not changed alone, so that a selection or a click survives a refresh.
export function fill(parent, ...children) {
  const fresh = build(parent.cloneNode(false), {}, children);
  if (!fresh.isEqualNode(parent)) parent.replaceChildren(...fresh.childNodes);
}
