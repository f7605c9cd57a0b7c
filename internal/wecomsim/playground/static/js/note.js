// A note is a line that tells what just happened, and that screen readers speak.

import { h } from "./dom.js";
import { say } from "./language.js";

export const QUEUED = say(
  "卡片还在排队，稍后会自动送达。企业微信限制每人每分钟 30 条。",
  "The card is queued and will arrive by itself. WeCom allows 30 a minute.",
);

// So long a note outlasts other actions, so that rivals' answers can be read side by side.
const FRESH_MS = 3000;

const notes = [];

export class Note {
  #resting;
  #shownAt = 0;
  #busy = 0;

  constructor(text = "", tone = "quiet") {
    this.element = h("p.note", { role: "status" });
    this.rest(text, tone);
    notes.push(this);
  }

  // rest sets what the note says when it has no news.
  rest(text, tone) {
    this.#resting = [text, tone];
    this.clear();
  }

  clear() {
    if (this.element.textContent !== this.#resting[0] || !this.element.classList.contains(this.#resting[1])) this.show(...this.#resting);
  }

  // The tone is "quiet", "plain", "good", "warn" or "bad".
  show(text, tone = "plain") {
    this.element.className = `note ${tone}`;
    this.element.textContent = text;
    this.#shownAt = performance.now();
  }

  // attempt runs an action, and shows why if it fails. What earlier ones left is cleared.
  async attempt(action) {
    for (const note of notes) {
      if (note === this || (!note.#busy && performance.now() - note.#shownAt > FRESH_MS)) note.clear();
    }
    this.#busy++;
    try {
      await action();
    } catch (error) {
      this.show(say("没有成功：", "That failed: ") + error.message, "bad");
    } finally {
      this.#busy--;
    }
  }
}

export function duration(millis) {
  return millis < 1000 ? `${Math.ceil(millis)} ms` : `${(millis / 1000).toFixed(1)} s`;
}
