// A card in a few words, wherever one is mentioned.

import { get } from "../api.js";
import { h } from "../dom.js";
import { joined, number } from "../format.js";
import { say } from "../preferences.js";
import { cardAddress } from "../route.js";
import { caller } from "../session.js";
import { term } from "../terms.js";
import { badge, termBadge, verbatim } from "../widgets.js";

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
  if (card.cover) return say("求替班", "Cover");
  if (card.rule !== "poll") return term("rule", card.rule);
  if (card.tally.length === 0) return term("kind", "receipt");
  return term("kind", card.tally[0].question === "vote" ? "vote" : "form");
}

export function stateBadge(card) {
  if (card.stuck) return badge("bad", say("卡住", "Stuck"));
  if (card.alert?.resolution) return termBadge("resolution", card.alert.resolution);
  return card.state === "completed" && card.outcome && !card.hold ? termBadge("outcome", card.outcome) : termBadge("state", card.state);
}

// priorityBadge speaks up only for a card that is more urgent than its kind.
export const priorityBadge = (card) => card.priority === "high" && !card.alert && !card.summary && badge("bad", say("高优先级", "High priority"));

// reasonText translates the reasons that dibs itself gives.
export function reasonText(reason) {
  const ours = new Map([
    ["the hold ran out", "超时未完成"],
    ["restored from a backup", "集群从备份恢复"],
    ["the card ended before it was sent", "消息还没发出，卡片就已结束"],
    ["an operator cleared the queue", "队列被清空"],
  ]);
  return ours.has(reason) ? say(ours.get(reason), reason) : verbatim(reason);
}

// A channel is chosen as "app:NAME" or "bot:NAME".
export function channelChoices() {
  return [...caller.apps.map((name) => [`app:${name}`, name]), ...caller.bots.map((name) => [`bot:${name}`, say(`${name}（机器人）`, `${name} (bot)`)])];
}

export function channelFilter(channel = "") {
  const [kind, name] = channel.split(":");
  return kind === "bot" ? { bot: name } : { app: name };
}

// progressOf says who won, or how far the answers have come.
export function progressOf(card) {
  const shown = 3;
  const winners = card.winner_names ?? card.winners;
  if (card.rule === "notice") return "";
  if (card.rule === "poll") {
    const answers = card.named > 0 && !card.to_groups ? `${number(card.answers)}/${number(card.named)}` : number(card.answers);
    return say(`${answers} 人已响应`, `${answers} answered`);
  }
  if (card.steps && card.state === "open") {
    const { name } = card.steps[card.step - 1];
    return [name && verbatim(`${name} `), h("span.muted", say(`第 ${card.step}/${card.steps.length} 步`, `step ${card.step}/${card.steps.length}`))];
  }
  const places = card.seats ?? card.need;
  const more = winners.length - shown;
  return [
    verbatim(joined(winners.slice(0, shown))),
    more > 0 && say(` 等 ${number(winners.length)} 人`, ` and ${number(more)} more`),
    places > 1 && !card.outcome && h("span.muted", ` ${winners.length}/${places}`),
  ];
}
