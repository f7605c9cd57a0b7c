// Puts the page together, and keeps it showing the simulator's state.

import { readState } from "./api.js";
import { clusterStep } from "./cluster.js";
import { h } from "./dom.js";
import { say } from "./language.js";
import { AppPhone, GroupPhone } from "./phone.js";
import { raceStep } from "./race.js";
import { sendStep } from "./send.js";

const POLL_MS = 200;

function header({ consoleURL, consoleToken }) {
  return h("header.top",
    h("h1", h("img", { src: "icon.svg", alt: "" }), "dibs", h("span", say("企业微信卡片，再多人抢也只有一个赢家", "WeCom cards with exactly one winner"))),
    h("p.disclaimer",
      h("strong", say("模拟器", "Simulator")),
      say("企业微信和这些同事是模拟的，三个 dibs 节点是真的。",
        "WeCom and its people are simulated. The three dibs nodes are real.")),
    h("nav",
      h("span",
        h("a", { href: consoleURL, target: "_blank" }, say("控制台", "Console")),
        h("small", say("令牌 ", "token "), h("code", consoleToken))),
      h("a", { href: say("?lang=en", "?lang=zh"), lang: say("en", "zh-CN") }, say("English", "中文"))));
}

// build draws the page, and returns what brings it up to date.
function build(state) {
  const phones = state.phones.map((person) => new AppPhone(person, state.homeURL));
  const group = new GroupPhone(state);
  const reached = (inGroup) => (inGroup ? [group] : phones);
  const send = sendStep(state.kinds, (inGroup) => {
    [...phones, group].forEach((phone) => phone.note.clear());
    phones.forEach((phone) => phone.close());
    reached(inGroup)[0].reveal();
  });
  const race = raceStep(state.crowd, (presses, inGroup) => reached(inGroup).forEach((phone) => phone.hear(presses)));
  const cluster = clusterStep();
  const phoneRow = h("section.phones", { "aria-label": say("模拟的手机", "Simulated phones") },
    phones.map((phone) => phone.element), group.element);
  document.body.append(header(state), h("main", send, race, cluster.element, phoneRow));
  return (now) => [...phones, group, cluster].forEach((part) => part.update(now));
}

document.documentElement.lang = say("zh-CN", "en");
document.title = say("dibs 演示（模拟器）", "dibs playground (simulator)");
const offline = h("p.offline", { role: "alert", hidden: true },
  say("演示已停止。重新运行 dibs demo 后，本页会自动恢复。", "The demo has stopped. Run dibs demo again, and this page will carry on."));
document.body.append(offline);

let update;
for (;;) {
  const state = await readState().catch(() => null);
  offline.hidden = state !== null;
  if (state) {
    update ??= build(state);
    update(state);
  }
  await new Promise((resolve) => setTimeout(resolve, POLL_MS));
}
