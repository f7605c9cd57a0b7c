// The fields with which a card is written.

import { rowsField } from "../cards/rows.js";
import { channelChoices, channelFilter } from "../cards/summary.js";
import { h } from "../dom.js";
import { otherPicks } from "../picker.js";
import { say } from "../preferences.js";
import { caller, hasFormat } from "../session.js";
import { choicesOf, term } from "../terms.js";
import { panel, segments } from "../widgets.js";
import { RULES, hasSteps, inChat, newEscalation, newQuestion, newStep } from "./draft.js";

const MAX_STEPS = 10;
const MAX_QUESTIONS = 3;
const MAX_ESCALATIONS = 10;

export function draftFields(form, draft, rotas) {
  const app = channelFilter(draft.channel).app ?? caller.apps[0];
  const extras = otherPicks(rotas, { manager: draft.kind === "approve" && draft.requester.users.length > 0 });
  const people = (picker, name, label, settings) => picker.view(form, name, label, { app, groups: true, extras, ...settings });
  return [
    panel("content", say("内容", "Content"), null,
      segments(say("类型", "Kind"), Object.keys(RULES).map((kind) => [kind, term("kind", kind)]), draft.kind, (kind) => form.set(draft, "kind", kind)),
      h("small", purposeOf(draft.kind)),
      form.text(draft, "title", say("标题", "Title"), { required: true }),
      form.paragraph(draft, "text", say("正文", "Text")),
      draft.kind === "vote" && voteFields(form, draft),
      draft.kind === "form" && formFields(form, draft),
      rowsField(form, draft.fields),
      form.text(draft, "link", say("链接", "Link"), { type: "url", placeholder: "https://" }),
    ),
    panel("audience", say("发给谁", "Who gets it"), null,
      form.select(draft, "channel", say("渠道", "Channel"), channelChoices()),
      draft.kind === "approve" && [
        people(draft.requester, "requester", say("发起人（不能审批自己的申请，会收到结果）", "Requester (cannot approve, and is told the end)"), { groups: false, extras: [], single: true }),
        !inChat(draft) && hasFormat(2) && form.check(draft, "inSteps", say("分步骤审批", "Approve in steps")),
      ],
      inChat(draft) && form.text(draft, "chat", say("群聊 ID", "Chat id"),
        { name: "to", required: true, hint: say("在群里 @ 这个机器人，它会回复群聊 ID。", "Mention the bot in a group, and it answers with the id.") }),
      hasSteps(draft) ? stepFields(form, draft, people) : !inChat(draft) && people(draft.to, "to", say("接收人", "To"), { required: true }),
      draft.kind === "claim" && claimFields(form, draft),
      draft.kind === "approve" && approvalFields(form, draft, people),
      RULES[draft.kind] === "poll" && !inChat(draft) && hasFormat(2) &&
        form.check(draft, "all", say("部门和标签里的每个人都响应后，自动结束", "End once every member of its departments and tags has answered")),
    ),
    panel("timing", say("时限与其他", "Timing, and the rest"), null, otherFields(form, draft, people)),
  ];
}

function purposeOf(kind) {
  return {
    claim: say("谁先点，就归谁。", "The first to press takes it."),
    approve: say("同意的人数够了就通过，任何一人驳回就结束。", "It passes with enough approvals, and ends at the first rejection."),
    vote: say("每人从选项里选一个或几个。", "Each person chooses among some options."),
    form: say("每人回答最多三个下拉问题。", "Each person answers up to three drop-downs."),
    receipt: say("每人点一下“收到”。", "Each person presses \"received\"."),
    notice: say("只通知，不需要响应。", "It tells people something, and asks for nothing."),
  }[kind];
}

const optionsLabel = () => say("选项（每行一个）", "Options (one a line)");

function voteFields(form, draft) {
  return [form.paragraph(draft, "options", optionsLabel(), { required: true }), form.check(draft, "multiple", say("可以多选", "Several may be chosen"))];
}

function formFields(form, draft) {
  return form.list(draft.questions, "questions", {
    add: say("添加问题", "Add a question"), most: MAX_QUESTIONS, least: 1, blank: newQuestion,
    row: (question, i) => [
      form.text(question, "title", say(`问题 ${i + 1}`, `Question ${i + 1}`), { name: `questions[${i}].title` }),
      form.paragraph(question, "options", optionsLabel(), { name: `questions[${i}].options`, required: true }),
    ],
  });
}

function claimFields(form, draft) {
  return [
    form.check(draft, "hold", say("接单后还要点“完成”，也可以退回", "The winner must later press Done, or release it")),
    h("div.grid", !draft.hold ? form.number(draft, "seats", say("名额", "Seats"), { placeholder: 1 }) : hasFormat(2) && [
      form.duration(draft.hold_for, "hold_for", say("多久未完成就自动退回", "Release it after")),
      form.text(draft, "pool", say("工单池", "Pool")),
      form.number(draft, "max_held", say("每人最多同时接几张", "Most that one person holds")),
    ]),
  ];
}

function needFields(form, owner, prefix, mayNeedAll) {
  return h("div.need",
    form.number(owner, "need", say("需要几人同意", "Approvals needed"), { name: `${prefix}need`, placeholder: 1, disabled: mayNeedAll && owner.all }),
    mayNeedAll && form.check(owner, "all", say("全部", "All"), `${prefix}all`));
}

function stepFields(form, draft, people) {
  return [
    form.list(draft.steps, "steps", {
      add: say("添加步骤", "Add a step"), most: MAX_STEPS, least: 1, blank: newStep,
      row: (step, i) => [
        form.text(step, "name", say(`第 ${i + 1} 步的名称`, `Name of step ${i + 1}`), { name: `steps[${i}].name` }),
        needFields(form, step, `steps[${i}].`, true),
        form.duration(step.expiry, `steps[${i}].expires_in`, say("这一步的时限", "This step expires in")),
        people(step.to, `steps[${i}].to`, say("审批人", "Approvers"), { required: true }),
        people(step.fallback, `steps[${i}].fallback`, say("人数不够时加上", "Fallback, if they are too few")),
      ],
    }),
    form.check(draft, "skip_repeats", say("前面同意过的人，后面的步骤不必再点", "An earlier approval counts again at a later step")),
  ];
}

function approvalFields(form, draft, people) {
  return [
    !hasSteps(draft) && h("div.grid", needFields(form, draft, "", !inChat(draft))),
    hasFormat(2) && !inChat(draft) && people(draft.cc, "cc", say("抄送（只收到结果）", "Also tell the end to")),
    hasFormat(2) && form.paragraph(draft, "reasons", say("可选的驳回原因（每行一个）", "Reasons to offer for a rejection (one a line)"), { rows: 2 }),
  ];
}

function otherFields(form, draft, people) {
  const waits = draft.kind !== "notice";
  return [
    h("div.grid",
      waits && form.duration(draft.expiry, "expires_in", say("多久后截止", "Expires in")),
      hasFormat(2) && form.select(draft, "priority", say("优先级", "Priority"), [["", say("默认", "As usual")], ...choicesOf("priority")]),
      waits && caller.backends.length > 0 &&
        form.select(draft, "backend", say("业务系统", "Backend"), [["", say("无", "None")], ...caller.backends.map((name) => [name, name])]),
      form.text(draft, "ref", say("业务单号", "Ref"))),
    waits && !hasSteps(draft) && form.list(draft.escalate, "escalate", {
      add: say("添加提醒或升级", "Add a reminder or an escalation"), most: MAX_ESCALATIONS, blank: newEscalation,
      row: ({ after, to }, i) => [
        form.duration(after, `escalate[${i}].after`, say("发出多久后仍无结果", "If still open after"), { required: true }),
        !inChat(draft) && people(to, `escalate[${i}].to`, say("再发给（留空则提醒未响应的人）", "Also ask (empty reminds those pending)")),
      ],
    }),
  ];
}
