// The scrolling list of messages on a phone. It redraws only those that have
// changed, so that a half-filled form and the keyboard's focus survive.

import { h } from "./dom.js";

export class Feed {
  #shown = new Map(); // message id → { json, element }
  #draw;

  constructor(label, draw) {
    this.#draw = draw;
    this.element = h("div.feed", { role: "log", "aria-live": "off", "aria-label": label, tabindex: "0" });
  }

  // clear also forgets what was chosen on the cards.
  clear() {
    this.show([]);
  }

  show(messages) {
    const feed = this.element;
    let follow = feed.scrollHeight - feed.scrollTop - feed.clientHeight < 2;
    for (const [id, { element }] of this.#shown) {
      if (messages.some((message) => message.id === id)) continue;
      element.remove();
      this.#shown.delete(id);
    }
    for (const message of messages) {
      const old = this.#shown.get(message.id);
      const json = JSON.stringify(message);
      if (old?.json === json) continue;
      const element = this.#draw(message);
      this.#shown.set(message.id, { json, element });
      if (old) {
        replace(old.element, element);
      } else {
        feed.append(element);
        follow = true;
      }
    }
    if (follow) feed.scrollTop = feed.scrollHeight;
  }
}

function replace(old, fresh) {
  const focused = old.contains(document.activeElement);
  fresh.classList.add("redrawn");
  old.replaceWith(fresh);
  if (focused) {
    fresh.tabIndex = -1;
    fresh.focus({ preventScroll: true });
  }
}
