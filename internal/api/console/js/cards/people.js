// Who has and has not answered a card.

import { h } from "../dom.js";
import { joined, number, sum } from "../format.js";
import { say } from "../preferences.js";
import { choicesOf } from "../terms.js";
import { badge, button, empty, panel, segments, termBadge, verbatim } from "../widgets.js";
import { peopleCSV } from "./exports.js";

const MORE = 200;

export function personName(user, names) {
  const name = names.get(user);
  return h("span.person", verbatim(name ?? user), name && h("small", verbatim(user)));
}

export const peopleFilter = ({ standing, option }) => ({ status: standing, question: option?.question, option: option?.id });

export function peoplePanel({ card, people, timeline, names }, choices, choose) {
  const { counts } = people;
  const standings = [
    ["", `${say("全部", "All")} ${number(sum(Object.values(counts), Number))}`],
    ...choicesOf("standing").filter(([standing]) => counts[standing] > 0 || standing === choices.standing)
      .map(([standing, label]) => [standing, `${label} ${number(counts[standing])}`]),
    choices.option && ["option", [say("选了 ", "Chose "), verbatim(choices.option.text)]],
  ].filter(Boolean);
  const lookUp = (person) => {
    choose({ person });
    document.querySelector(".timeline input").focus();
  };
  const withWinners = !choices.option && ["", "answered"].includes(choices.standing);
  const listed = withWinners ? winnersFirst(card, people.items, choices.peopleShown) : people.items;
  const verdicts = latestVerdicts(timeline.items);
  return panel("people", say("人员", "People"), peopleCSV(card, peopleFilter(choices)),
    segments(say("响应情况", "Standing"), standings, choices.option ? "option" : choices.standing,
      (standing) => standing !== "option" && choose({ standing, option: null })),
    listed.length === 0 ? empty(say("没有人", "Nobody")) : h("ul", listed.map((person) => h("li", { "data-key": person.user },
      h("button", { type: "button", title: say("查看此人的情况", "Show how things stand for this person"), onclick: () => lookUp(person.user) },
        personName(person.user, names), standingBadge(card, person, verdicts.get(person.user.toLowerCase())))))),
    people.warning && h("small", card.chat
      ? say("机器人不知道群里有谁，所以只列出响应过的人。", "A bot is not told who is in a chat, so only those who answered are listed.")
      : say("有部门或标签当时不在通讯录里，其成员响应之后才会列出。", "A group was not in the directory then, so its members are listed only once they answer.")),
    people.more && h("footer", button(say("显示更多", "Show more"), () => choose({ peopleShown: choices.peopleShown + MORE }))),
  );
}

// winnersFirst keeps a winner in sight among hundreds, whom the API lists by id.
function winnersFirst(card, people, limit) {
  // An earlier step's approver may be awaited again.
  if (card.steps) return people;
  const answer = card.outcome === "rejected" ? "reject" : card.rule;
  const winners = card.winners.map((user) => people.find((person) => person.user === user) ?? { user, answer });
  return [...new Set([...winners, ...people])].slice(0, limit);
}

// latestVerdicts has what came of each person's last press since the card last opened.
function latestVerdicts(events) {
  const verdicts = new Map();
  for (const { type, actor, verdict, from } of events) {
    if (type === "card.released" || type === "card.step_approved") verdicts.clear();
    else if (from) verdicts.delete(from.toLowerCase());
    else if (verdict && verdict !== "refreshed") verdicts.set(actor.toLowerCase(), verdict);
  }
  return verdicts;
}

function standingBadge(card, person, verdict) {
  const chosen = person.chosen && verbatim(joined(person.chosen));
  if (person.answer === "answer" && chosen) return badge("good", chosen);
  if (person.answer) return [termBadge("answer", person.answer), chosen && badge("plain", chosen)];
  if (person.status === "excused") return termBadge("standing", person.status);
  // Someone who pressed too late has no answer, but did not ignore the card.
  if (verdict) return termBadge("verdict", verdict);
  // A notice asks for no answer.
  return (card.rule !== "notice" || person.status === "unreachable") && termBadge("standing", person.status);
}
