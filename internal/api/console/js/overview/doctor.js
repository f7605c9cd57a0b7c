// What `dibs doctor` finds.

import { explain, get, now } from "../api.js";
import { h } from "../dom.js";
import { counted, joined, relative } from "../format.js";
import { icon } from "../icons.js";
import { say } from "../preferences.js";
import { TERMS, term } from "../terms.js";
import { button, notice, panel, verbatim } from "../widgets.js";

const TONES = { fail: "bad", warn: "warn", ok: "good" };

// Doctor is not run with every refresh: the checks take seconds, and call WeCom.
export class Doctor {
  #draw;
  #findings = null;
  #foundAt = 0;
  #error = null;
  #running = false;
  #examined = "";

  constructor(draw) {
    this.#draw = draw;
  }

  // follow runs the checks again if the status suggests that they would differ.
  follow({ leader, healthy, bots, queue, replies }) {
    const destinations = queue.map(({ paused, dead, trouble, failing }) => [paused, dead > 0, Boolean(trouble), Boolean(failing)]);
    const state = JSON.stringify([leader, healthy, replies.length > 0, bots.map((bot) => bot.connected), destinations]);
    if (state === this.#examined || this.#running) return;
    this.#examined = state;
    this.#run();
  }

  async #run() {
    if (this.#running) return;
    this.#running = true;
    this.#draw();
    try {
      this.#findings = merge((await get("doctor")).findings);
      this.#foundAt = now();
      this.#error = null;
    } catch (error) {
      this.#error = error;
    }
    this.#running = false;
    this.#draw();
  }

  view() {
    const at = (level) => this.#findings?.filter((finding) => finding.level === level) ?? [];
    const [problems, passed] = [[...at("fail"), ...at("warn")], at("ok")];
    const aside = [
      this.#running ? h("span", { role: "status" }, say("检查中…", "Checking…")) : this.#findings && relative(this.#foundAt),
      button(say("重新检查", "Check again"), () => this.#run(), "small"),
    ];
    return panel("doctor", say("健康检查", "Checks"), aside,
      this.#error && notice("bad", explain(this.#error)),
      this.#findings && problems.length === 0 && notice("good", say("没有发现问题", "Nothing to warn of")),
      h("ul.problems", problems.map(row)),
      passed.length > 0 && h("details",
        h("summary", say(`${passed.length} 项检查通过`, `${counted(passed.length, "check")} passed`)),
        h("ul", passed.map(row))),
    );
  }
}

// merge makes one finding of those that several nodes have in common.
function merge(findings) {
  const merged = new Map();
  for (const { node, ...finding } of findings) {
    const key = JSON.stringify(finding);
    if (!merged.has(key)) merged.set(key, { ...finding, nodes: [] });
    if (node) merged.get(key).nodes.push(node);
  }
  return [...merged.values()];
}

function row({ check, level, message, fix, nodes }) {
  const [kind, subject] = check.split(":");
  return h(`li.finding.${TONES[level]}`, icon(TONES[level]), h("div",
    h("strong", term(kind in TERMS.destination ? "destination" : "check", kind), subject && [" ", verbatim(subject)]),
    nodes.length > 0 && h("small", verbatim(joined(nodes))),
    h("p", { lang: "en" }, verbatim(message)),
    fix && h("p.muted", say("建议：", "To fix: "), verbatim(fix)),
  ));
}
