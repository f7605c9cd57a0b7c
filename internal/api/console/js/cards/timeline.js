// Everything that has happened to a card, from its creation to its last redraw.

import { h, submitted } from "../dom.js";
import { clock, counted, day, joined, moment, number } from "../format.js";
import { say } from "../preferences.js";
import { term, tone } from "../terms.js";
import { badge, button, notice, panel, termBadge, verbatim } from "../widgets.js";
import { diagnose } from "./diagnosis.js";
import { personName } from "./people.js";
import { cardLink } from "./summary.js";
import { chosen } from "./tally.js";

// A run of this many presses becomes one entry.
const FOLD_FROM = 6;
const NAMES_IN_FOLD = 60;
const MORE = 200;

const isPress = (event) => event.type === "card.pressed";

export function timelinePanel({ card, timeline, names, choices, choose }) {
  const { person, entriesShown } = choices;
  const isTheirs = (event) => [event.actor, names.get(event.actor)].some((name) => name?.toLowerCase() === person.toLowerCase());
  const events = person ? timeline.items.filter((event) => !isPress(event) || isTheirs(event)) : timeline.items;
  const entries = person ? events.map((event) => [event]) : fold(events);
  const shown = entries.slice(-entriesShown);
  const count = timeline.items.length;

  return panel("timeline", say("时间线", "Timeline"), say(`${number(count)} 条记录`, counted(count, "event")),
    lookUpForm(person, choose),
    timeline.more && notice("warn", say(`记录太多，只读取了前 ${number(count)} 条。`, `Only the first ${number(count)} events were read.`)),
    person && h("div.diagnosis", diagnose({ card, person, names, presses: events.filter(isPress) })),
    entries.length > shown.length && button(say("显示更早的记录", "Show earlier events"), () => choose({ entriesShown: entriesShown + MORE })),
    h("ol", shown.map((entry, i) => [
      (i === 0 || day(entry[0].timestamp) !== day(shown[i - 1][0].timestamp)) && h("li.day", day(entry[0].timestamp)),
      row(entry, card, names),
    ])),
  );
}

function lookUpForm(person, choose) {
  return h("form.look-up", { onsubmit: submitted((fields) => choose({ person: fields.person.trim() })) },
    h("label.field", say("有人说“点了没反应”？", "Someone pressed, and nothing happened?"),
      h("input", { name: "person", type: "search", value: person, autocomplete: "off", placeholder: say("输入对方的账号或姓名", "Their user id or name") })),
    h("button.button.primary", say("排查", "Look up")),
    person && button(say("看所有人", "Show everyone"), () => choose({ person: "" })),
  );
}

// fold makes a list of entries, each one event or a long run of presses.
function fold(events) {
  const runs = [];
  for (const event of events) {
    const run = runs[runs.length - 1];
    if (run && isPress(run[0]) && isPress(event)) run.push(event);
    else runs.push([event]);
  }
  return runs.flatMap((run) => (run.length >= FOLD_FROM ? [run] : run.map((event) => [event])));
}

function row(entry, card, names) {
  const [first] = entry;
  const milliseconds = String(new Date(first.timestamp).getMilliseconds()).padStart(3, "0");
  return h(`li.entry.${tone("event", first.type)}`, { "data-key": first.id },
    h("time", { title: moment(first.timestamp) }, clock(first.timestamp), h("small", `.${milliseconds}`)),
    h("span.dot"),
    entry.length > 1 ? burst(entry, names) : h("div.what", describe(first, card, names)),
  );
}

// describe says what an event was. Without the card, selections are left out.
export function describe(event, card, names) {
  const who = event.actor && personName(event.actor, names);
  if (isPress(event)) {
    const selected = card ? chosen(card, event.selections) : [];
    return [who, h("span.muted", term("event", event.type)), termBadge("verdict", event.verdict), selected.length > 0 && verbatim(joined(selected))];
  }
  return [
    h("strong", term("event", event.type)),
    who,
    event.client && h("span.muted", say("调用方 ", "by client "), verbatim(event.client)),
    remark(event),
  ];
}

function remark({ type, reason, version, key }) {
  switch (type) {
    case "card.redrawn":
      return h("span.muted", say(`第 ${version} 版`, `version ${version}`));
    case "card.sent":
      return reason !== "accepted" && termBadge("delivery", reason);
    case "card.merged":
      return cardLink(reason);
    case "card.menu":
      return h("code", key);
    default:
      return reason && h("q", verbatim(reason));
  }
}

function burst(presses, names) {
  const verdicts = [...new Set(presses.map((press) => press.verdict))]
    .map((verdict) => [verdict, presses.filter((press) => press.verdict === verdict)]);
  return h("details.burst",
    h("summary.what",
      h("strong", say(`${number(presses.length)} 次点击`, counted(presses.length, "press", "presses"))),
      verdicts.map(([verdict, some]) => badge(tone("verdict", verdict), `${term("verdict", verdict)} × ${number(some.length)}`)),
    ),
    verdicts.map(([verdict, some]) => h("p",
      h("strong", term("verdict", verdict)), " ",
      verbatim(joined(some.slice(0, NAMES_IN_FOLD).map(({ actor }) => names.get(actor) ?? actor))),
      some.length > NAMES_IN_FOLD && say("……其余的人请在上方按账号查找。", "… Look up anyone else above."),
    )),
  );
}
