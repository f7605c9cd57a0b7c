// A card's events, in words.

import { h } from "../dom.js";
import { clock, counted, joined, number } from "../format.js";
import { say } from "../preferences.js";
import { TERMS, term, tone } from "../terms.js";
import { badge, termBadge, verbatim } from "../widgets.js";
import { personName } from "./people.js";
import { cardLink, reasonText } from "./summary.js";

const NAMES_IN_FOLD = 60;

export const isPress = (event) => event.type === "card.pressed";

// namesInEvent gives [user, name] for each person whom an event mentions.
export const namesInEvent = (event) => [[event.actor, event.actor_name], [event.user, event.user_name], [event.from, event.from_name]];

// describe says what an event was.
export function describe(event, names) {
  const who = event.actor && personName(event.actor, names);
  if (isPress(event)) {
    return [who, h("span.muted", term("event", event.type)), termBadge("verdict", event.verdict), event.chosen && verbatim(joined(event.chosen)), remark(event)];
  }
  // A card that closes by itself names its last presser, who closed nothing.
  const acted = who && (event.type !== "card.closed" || Boolean(event.client));
  return [
    h("strong", headline(event)),
    event.from && [personName(event.from, names), h("span.muted", "→")],
    event.user && personName(event.user, names),
    acted && h("span", h("span.muted", say(event.client ? "操作人 " : "", "by ")), who),
    event.client && h("span.muted", say("调用方 ", "via client "), verbatim(event.client)),
    remark(event),
  ];
}

function headline({ type, step, from }) {
  if (type === "card.step_approved") return say(`第 ${step} 步通过`, `Step ${step} approved`);
  return type === "card.assigned" && from ? say("转交", "Handed over") : term("event", type);
}

function remark({ type, reason, version, key, client, result }) {
  if (type === "card.closed" && !client && Object.hasOwn(TERMS.resolution, reason)) return termBadge("resolution", reason);
  switch (type) {
    case "card.processed":
      return (reason ?? result?.text) && h("q", verbatim(reason ?? result.text));
    case "card.redrawn":
      return h("span.muted", say(`第 ${version} 版`, `version ${version}`));
    case "card.sent":
      return reason !== "accepted" && termBadge("delivery", reason);
    case "card.merged":
      return cardLink(reason);
    case "card.menu":
      return h("code", key);
    default:
      return reason && h("q", reasonText(reason));
  }
}

export function describePresses(presses, names) {
  const verdicts = [...new Set(presses.map((press) => press.verdict))]
    .map((verdict) => [verdict, presses.filter((press) => press.verdict === verdict)]);
  const inBrief = ({ actor, chosen = [], reason }) => {
    const said = joined([...chosen, reason].filter(Boolean));
    return `${names.get(actor) ?? actor}${said && ` (${said})`}`;
  };
  return h("details.burst",
    h("summary.what",
      h("strong", say(`${number(presses.length)} 次点击`, counted(presses.length, "press", "presses"))),
      verdicts.map(([verdict, some]) => badge(tone("verdict", verdict), `${term("verdict", verdict)} × ${number(some.length)}`)),
    ),
    verdicts.map(([verdict, some]) => h("p",
      h("strong", term("verdict", verdict)), " ",
      verbatim(joined(some.slice(0, NAMES_IN_FOLD).map(inBrief))),
      some.length > NAMES_IN_FOLD && say("……其余的人请在上方按账号查找。", "… Look up anyone else above."),
    )),
  );
}

export function describeRepeats(events, names) {
  const last = events[events.length - 1];
  return h("div.what", describe(last, names), h("span.muted",
    say(`共 ${events.length} 次，最后一次 ${clock(last.timestamp)}`, `(${events.length} times, last at ${clock(last.timestamp)})`)));
}
