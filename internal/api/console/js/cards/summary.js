// A card in a few words, wherever one is mentioned.

import { get } from "../api.js";
import { h } from "../dom.js";
import { joined, number } from "../format.js";
import { say } from "../preferences.js";
import { cardAddress } from "../route.js";
import { term } from "../terms.js";
import { termBadge, verbatim } from "../widgets.js";

// An adopted card has no title that dibs knows of.
export const titleOf = (card) => card.title || card.ref || card.id;

export const cardLink = (id, title) => h("a.card-link", { href: cardAddress(id) }, verbatim(title ?? id));

// loadTitles maps the ids to titles, asking only for those that known lacks.
export async function loadTitles(ids, known = new Map()) {
  const title = (id) => known.get(id) ?? get(`cards/${id}`).then(titleOf, (error) => (error.status === 404 ? id : undefined));
  return new Map(await Promise.all([...new Set(ids)].filter(Boolean).map(async (id) => [id, await title(id)])));
}

export function kindOf(card) {
  if (card.alert || card.summary) return say("告警", "Alert");
  if (card.rule !== "poll") return term("rule", card.rule);
  if (card.tally.length === 0) return say("回执", "Receipt");
  return card.tally[0].question === "vote" ? say("投票", "Vote") : say("表单", "Form");
}

export function stateBadge(card) {
  if (card.alert?.resolution) return termBadge("resolution", card.alert.resolution);
  return card.state === "completed" && card.outcome && !card.hold ? termBadge("outcome", card.outcome) : termBadge("state", card.state);
}

// progressOf says who won, or how far the answers have come.
export function progressOf(card) {
  const shown = 3;
  const winners = card.winner_names ?? card.winners;
  if (card.rule === "notice") return "";
  if (card.rule === "poll") {
    const answers = card.answers <= card.named && card.named > 0 ? `${number(card.answers)}/${number(card.named)}` : number(card.answers);
    return say(`${answers} 人已响应`, `${answers} answered`);
  }
  const places = card.seats ?? card.need;
  const more = winners.length - shown;
  return [
    verbatim(joined(winners.slice(0, shown))),
    more > 0 && say(` 等 ${number(winners.length)} 人`, ` and ${number(more)} more`),
    places > 1 && !card.outcome && h("span.muted", ` ${winners.length}/${places}`),
  ];
}
