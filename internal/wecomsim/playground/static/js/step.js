import { h } from "./dom.js";

// step is the panel of one of the three numbered things to try.
export function step(id, title, ...content) {
  return h("section.step", { id, "aria-label": title }, h("h2", title), ...content);
}
