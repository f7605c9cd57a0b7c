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
  steps: [
    say("多步审批", "Steps"),
    say("张三发起，先由他的主管王五审批，再到李四。张三的卡片能看进度、催办和撤回；结果还会抄送。",
      "zhangsan asks, and can remind or withdraw. His manager wangwu decides first, then lisi. The end is copied to cc."),
  ],
  handover: [
    say("转交加签", "Handover"),
    say("在张三的手机上点卡片标题，打开个人页面。写备注，或者查找“李四”，转交或加签。",
      "Tap the title on zhangsan's phone to open its page. Add a comment, or find \"lisi\" to hand over or cosign."),
  ],
  edit: [
    say("修改卡片", "Edit"),
    say("一位同事报名后，业务系统改了标题和正文。没有新消息，每个人的卡片都已更新。",
      "A colleague joined, and then the title and text were edited. No new message: every copy was redrawn."),
  ],
  desk: [
    say("工单池", "Desk"),
    say("两张工单，每人只能接一张：在同一部手机上都点一下。1 分钟内不完成也不续期，就自动退回。",
      "Two tickets, and a person may hold one: try both on a phone. Unless renewed, a hold ends after a minute."),
  ],
  priority: [
    say("优先级", "Priority"),
    say("先给王五发了 22 条日报，再发急单。每人每分钟限 30 条，日报不会用满，所以急单立刻送达，其余日报排队。",
      "22 reports, then an urgent card, for wangwu. Reports leave some of his 30 a minute free, so it did not wait."),
  ],
  cover: [
    say("求替班", "Cover"),
    say("正在值班的人请另外两人替班，谁先点就换成谁。点手机底部的“我的卡片”可以看班次。",
      "Whoever is on call asks the other two, and the first to press takes the shift. My cards lists each one's shifts."),
  ],
  department: [
    say("部门投票", "Team poll"),
    say("发给运维部。dibs 从通讯录知道部门里是这三个人，都投完就自动结束。",
      "It went to a department. The directory says that is these three, so it ends once all have voted."),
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
    say("来自 Alertmanager 的告警。点“我来处理”认领，或者静默它，再发一条“告警恢复”。",
      "An alert as Alertmanager posts it. Take it or mute it on a phone, then press Resolve here."),
  ],
  resolved: [
    say("告警恢复", "Resolve"),
    say("恢复不会另发消息，而是更新原来那张告警卡片。", "No new message: the alert's own card is redrawn."),
  ],
  group: [
    say("群里抢单", "Group"),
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
    "从“抢单”开始。卡片会发到下面三部手机上，你可以替任何人点按钮，或点标题打开个人页面。",
    "Start with Claim. It arrives on the three phones below, where you can press as anyone, or tap a title to open its page.",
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
