// Asks before giving an order, and reports how it went.

import { explain, post } from "./api.js";
import { h, patch, submitted } from "./dom.js";
import { say } from "./preferences.js";
import { button, notice } from "./widgets.js";

const TOAST_MS = 4000;

let toastTimer = 0;

// orderButton opens a dialog for an order, which has:
//   label, consequence   what it is called, and what it will do
//   subject              what it is done to
//   path, body           the request; the reason is added to the body
//   danger               whether it cannot be undone
export function orderButton(order, onDone) {
  return button(order.label, () => ask(order, onDone), order.danger ? "danger" : "");
}

function ask(order, onDone) {
  const dialog = h("dialog", { "aria-labelledby": "question", onclose: () => dialog.remove() });
  const draw = (state) => patch(dialog, form(order, state, send, () => dialog.close()));
  // One key for each request, so that confirming again after a lost answer does nothing twice.
  const keys = new Map();
  let busy = false;

  async function send({ reason }) {
    if (busy) return;
    busy = true;
    draw({ busy });
    if (!keys.has(reason)) keys.set(reason, crypto.getRandomValues(new Uint32Array(4)).join("-"));
    try {
      const answer = await post(order.path, { ...order.body, reason }, keys.get(reason));
      dialog.close();
      toast(answer.more
        ? say("任务太多，只处理了一部分，请再操作一次。", "There were too many jobs for one go. Do it again for the rest.")
        : say(`操作成功：${order.label}`, `Done: ${order.label}`));
    } catch (error) {
      draw({ error });
    }
    busy = false;
    onDone();
  }

  draw({});
  document.body.append(dialog);
  dialog.showModal();
}

function form(order, { busy, error }, send, close) {
  return h("form", { onsubmit: submitted(send) },
    h("h2", { id: "question" }, order.label),
    h("p.subject", order.subject),
    h("p", order.consequence),
    h("label.field", say("原因（选填）", "Reason (optional)"), h("input", { name: "reason", maxlength: 200, autocomplete: "off" })),
    error && notice("bad", explain(error), error.message && h("code", error.message)),
    h("div.actions",
      button(say("返回", "Back"), close),
      h(`button.button.primary${order.danger ? ".danger" : ""}`, { type: "submit", "aria-busy": busy && "true" }, say("确定", "Confirm")),
    ),
  );
}

function toast(text) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (element.textContent = ""), TOAST_MS);
}
