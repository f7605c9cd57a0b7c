// A note is a line that tells what just happened, and that screen readers speak.

import { h } from "./dom.js";
import { say } from "./language.js";

export const QUEUED = say(
  "卡片还在排队，稍后会自动送达。企业微信限制每人每分钟 30 条。",
  "The card is queued and will arrive by itself. WeCom allows 30 a minute.",
);

export class Note {
  constructor(text) {
    this.element = h("p.note.quiet", { role: "status" }, text);
  }

  // The tone is "quiet", "plain", "good", "warn" or "bad".
  show(text, tone = "plain") {
    this.element.className = `note ${tone}`;
    this.element.textContent = text;
  }

  // attempt runs an action, and shows why if it fails.
  async attempt(action) {
    try {
      await action();
    } catch (error) {
      this.show(say("没有成功：", "That failed: ") + error.message, "bad");
    }
  }
}

export function duration(millis) {
  return millis < 1000 ? `${Math.ceil(millis)} ms` : `${(millis / 1000).toFixed(1)} s`;
}
