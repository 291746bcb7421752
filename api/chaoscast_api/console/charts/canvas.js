// What charts and maps share: the page's colours, and drawing again when their room or the colour scheme changes.

import { fill, html } from "../dom.js";

const scheme = matchMedia("(prefers-color-scheme: dark)");

export const FONT = "12px system-ui, sans-serif";

/** A colour of the style sheet, as a canvas takes it. */
export function colour(name) {
  const probe = document.body.appendChild(html("span", { hidden: true }));
  probe.style.color = `var(--${name})`;
  const found = getComputedStyle(probe).color;
  probe.remove();
  return found;
}

class Drawing extends HTMLElement {
  #width = 0;
  #erase;
  #observer = new ResizeObserver(() => this.clientWidth !== this.#width && requestAnimationFrame(this.#redraw));

  #redraw = () => {
    this.#erase?.();
    this.#width = this.clientWidth;
    this.#erase = this.#width ? this.draw(this.#width) : null;
  };

  connectedCallback() {
    this.#observer.observe(this);
    scheme.addEventListener("change", this.#redraw);
  }

  disconnectedCallback() {
    this.#observer.disconnect();
    scheme.removeEventListener("change", this.#redraw);
    this.#redraw();
  }
}
customElements.define("live-drawing", Drawing);

/** An element for which `draw(width)` is called whenever needed. That may return a function which frees its work. */
export const drawing = (draw, attributes, ...content) =>
  fill(Object.assign(html("live-drawing", attributes), { draw }), content);

/** The least and the greatest of these lists' numbers, or null if they have none. */
export function extent(...lists) {
  let [low, high] = [Infinity, -Infinity];
  for (const list of lists) {
    for (const value of list ?? []) {
      if (value == null) continue;
      low = Math.min(low, value);
      high = Math.max(high, value);
    }
  }
  return low <= high ? [low, high] : null;
}
