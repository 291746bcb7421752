// Building elements. Strings always become text nodes: nothing in the console is parsed as HTML.

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

export function html(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.replace(/^on/, ""), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Replace an element's children. Lists are flattened, and null and false are left out. */
export function fill(element, ...children) {
  element.replaceChildren(...present(children));
  return element;
}

/** A template tag for paths, which escapes each value as one segment. */
export const path = (literals, ...values) =>
  String.raw(literals, ...values.map((value) => encodeURIComponent(value).replaceAll("%40", "@")));
