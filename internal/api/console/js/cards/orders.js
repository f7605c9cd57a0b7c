// What can be done to a card in its present state.

import { orderButton } from "../confirm.js";
import { say } from "../preferences.js";
import { verbatim } from "../widgets.js";
import { titleOf } from "./summary.js";

export function orderButtons(card, onDone) {
  return orders(card)
    .filter((order) => order.possible)
    .map((order) => orderButton({ ...order, subject: verbatim(titleOf(card)), path: `cards/${card.id}/${order.verb}` }, onDone));
}

function orders(card) {
  const [open, processing, held] = ["open", "processing", "held"].map((state) => card.state === state);
  // A card that failed with no outcome reached nobody, and nothing can revive it.
  const failedInBackend = card.state === "failed" && Boolean(card.outcome);
  return [
    {
      verb: "send",
      possible: open && !card.task_id && !card.summary && (card.named > card.answers || Boolean(card.chat)),
      label: say("催办", "Remind"),
      consequence: say("把卡片再发一次给还没有响应的人。", "The card is sent again to those who have not answered."),
    },
    {
      verb: "close",
      possible: open && (card.rule === "poll" || (card.rule === "claim" && card.winners.length > 0)),
      label: say("提前结束", "Close now"),
      consequence: say("以目前的响应为最终结果，之后的点击不再计入。", "The answers so far become the result. Later presses do not count."),
    },
    {
      verb: "retry",
      possible: failedInBackend,
      label: say("重新调用", "Call again"),
      consequence: say("把结果再次通知业务系统。", "The backend is told of the decision again."),
    },
    {
      verb: "release",
      possible: held,
      label: say("收回重派", "Release"),
      consequence: say("从接单人手里收回，所有人可以重新抢单。", "The card is taken from its holder, and anyone asked can claim it again."),
    },
    {
      verb: "complete",
      possible: processing || held || failedInBackend,
      label: say("标记完成", "Complete"),
      consequence: say("不再等待接单人或业务系统，卡片直接完成。", "The card ends as completed, without waiting for its holder or its backend."),
    },
    {
      verb: "cancel",
      possible: open || processing || held || failedInBackend,
      danger: true,
      label: say("取消卡片", "Cancel card"),
      consequence: say("所有人的卡片都会显示为已取消。此操作无法撤销。", "Every copy will show that it is cancelled. This cannot be undone."),
    },
  ];
}
