// The columns with which cards, their people and their events are saved as CSV.

import { csvButton, everyItem } from "../csv.js";
import { joined, moment } from "../format.js";
import { say } from "../preferences.js";
import { term } from "../terms.js";
import { kindOf } from "./summary.js";

const when = (time) => time && moment(time);

export function cardsCSV(filters) {
  return csvButton("cards", [
    [say("卡片 ID", "Card id"), (card) => card.id],
    [say("业务单号", "Ref"), (card) => card.ref],
    [say("标题", "Title"), (card) => card.title],
    [say("类型", "Kind"), kindOf],
    [say("状态", "State"), (card) => (card.stuck ? say("卡住", "Stuck") : term("state", card.state))],
    [say("结果", "Outcome"), (card) => term("outcome", card.outcome)],
    [say("胜出者", "Winners"), (card) => joined(card.winner_names ?? card.winners)],
    [say("胜出者账号", "Winners' ids"), (card) => joined(card.winners)],
    [say("有效响应", "Answers"), (card) => card.answers],
    [say("发起人", "Requester"), (card) => card.requester],
    [say("原因", "Reason"), (card) => card.reason ?? card.rejection_reason],
    [say("渠道", "Channel"), (card) => card.app ?? card.bot],
    [say("调用方", "Client"), (card) => card.client],
    [say("工单池", "Pool"), (card) => card.pool],
    [say("发送", "Delivery"), (card) => term("delivery", card.delivery.state)],
    [say("创建时间", "Created"), (card) => when(card.created_at)],
    [say("决出时间", "Decided"), (card) => when(card.decided_at)],
    [say("结束时间", "Ended"), (card) => when(card.ended_at)],
    [say("正文", "Text"), (card) => card.text],
    [say("信息行", "Rows"), (card) => card.fields.map(({ name, value }) => `${name}: ${value}`).join("; ")],
  ], () => everyItem("cards", filters));
}

export function peopleCSV(card, filters) {
  const answerTo = ({ question, options }) => (person) => {
    const ids = person.selections.find((selection) => selection.question === question)?.options ?? [];
    return joined(options.filter(({ id }) => ids.includes(id)).map(({ text }) => text));
  };
  return csvButton("people", [
    [say("账号", "User id"), (person) => person.user],
    [say("姓名", "Name"), (person) => person.name],
    [say("部门", "Departments"), (person) => joined(person.departments ?? [])],
    [say("响应情况", "Standing"), (person) => term("standing", person.status)],
    [say("响应", "Answer"), (person) => term("answer", person.answer)],
    [say("响应时间", "Answered"), (person) => when(person.answered_at)],
    ...(card.tally.length > 0
      ? card.tally.map((question) => [question.title ?? say("选择", "Choice"), answerTo(question)])
      : [[say("选择", "Choice"), (person) => joined(person.chosen ?? [])]]),
  ], () => everyItem(`cards/${card.id}/people`, { ...filters, names: true }));
}

export function eventsCSV(card) {
  return csvButton("events", [
    [say("时间", "Time"), (event) => when(event.timestamp)],
    [say("事件", "Event"), (event) => term("event", event.type)],
    [say("操作人", "Actor"), (event) => event.actor],
    [say("姓名", "Name"), (event) => event.actor_name],
    [say("判定", "Verdict"), (event) => term("verdict", event.verdict)],
    [say("选择", "Choice"), (event) => joined(event.chosen ?? [])],
    [say("交给", "Given to"), (event) => event.user],
    [say("原负责人", "Taken from"), (event) => event.from],
    [say("调用方", "Client"), (event) => event.client],
    [say("原因", "Reason"), (event) => event.reason],
  ], () => everyItem(`cards/${card.id}/events`));
}
