// Step 2: the whole crowd presses one card, and each person is a dot.

import { act } from "./api.js";
import { button, h } from "./dom.js";
import { say } from "./language.js";
import { duration, Note, QUEUED } from "./note.js";
import { step } from "./step.js";

// No dot keeps the visitor waiting for longer than this.
const LONGEST_DELAY_MS = 1200;

// raceStep calls onRace with every press, and whether they were in the group.
export function raceStep(crowd, onRace) {
  const dots = h("div.crowd", { "aria-hidden": "true" });
  const figures = h("dl.figures");
  const intro = [say("每个点是一个人。他们在同一瞬间点同一张卡片。", "Each dot is a person. All press one card at once."), "quiet"];
  const note = new Note(...intro);
  const killFirst = h("input", { type: "checkbox" });

  function clear() {
    dots.replaceChildren(...Array.from({ length: crowd }, () => h("i")));
    figures.replaceChildren(...figuresOf());
  }

  async function run(group) {
    clear();
    note.rest(...intro);
    note.show(say(`正在发卡片，${crowd} 人准备点击……`, `Sending the card to ${crowd} people…`));
    const race = await act("race", { group, stopLeader: killFirst.checked });
    if (race.queued) return note.show(QUEUED, "warn");
    dots.replaceChildren(...race.presses.map((press) => dot(press, race.winners)));
    figures.replaceChildren(...figuresOf(race));
    note.rest(...verdict(race, group));
    onRace(race.presses, group);
  }

  clear();
  return step("race", say(`让 ${crowd} 人同时抢`, `Let ${crowd} press at once`),
    h("div.chips",
      button("button.chip.primary", say("同时抢单", "Race"), () => note.attempt(() => run(false))),
      button("button.chip", say("在群里抢", "Race in the group"), () => note.attempt(() => run(true))),
      h("label.option", killFirst, say("开抢瞬间停掉主节点", "Kill the leader as they press"))),
    h("div.result", dots, figures),
    note.element);
}

// A dot lights up after as long as its answer took.
function dot({ user, name, outcome, millis }, winners) {
  const element = h(`i.${winners.includes(user) ? "won" : outcome}`, { title: `${name} · ${duration(millis)}` });
  element.style.animationDelay = `${Math.min(millis, LONGEST_DELAY_MS)}ms`;
  return element;
}

function answered(race) {
  return race.presses.filter((press) => press.outcome === "answered");
}

function winnersOf({ presses, winners }) {
  return presses.filter(({ user }) => winners.includes(user)).map(({ user, name }) => h("span", h("b", name), h("code", user)));
}

function figuresOf(race) {
  const times = race ? answered(race).map((press) => press.millis) : [];
  return [
    [say("抢到的人", "Winner"), race?.winners.length > 0 && winnersOf(race)],
    [say("得到答复", "Answered"), race && `${times.length} / ${race.presses.length}`],
    [say("最慢（限 5 秒）", "Slowest (limit 5 s)"), times.length > 0 && duration(Math.max(...times))],
  ].map(([name, value]) => h("div", h("dt", name), h("dd", value || "–")));
}

// verdict is the text and the tone of the note that ends a race.
function verdict(race, group) {
  const { winners, showing, presses } = race;
  const missed = presses.length - answered(race).length;
  if (winners.length > 1) return [say("不止一个人抢到了：这是 dibs 的缺陷。", "More than one winner: this is a bug in dibs."), "bad"];
  if (missed === 0) {
    return [say(`只有一个人抢到，${showing} 张卡片都写着这个名字。`, `Exactly one winner, and ${showing} copies of the card say who.`), "good"];
  }
  if (group && presses.some((press) => press.outcome === "lost")) {
    return [say(`${missed} 次点击丢失：智能机器人断线时企业微信不会补发，要再点一次。`,
      `${missed} presses were lost: WeCom drops them while the bot is offline. Press again.`), "warn"];
  }
  if (presses.some((press) => press.outcome === "refused")) {
    return [say(`${missed} 次点击没有结果：多数节点未及时确认，dibs 宁可拒绝也不猜。`,
      `${missed} presses got no result: no majority confirmed them in time, and dibs never guesses.`), "warn"];
  }
  return [say(`${missed} 次点击 5 秒内没有答复。这台机器是不是很忙？`, `${missed} presses had no answer within 5 s. Is this machine busy?`), "warn"];
}
