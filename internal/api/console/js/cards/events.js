// A card's events, in words.

import { h } from "../dom.js";
import { clock, counted, joined, number } from "../format.js";
import { say } from "../preferences.js";
import { term, tone } from "../terms.js";
import { badge, termBadge, verbatim } from "../widgets.js";
import { personName } from "./people.js";
import { cardLink } from "./summary.js";
import { chosen } from "./tally.js";

const NAMES_IN_FOLD = 60;

export const isPress = (event) => event.type === "card.pressed";

// describe says what an event was. Without the card, selections are left out.
export function describe(event, card, names) {
  const who = event.actor && personName(event.actor, names);
  if (isPress(event)) {
    const selected = card ? chosen(card, event.selections) : [];
    return [who, h("span.muted", term("event", event.type)), termBadge("verdict", event.verdict), selected.length > 0 && verbatim(joined(selected))];
  }
  // A card that closes by itself names its last presser, who closed nothing.
  const acted = who && (event.type !== "card.closed" || Boolean(event.client));
  return [
    h("strong", term("event", event.type)),
    acted && h("span", h("span.muted", say("", "by ")), who),
    event.client && h("span.muted", say("调用方 ", "via client "), verbatim(event.client)),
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

export function describePresses(presses, names) {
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

export function describeRepeats(events, names) {
  const last = events[events.length - 1];
  return h("div.what", describe(last, null, names), h("span.muted",
    say(`共 ${events.length} 次，最后一次 ${clock(last.timestamp)}`, `(${events.length} times, last at ${clock(last.timestamp)})`)));
}
