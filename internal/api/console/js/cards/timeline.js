// Everything that has happened to a card, from its creation to its last redraw.

import { sameID } from "../directory.js";
import { h, submitted } from "../dom.js";
import { clock, counted, day, moment, number, zone } from "../format.js";
import { say } from "../preferences.js";
import { tone } from "../terms.js";
import { button, notice, panel } from "../widgets.js";
import { diagnose } from "./diagnosis.js";
import { describe, describePresses, describeRepeats, isPress } from "./events.js";
import { eventsCSV } from "./exports.js";

// A run of this many presses becomes one entry.
const FOLD_FROM = 6;
const MORE = 200;

export function timelinePanel({ card, timeline, why, names }, { person, entriesShown }, choose) {
  // What was found for the person before must not stand under this one's name.
  const found = person && why?.person === person && why.items;
  const isTheirs = (event) => found.some(({ user }) => sameID(user, event.actor));
  const events = found ? timeline.items.filter((event) => !isPress(event) || isTheirs(event)) : timeline.items;
  const entries = fold(events);
  const shown = entries.slice(-entriesShown);
  const count = timeline.items.length;

  return panel("timeline", say("时间线", "Timeline"), [say(`${number(count)} 条记录`, counted(count, "event")), eventsCSV(card)],
    lookUpForm(person, choose),
    timeline.more && notice("warn", say(`记录太多，只读取了前 ${number(count)} 条。`, `Only the first ${number(count)} events were read.`)),
    found && h("div.diagnosis", found.map((explanation) => diagnose(card, explanation))),
    entries.length > shown.length && button(say("显示更早的记录", "Show earlier events"), () => choose({ entriesShown: entriesShown + MORE })),
    h("ol", shown.map((entry, i) => [
      (i === 0 || day(entry[0].timestamp) !== day(shown[i - 1][0].timestamp)) && dayHeading(entry[0].timestamp),
      row(entry, names),
    ])),
  );
}

const dayHeading = (time) => h("li.day", day(time), " ", h("small", zone(time)));

function lookUpForm(person, choose) {
  return h("form.look-up", { onsubmit: submitted((fields) => choose({ person: fields.person.trim() })) },
    h("label.field", say("有人说“点了没反应”或“没收到”？", "Pressed, and nothing happened? Never got it?"),
      h("input", { name: "person", type: "search", value: person, autocomplete: "off", maxlength: 64, placeholder: say("输入对方的账号或姓名", "Their user id or name") })),
    h("button.button.primary", say("排查", "Look up")),
    person && button(say("看所有人", "Show everyone"), () => choose({ person: "" })),
  );
}

// A large card has many sends, and each has its own redraws.
const repeats = (a, b) => ["card.sent", "card.redrawn"].includes(a.type) && a.version === b.version && a.reason === b.reason;

// fold makes a list of entries: one event, one with its repeats, or a long run of presses.
function fold(events) {
  const alike = (a, b) => a.type === b.type && (isPress(a) || repeats(a, b));
  const runs = [];
  for (const event of events) {
    const run = runs[runs.length - 1];
    if (run && alike(run[0], event)) run.push(event);
    else runs.push([event]);
  }
  return runs.flatMap((run) => (isPress(run[0]) && run.length < FOLD_FROM ? run.map((event) => [event]) : [run]));
}

function row(entry, names) {
  const [first] = entry;
  const milliseconds = String(new Date(first.timestamp).getMilliseconds()).padStart(3, "0");
  return h(`li.entry.${tone("event", first.type)}`, { "data-key": first.id },
    h("time", { title: moment(first.timestamp) }, clock(first.timestamp), h("small", `.${milliseconds}`)),
    h("span.dot"),
    what(entry, names),
  );
}

function what(entry, names) {
  if (entry.length === 1) return h("div.what", describe(entry[0], names));
  return isPress(entry[0]) ? describePresses(entry, names) : describeRepeats(entry, names);
}
