// A card's particulars.

import { h } from "../dom.js";
import { moment } from "../format.js";
import { say } from "../preferences.js";
import { cardsAddress } from "../route.js";
import { outsideLink, panel, termBadge, verbatim } from "../widgets.js";
import { personName } from "./people.js";

export function factsPanel(card, names) {
  const facts = [
    [say("卡片 ID", "Card id"), card.id, (id) => h("code.whole", id)],
    [say("业务单号", "Ref"), card.ref, (ref) => h("a", { href: cardsAddress({ ref }) }, verbatim(ref))],
    [say("应用", "App"), card.app],
    [say("机器人", "Bot"), card.bot],
    [say("群聊", "Chat"), card.chat],
    [say("发送", "Delivery"), card.delivery.state, (state) => termBadge("delivery", state)],
    [say("发起人", "Requester"), card.requester, (user) => personName(user, names)],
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
    [say("附加数据", "Metadata"), card.metadata, (metadata) => h("pre", JSON.stringify(metadata, null, 2))],
  ];
  return panel("facts", say("基本信息", "Details"), null,
    h("dl", facts.filter(([, value]) => value).map(([label, value, show = verbatim]) => h("div", h("dt", label), h("dd", show(value))))));
}
