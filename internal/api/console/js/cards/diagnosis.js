// Explains in plain words why a card, or somebody's press on it, seems stuck.

import { moment } from "../format.js";
import { say } from "../preferences.js";
import { notice, queueLink, verbatim } from "../widgets.js";
import { cardLink } from "./summary.js";

// Why a press with one of these verdicts changed nothing. Any other counted.
const UNCOUNTED = {
  too_late: ["点击到达时，卡片已被别人决出或已经结束。", "By the time it came, others had decided the card, or it had ended."],
  already_answered: ["此人之前已经响应过，以第一次为准。", "They had answered before, and the first answer stands."],
  not_asked: ["此人不在这张卡片的接收名单里。", "They are not among those whom the card asks."],
  own_request: ["发起人不能同意自己的申请。", "A requester cannot approve their own request."],
  not_holder: ["只有当前的接单人才能完成或退回。", "Only the present holder can finish or release the card."],
  incomplete: ["还有问题没有选择，请选好后再提交。", "A question was left unanswered. They should choose, and submit again."],
  unidentified: ["当时还无法确认此人是不是发起人，请再点一次。", "It was not yet known whether they are the requester. They should press again."],
  refreshed: ["这个按钮只刷新卡片，不改变结果。", "That button only refreshes the card."],
};

// diagnose answers "I pressed and nothing happened", given the person's presses.
export function diagnose({ card, person, names, presses, allPresses }) {
  if (presses.length === 0) return noPress(card, person, names, allPresses);
  // Two people may share a name.
  const latest = new Map(presses.map((press) => [press.actor, press]));
  return [...latest.values()].map((press) => {
    const [who, when] = [verbatim(names.get(press.actor) ?? press.actor), moment(press.timestamp)];
    const why = UNCOUNTED[press.verdict];
    if (why) {
      return notice("warn", [who, say(` 最近一次点击（${when}）已收到，但没有改变结果`, `'s last press arrived at ${when}, and changed nothing`)], say(...why));
    }
    return notice("good", [who, say(` 最近一次点击（${when}）已生效`, `'s last press arrived at ${when}, and counted`)], afterCounting(card));
  });
}

function afterCounting(card) {
  if (card.state === "processing") return say("正在等业务系统处理，处理完卡片会自动更新。", "The backend is at work. The card changes when it has finished.");
  if (card.state === "open") return say("卡片还在等其他人响应。", "The card is still waiting for others.");
  if (card.delivery.redrawing) return say("大家的卡片正在排队更新。", "A redraw of everyone's copies is queued.");
  return say("如果对方的卡片没有变化，再点一次即可刷新，不会重复计入。", "If their copy has not changed, another press refreshes it, and does not count twice.");
}

function noPress(card, person, names, allPresses) {
  const same = (name) => name?.toLowerCase() === person.toLowerCase();
  if (card.delivery.unreachable.some((user) => same(user) || same(names.get(user)))) {
    return notice("bad", [verbatim(person), say(" 没有收到这张卡片", " never got this card")],
      say("企业微信拒绝了这个接收人。请检查账号是否正确，以及此人是否在应用的可见范围内。",
        "WeCom refused this recipient. Check the user id, and that the app is visible to them."));
  }
  // A user id is ASCII. Anything else is a name, which may be that of a presser known only by id.
  if (/[^!-~]/.test(person) && allPresses.some((press) => !names.has(press.actor))) {
    return notice("plain", say(["按姓名没有找到 ", verbatim(person)], ["Nobody was found by the name ", verbatim(person)]),
      say("有些点击者的姓名还没有查到，请改用账号查找。", "The names of some who pressed are not known yet. Look them up by user id."));
  }
  const cause = card.bot
    ? say("点击可能发生在机器人断线或集群没有主节点的时候。", "The bot may have been disconnected at the time, or the cluster without a leader.")
    : say("可能是企业微信连不上回调地址，或当时集群没有主节点。", "WeCom may be unable to reach the callback URL, or the cluster had no leader at the time.");
  return notice("bad", say(["没有 ", verbatim(person), " 的点击记录"], ["No press by ", verbatim(person), " is on record"]), [
    say("请先核对账号。", "Check the user id first. "),
    cause,
    say("请对方再点一次。", " Ask them to press again."),
  ]);
}

// troubles lists what is holding up the card as a whole.
export function troubles(card) {
  const { delivery } = card;
  const error = delivery.error && verbatim(delivery.error);
  return [
    card.state === "failed" && card.outcome &&
      notice("bad", say("结果已决出，但业务系统处理失败", "The card was decided, but its backend failed"), verbatim(card.reason), queueLink()),
    card.state === "processing" && notice("busy", say("结果已决出，正在等业务系统处理", "The card is decided, and waits for its backend"), null, queueLink()),
    delivery.state === "queued" && notice("busy", say("卡片还在排队，尚未发出", "The card is queued, and has not been sent yet"), error, queueLink()),
    delivery.state === "failed" && notice("bad", say("卡片没有发出去", "The card could not be sent"), error, queueLink()),
    delivery.state === "unconfirmed" && notice("warn", say("无法确认卡片是否送达", "It is not certain that the card arrived"),
      say("企业微信的应答丢失了。只要有人点击，就能确认。", "WeCom's answer was lost. The first press will confirm it.")),
    delivery.merged_into &&
      notice("plain", say("告警过多，这张卡片已并入汇总", "In a storm of alerts, a summary was sent in its place"), cardLink(delivery.merged_into)),
    delivery.stale && notice("warn", say("部分人看到的卡片可能不是最新的", "Some copies may be out of date"),
      say("企业微信暂时不允许再更新这张卡片，有人点击后才能更新。这里显示的结果是准确的。",
        "WeCom allows no more redraws until someone presses it. The result shown here is right.")),
  ];
}
