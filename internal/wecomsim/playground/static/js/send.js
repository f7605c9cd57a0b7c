// Step 1: a button for each kind of card.

import { act } from "./api.js";
import { button, h } from "./dom.js";
import { say } from "./language.js";
import { Note, QUEUED } from "./note.js";
import { step } from "./step.js";

// Each kind's label, and what to try once it has arrived.
const KINDS = {
  claim: [
    say("抢单", "Claim"),
    say("在任意一部手机上点“抢单”。只有第一个人能抢到，其他人的卡片随即显示是谁。",
      "Press Claim on any phone. Only the first press wins, and the other copies then say who."),
  ],
  hold: [
    say("接单办理", "Hold"),
    say("接单人可以“完成”或“退回”，别人点了不算。退回后大家重新抢。",
      "The winner presses Done or Release, and nobody else can. A release opens the card again."),
  ],
  approval: [
    say("审批", "Approval"),
    say("让两个人点“同意”。ERP 下单要 8 秒，点击却立刻有答复，订单号随后写回卡片。",
      "Approve on two phones. The ERP takes 8 s, yet presses are answered at once; its order number follows."),
  ],
  vote: [
    say("投票", "Vote"),
    say("三个人都投完后，每张卡片都会显示票数。", "Once all three have voted, every copy shows the tally."),
  ],
  form: [
    say("表单", "Form"),
    say("三个人各自选好并提交，卡片随后显示汇总。", "Choose and submit on all three phones, and the card sums it up."),
  ],
  received: [
    say("回执", "Receipt"),
    say("dibs 记下谁点了“收到”。还有谁没点，可以在控制台里看到。", "dibs records who has confirmed. The console shows who has not."),
  ],
  notice: [
    say("通知", "Notice"),
    say("通知不需要答复。这一张是直接用企业微信的卡片 JSON 写的。", "A notice needs no answer. This one is written in WeCom's own card JSON."),
  ],
  news: [
    say("图文", "News"),
    say("带图片的通知。模拟器不加载图片，也不打开链接。", "A notice with a picture. The simulator loads no pictures and opens no links."),
  ],
  alert: [
    say("告警", "Alert"),
    say("来自 Alertmanager 的告警。点“我来处理”认领，再发一条“告警恢复”。",
      "An alert as Alertmanager posts it. Take it on a phone, then press Resolve here."),
  ],
  resolved: [
    say("告警恢复", "Resolve"),
    say("恢复不会另发消息，而是更新原来那张告警卡片。", "No new message: the alert's own card is redrawn."),
  ],
  group: [
    say("群里抢单", "Claim in the group"),
    say("全群共用一张卡片。抢单后切换身份看看：每个人看到的都是同一个结果。",
      "The whole group shares one card. Claim it, then look as someone else: all see the same winner."),
  ],
};

const SETTLING = say(
  "卡片最多 10 秒后更新：企业微信只允许再改它一次，dibs 要先等上一次点击的答复送达。",
  "The card changes within 10 s: WeCom allows one more redraw, so dibs lets the last press's answer land first.",
);

// sendStep calls onArrival with whether the card went to the group.
export function sendStep(kinds, onArrival) {
  const note = new Note(say(
    "从“抢单”开始。卡片会发到下面三部手机上，你可以替其中任何一个人点按钮。",
    "Start with Claim. It arrives on the three phones below, and you can press as anyone.",
  ));

  async function send(kind) {
    const { arrived, settling } = await act("send", { kind });
    if (!arrived) return note.show(QUEUED, "warn");
    const [, hint] = KINDS[kind];
    note.rest(hint, "plain");
    if (settling) note.show(SETTLING, "warn");
    onArrival(kind === "group");
  }

  const buttons = kinds.map((kind, i) => {
    const [label] = KINDS[kind];
    const element = button(i === 0 ? "button.chip.primary" : "button.chip", label, () => note.attempt(() => send(kind)));
    element.dataset.kind = kind;
    return element;
  });
  return step("send", say("发一张卡片，在手机上点", "Send a card, and press it"), h("div.chips", buttons), note.element);
}
