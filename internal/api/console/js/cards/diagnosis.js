// Explains in plain words what holds up a card, or how it stands for one person.

import { h } from "../dom.js";
import { moment } from "../format.js";
import { say } from "../preferences.js";
import { waitText } from "../waits.js";
import { notice, queueLink, termBadge, verbatim } from "../widgets.js";
import { causes } from "./causes.js";
import { cardLink, reasonText } from "./summary.js";

// With these, a reason is the error of a message that may have been anybody's.
const UNSURE = ["no_press", "unlisted", "notice"];

// diagnose words one of the server's explanations.
export function diagnose(card, { user, name, cause, message, other, other_name: otherName, reason, waiting, merged_into: summary, pressed_at: pressedAt, verdict }) {
  const [tone, headline, detail] = causes(other && verbatim(otherName ?? other), card)[cause] ?? ["plain", message];
  const line = (...parts) => h("span.line", parts);
  return notice(tone, [verbatim(name ? `${name} (${user})` : user), say("：", ": "), headline], [
    detail && line(detail),
    waiting && line(waitText(waiting)),
    summary && line(cardLink(summary, say("查看汇总", "See the summary"))),
    reason && line(UNSURE.includes(cause) && say("有一条消息发送失败，可能就是发给对方的：", "One message failed, and it may have been theirs: "), h("q", reasonText(reason))),
    pressedAt && line(say(`最近一次点击：${moment(pressedAt)} `, `Last press: ${moment(pressedAt)} `), termBadge("verdict", verdict)),
  ]);
}

// troubles lists what is holding up the card as a whole. backend is its destination, if that is known.
export function troubles(card, backend) {
  const { delivery } = card;
  const error = delivery.error && reasonText(delivery.error);
  const someFailed = error && !["failed", "queued"].includes(delivery.state);
  return [
    card.stuck && notice("bad", say("卡片卡住了：收到卡片的人已经无法做出决定", "The card is stuck: those whom it reached can no longer decide it"), stuckCure(card)),
    card.state === "failed" && card.outcome &&
      notice("bad", say("结果已决出，但业务系统处理失败", "The card was decided, but its backend failed"), verbatim(card.reason), queueLink()),
    card.state === "processing" && awaitingBackend(backend),
    delivery.state === "queued" && notice("busy", say("有消息还在排队，尚未发出", "A message is queued, and has not been sent yet"),
      [delivery.waiting && h("span.line", waitText(delivery.waiting)), error], queueLink()),
    delivery.state === "failed" && notice("bad", say("卡片没有发出去", "The card could not be sent"), error, queueLink()),
    someFailed && notice("warn", say("有消息没有发出去", "One of its messages could not be sent"), error, queueLink()),
    delivery.state === "unconfirmed" && notice("warn", say("无法确认卡片是否送达", "It is not certain that the card arrived"),
      say("企业微信的应答丢失了。只要有人点击，就能确认。", "WeCom's answer was lost. The first press will confirm it.")),
    delivery.merged_into &&
      notice("plain", say("告警过多，这张卡片已并入汇总", "In a storm of alerts, a summary was sent in its place"), cardLink(delivery.merged_into)),
    card.alert?.silence_failed && notice("warn", say("静默没有成功，告警仍然有效", "The silence failed, so the alert is live again")),
    delivery.stale && notice("warn", say("部分人看到的卡片可能不是最新的", "Some copies may be out of date"),
      say("企业微信暂时不允许再更新这张卡片，有人点击后才能更新。这里显示的结果是准确的。",
        "WeCom allows no more redraws until someone presses it. The result shown here is right.")),
  ];
}

function stuckCure({ rule }) {
  if (rule === "poll") return say("有人收不到卡片，所以等不齐所有人。可以提前结束。", "Somebody cannot be reached, so not everyone will answer. Close it as it stands.");
  return say("请看下面谁未送达，然后转交给别人、发给更多人，或取消卡片。", "See below who is unreachable. Then give their part to somebody else, send the card to more people, or cancel it.");
}

function awaitingBackend(backend) {
  const error = (backend?.trouble ?? backend?.failing)?.error;
  if (backend?.paused) return notice("warn", say("结果已决出，但业务系统的队列已暂停", "The card is decided, but its backend's queue is paused"), null, queueLink());
  if (error) return notice("bad", say("结果已决出，但业务系统持续出错", "The card is decided, but its backend is failing"), verbatim(error), queueLink());
  return notice("busy", say("结果已决出，正在等业务系统处理", "The card is decided, and waits for its backend"), null, queueLink());
}
