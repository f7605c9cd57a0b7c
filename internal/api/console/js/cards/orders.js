// What can be done to a card in its present state, and what each order really does.

import { orderButton } from "../confirm.js";
import { say } from "../preferences.js";
import { hasFormat } from "../session.js";
import { verbatim } from "../widgets.js";
import { assign, cosign, edit, handOver, sendToMore } from "./changes.js";
import { titleOf } from "./summary.js";

export function orderButtons(data, onDone) {
  const { card } = data;
  // What a dialog says holds only for the state that it was opened in.
  const guard = hasFormat(2) && { if_state: card.state };
  return possible(data).map((make) => orderButton(() => {
    const order = make(data);
    return { ...order, subject: verbatim(titleOf(card)), path: ["cards", card.id, order.verb].filter(Boolean).join("/"), body: () => ({ ...order.body?.(), ...guard }) };
  }, onDone));
}

function possible({ card, people, awaited }) {
  const [open, processing, held] = ["open", "processing", "held"].map((state) => card.state === state);
  // A card that failed with no outcome reached nobody, and nothing can revive it.
  const failedInBackend = card.state === "failed" && Boolean(card.outcome);
  const ours = !card.task_id && !card.summary;
  const changeable = ours && hasFormat(2);
  return [
    (open ? ours && (people.counts.pending > 0 || card.chat) : held && changeable) && remind,
    open && ours && card.app && !card.need_all && sendToMore,
    changeable && card.rule === "claim" && (open || held) && assign,
    changeable && card.rule === "approve" && open && card.app && awaited.length > 0 && handOver,
    changeable && card.rule === "approve" && open && cosign,
    changeable && (open || processing || held) && edit,
    open && (card.rule === "poll" || (card.rule === "claim" && card.winners.length > 0)) && close,
    failedInBackend && retry,
    (held || (card.hold && failedInBackend && hasFormat(2))) && release,
    (processing || held || failedInBackend) && complete,
    (open || processing || held || failedInBackend) && cancel,
  ].filter(Boolean);
}

const holderOf = (card) => verbatim((card.winner_names ?? card.winners)[0]);

const backendIsTold = (card) => card.backend && say("业务系统会收到通知（如果它订阅了这类事件）。", " The backend is told, if it listens for that.");

function remind({ card }) {
  let consequence = say("把卡片再发一次给还没有响应的人。", "The card is sent again to those who have not answered.");
  if (card.chat) consequence = say("把卡片再发一次到群聊里。", "The card is posted to its chat again.");
  else if (card.state === "held") consequence = say(["把卡片再发一次给接单人 ", holderOf(card), "。"], ["The card is sent again to its holder, ", holderOf(card), "."]);
  return { verb: "send", label: say("催办", "Remind"), consequence };
}

function close({ card }) {
  return {
    verb: "close",
    label: say("提前结束", "Close now"),
    consequence: [say("以目前的响应为最终结果，之后的点击不再计入。", "The answers so far become the result. Later presses do not count."), backendIsTold(card)],
  };
}

function retry() {
  return { verb: "retry", label: say("重新调用", "Call again"), consequence: say("把结果再次通知业务系统。", "The backend is told of the decision again.") };
}

function release({ card }) {
  return {
    verb: "release",
    label: say("退回", "Release"),
    consequence: [
      say(["从 ", holderOf(card), " 手里收回，所有接收人可以重新抢单。"], ["The card is taken from ", holderOf(card), ", and anyone asked can claim it again."]),
      backendIsTold(card),
    ],
  };
}

function complete({ card }) {
  const order = { verb: "complete", label: say("标记完成", "Complete") };
  if (card.state === "held") {
    return { ...order, consequence: [
      say(["卡片结束，等同于 ", holderOf(card), " 点了“完成”。"], ["The card ends, as if ", holderOf(card), " had pressed Done."]),
      card.alert && say("卡片上的告警即使还在触发，也视为已处理。", " Its alerts count as handled, even if they still fire."),
      backendIsTold(card),
    ] };
  }
  const call = card.state === "processing"
    ? say("已在排队的调用仍会发给业务系统。", " A call that is queued still goes to the backend.")
    : say("不会再调用业务系统，请确认那边已经处理过。", " The backend is not called again, so make sure that its work is done.");
  if (!card.hold) return { ...order, consequence: [say("不再等待业务系统，卡片直接完成。", "The card ends as completed, without waiting for its backend."), call] };
  return { ...order, label: say("跳过业务系统", "Skip the backend"), consequence: [
    say(["不再等待业务系统。卡片不会结束，仍由 ", holderOf(card), " 处理，直到点了“完成”或“退回”。"],
      ["The card stops waiting for its backend, but does not end: ", holderOf(card), " holds it until they press Done or Release."]),
    call,
  ] };
}

function cancel({ card }) {
  return {
    verb: "cancel",
    danger: true,
    label: say("取消卡片", "Cancel card"),
    consequence: [
      say("卡片结束，之后的点击不再计入。此操作无法撤销。", "The card ends, and later presses do not count. This cannot be undone."),
      card.outcome && card.backend
        ? say("业务系统可能已经按结果处理过，取消不会撤销那边的操作。", " The backend may have acted on the decision, and cancelling does not take that back.")
        : backendIsTold(card),
      card.alert && say("它的告警即使还在触发，也不会再发新卡片。", " Its alerts get no new card, even if they still fire."),
    ],
  };
}
