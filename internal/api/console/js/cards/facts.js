// A card's particulars.

import { namesOf } from "../directory.js";
import { h } from "../dom.js";
import { moment, number } from "../format.js";
import { pickName } from "../picker.js";
import { say } from "../preferences.js";
import { cardsAddress, rotaAddress } from "../route.js";
import { term } from "../terms.js";
import { outsideLink, panel, termBadge, verbatim } from "../widgets.js";
import { personName } from "./people.js";
import { reasonText } from "./summary.js";

// loadAudience names the groups and the rota that a card first went to.
export async function loadAudience({ app, to = {} }) {
  const named = async (kind, ids = []) => {
    const names = await namesOf(app, kind, ids);
    return ids.map((id) => ({ kind, id, name: names.get(id) }));
  };
  const groups = await Promise.all([named("department", to.departments), named("tag", to.tags)]);
  return [...groups.flat(), to.rota && { kind: "rota", id: to.rota }, to.everyone && { kind: "everyone" }].filter(Boolean);
}

const lines = (parts) => parts.filter(Boolean).map((part) => h("span.line", part));

export function factsPanel({ card, audience, names }) {
  const named = card.to?.users?.length;
  const facts = [
    [say("原因", "Reason"), card.reason, reasonText],
    [say("驳回原因", "Rejected for"), card.rejection_reason],
    [say("处理结果", "Result"), card.result, ({ text, fields = [], link }) =>
      lines([text && verbatim(text), ...fields.map(({ name, value }) => verbatim(`${name}: ${value}`)), link && outsideLink(link, verbatim(link))])],
    [say("卡片 ID", "Card id"), card.id, (id) => h("code.whole", id)],
    [say("业务单号", "Ref"), card.ref, (ref) => h("a", { href: cardsAddress({ ref }) }, verbatim(ref))],
    [say("应用", "App"), card.app],
    [say("机器人", "Bot"), card.bot],
    [say("群聊", "Chat"), card.chat],
    [say("接收人", "To"), audience.length > 0 || named, () => lines([...audience.map(pickName), named && say(`指定 ${number(named)} 人`, `${number(named)} by name`)])],
    [say("优先级", "Priority"), card.priority, (priority) => term("priority", priority)],
    [say("发送", "Delivery"), card.delivery.state, (state) => termBadge("delivery", state)],
    [say("发起人", "Requester"), card.requester, (user) => personName(user, names)],
    [say("加签人", "Cosigners"), card.cosigners, (users) => lines(users.map((user) => personName(user, names)))],
    [say("工单池", "Pool"), card.pool, (pool) => [h("a", { href: cardsAddress({ pool }) }, verbatim(pool)),
      card.max_held && h("span.muted", say(`，每人最多 ${card.max_held} 张`, `, at most ${card.max_held} each`))]],
    [say("值班表", "Rota"), card.cover, ({ rota }) => h("a", { href: rotaAddress(rota) }, verbatim(rota))],
    [say("调用方", "Sent by"), card.client],
    [say("业务系统", "Backend"), card.backend],
    [say("告警级别", "Severity"), card.alert?.severity],
    [say("静默人", "Silenced by"), card.alert?.silenced_by, (user) => personName(user, names)],
    [say("原任务 ID", "Task id"), card.task_id],
    [say("顺序键", "Order key"), card.order_key],
    [say("链接", "Link"), card.link, (link) => outsideLink(link, verbatim(link))],
    [say("创建时间", "Created"), card.created_at, moment],
    [say("决出时间", "Decided"), card.decided_at, moment],
    [say("截止时间", "Deadline"), card.expires_at, moment],
    [say("自动退回", "Held until"), card.held_until, moment],
    [say("结束时间", "Ended"), card.ended_at, moment],
    [say("附加数据", "Metadata"), card.metadata, (metadata) => h("pre", JSON.stringify(metadata, null, 2))],
  ];
  return panel("facts", say("基本信息", "Details"), null,
    h("dl", facts.filter(([, value]) => value).map(([label, value, show = verbatim]) => h("div", h("dt", label), h("dd", show(value))))));
}
