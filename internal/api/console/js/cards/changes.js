// The orders that need something filled in: more people, a hand-over, a cosigner, an edit.

import { appOf } from "../directory.js";
import { asDuration, noDuration } from "../form.js";
import { Picker, otherPicks } from "../picker.js";
import { say } from "../preferences.js";
import { choicesOf } from "../terms.js";
import { rowsField } from "./rows.js";

const onePerson = (card, picker, label) => (form) => picker.view(form, "user", label, { app: appOf(card), single: true, required: true });

export function sendToMore({ card, rotas }) {
  const to = new Picker();
  return {
    verb: "send",
    label: say("发给更多人", "Send to more"),
    consequence: card.step
      ? say("这些人会收到卡片，并加入当前的审批步骤。", "They get the card, and join its present step.")
      : say("这些人会收到卡片，和原来的接收人一样可以响应。", "They get the card, and can answer it like its first people."),
    fields: (form) => to.view(form, "to", say("接收人", "To"), { app: card.app, groups: true, extras: otherPicks(rotas), required: true }),
    body: () => ({ to: to.audience }),
  };
}

export function assign({ card }) {
  const to = new Picker();
  const held = card.state === "held";
  let consequence = say("对方会直接成为胜出者，和自己抢到一样，并收到消息。", "They win the card as if they had pressed it, and are told.");
  if (held) consequence = say("卡片改由对方处理，对方会收到消息。原接单人不能再完成或退回。", "They become its holder, and are told. The present holder can no longer finish or release it.");
  return {
    verb: "assign",
    label: held ? say("转交", "Hand over") : say("指派", "Assign"),
    consequence,
    fields: onePerson(card, to, say("交给", "To")),
    body: () => ({ user: to.users[0], from: held ? card.winners[0] : undefined }),
  };
}

export function handOver({ card, awaited }) {
  const [to, draft] = [new Picker(), { from: awaited[0].user }];
  const label = ({ user, name, status }) => `${name ? `${name} (${user})` : user}${status === "unreachable" ? say("，未送达", ", unreachable") : ""}`;
  return {
    verb: "assign",
    label: say("转交", "Hand over"),
    consequence: say("对方会收到卡片，代替原审批人审批。原审批人的点击不再计入。", "They get the card, and take that approver's place. The approver's own presses no longer count."),
    fields: (form) => [
      form.select(draft, "from", say("原审批人", "From"), awaited.map((person) => [person.user, label(person)]), { translate: "no" }),
      onePerson(card, to, say("转交给", "To"))(form),
    ],
    body: () => ({ user: to.users[0], from: draft.from }),
  };
}

export function cosign({ card }) {
  const to = new Picker();
  return {
    verb: "cosign",
    label: say("加签", "Add a cosigner"),
    consequence: card.step
      ? say("除原有的审批人外，当前步骤还必须得到对方的同意。加签后无法撤销。", "The present step needs their approval too, besides those that it needs now. This cannot be undone.")
      : say("除原有的审批人外，还必须得到对方的同意。加签后无法撤销。", "The card needs their approval too, besides those that it needs now. This cannot be undone."),
    fields: onePerson(card, to, say("加签人", "Cosigner")),
    body: () => ({ user: to.users[0] }),
  };
}

export function edit({ card }) {
  const was = { title: card.title, text: card.text ?? "", link: card.link ?? "", fields: card.fields, priority: card.priority };
  const [draft, expiry] = [structuredClone(was), noDuration("h")];
  // A card that came as WeCom's own JSON is drawn from that, and so has no text of ours to change.
  const fixed = card.rule === "approve" || (card.rule === "poll" && card.answers > 0) || card.template;
  return {
    verb: "",
    method: "PATCH",
    label: say("修改", "Edit"),
    consequence: fixed
      ? say("大家依据看到的内容做决定，所以这张卡片只能改优先级和截止时间。", "People decide on what they saw, so only this card's priority and deadline can change.")
      : say("大家的卡片会随之更新；暂时更新不了的，点击后会更新。", "Everyone's copy is redrawn, at once or else when it is next pressed."),
    fields: (form) => [
      !fixed && [
        form.text(draft, "title", say("标题", "Title"), { required: true }),
        form.paragraph(draft, "text", say("正文", "Text")),
        rowsField(form, draft.fields),
        form.text(draft, "link", say("链接", "Link"), { type: "url" }),
      ],
      form.select(draft, "priority", say("优先级", "Priority"), choicesOf("priority")),
      (card.state === "open" || card.hold) && form.duration(expiry, "expires_in", say("从现在起多久后截止（留空则不变）", "New deadline, from now (empty keeps it)")),
    ],
    // Only what was changed is sent, so that somebody else's edit of the rest stands.
    body: () => ({
      ...Object.fromEntries(Object.entries(draft).filter(([key, value]) => JSON.stringify(value) !== JSON.stringify(was[key]))),
      expires_in: asDuration(expiry),
    }),
  };
}
