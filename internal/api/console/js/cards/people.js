// Who has and has not answered a card.

import { h } from "../dom.js";
import { counted, joined, number } from "../format.js";
import { say } from "../preferences.js";
import { TERMS, term } from "../terms.js";
import { badge, button, empty, panel, segments, termBadge, verbatim } from "../widgets.js";
import { chosen } from "./tally.js";

const MORE = 200;

export function personName(user, names) {
  const name = names.get(user);
  return h("span.person", verbatim(name ?? user), name && h("small", verbatim(user)));
}

export function peoplePanel({ card, people, timeline, names, choices, choose }) {
  const standings = [["", say("全部", "All")], ...Object.keys(TERMS.standing).map((standing) => [standing, term("standing", standing)])];
  const counts = [
    card.named > 0 && say(`指定 ${number(card.named)} 人`, `${number(card.named)} named`),
    card.rule !== "notice" && say(`${number(card.answers)} 人有效响应`, counted(card.answers, "answer")),
  ];
  const lookUp = (person) => {
    choose({ person });
    document.querySelector(".timeline input").focus();
  };
  const listed = ["", "answered"].includes(choices.standing) ? winnersFirst(card, people.items, choices.peopleShown) : people.items;
  const verdicts = latestVerdicts(timeline.items);
  return panel("people", say("人员", "People"), counts.filter(Boolean).join(" · "),
    segments(say("响应情况", "Standing"), standings, choices.standing, (standing) => choose({ standing })),
    listed.length === 0 ? nobody(card) : h("ul", listed.map((person) => h("li", { "data-key": person.user },
      h("button", { type: "button", title: say("查看此人的点击记录", "Show this person's presses"), onclick: () => lookUp(person.user) },
        personName(person.user, names), standingBadge(card, person, verdicts.get(person.user.toLowerCase())))))),
    people.more && h("footer", button(say("显示更多", "Show more"), () => choose({ peopleShown: choices.peopleShown + MORE }))),
  );
}

// winnersFirst keeps a winner in sight among hundreds, whom the API lists by id.
function winnersFirst(card, people, limit) {
  const answer = card.outcome === "rejected" ? "reject" : card.rule;
  const winners = card.winners.map((user) => people.find((person) => person.user === user) ?? { user, answer });
  return [...new Set([...winners, ...people])].slice(0, limit);
}

// latestVerdicts has what came of each person's last press since the card last opened.
function latestVerdicts(events) {
  const verdicts = new Map();
  for (const { type, actor, verdict } of events) {
    if (type === "card.released") verdicts.clear();
    else if (verdict && verdict !== "refreshed") verdicts.set(actor.toLowerCase(), verdict);
  }
  return verdicts;
}

function standingBadge(card, person, verdict) {
  const selected = chosen(card, person.selections);
  if (person.answer === "answer" && selected.length > 0) return badge("good", verbatim(joined(selected)));
  if (person.answer) return termBadge("answer", person.answer);
  // Someone who pressed too late has no answer, but did not ignore the card.
  if (verdict) return termBadge("verdict", verdict);
  // A notice asks for no answer.
  return (card.rule !== "notice" || person.status === "unreachable") && termBadge("standing", person.status);
}

function nobody(card) {
  return empty(say("没有人", "Nobody"), card.named === 0 &&
    say("通过部门、标签或群聊收到卡片的人，响应之后才会列在这里。", "People reached through a department, a tag or a chat are listed once they answer."));
}
