// Asks before giving an order, and reports how it went.

import { change } from "./api.js";
import { h, patch, submitted } from "./dom.js";
import { Form, asText } from "./form.js";
import { say } from "./preferences.js";
import { operator, setOperator } from "./session.js";
import { button, failure, toast } from "./widgets.js";

// An order has:
//   label, consequence   what it is called, and what it will do
//   subject              what it is done to
//   method, path         the request, which is a POST unless it says
//   body                 the request's, or a function that gives it
//   fields(form)         optionally, more to fill in
//   caution()            optionally, promises a notice that must be seen first, or nothing
//   unsigned             whether its route takes no reason and no operator's name
//   danger               whether it cannot be undone
//
// A function that makes the order will do too, and gives each dialog fresh fields.
// onDone gets the answer, or nothing after a failure.
export function orderButton(order, onDone) {
  const make = typeof order === "function" ? order : () => order;
  const { label, danger } = make();
  return button(label, () => ask(make(), onDone), danger ? "danger" : "");
}

export const closeDialog = () => document.querySelector("dialog")?.close();

export function ask(order, onDone) {
  const dialog = h("dialog", { "aria-labelledby": "question", onclose: () => dialog.remove() });
  const state = { reason: "", actor: operator(), busy: false, caution: null, failed: null };
  const draw = () => patch(dialog, question(order, form, state, send, () => dialog.close()));
  const form = new Form(draw);
  // One key for each request, so that confirming again after a lost answer does nothing twice.
  const keys = new Map();

  // Things may have changed while the dialog was open, so it looks again before sending.
  async function hasNewCaution() {
    const caution = await order.caution?.();
    const news = caution && caution.textContent !== state.caution?.textContent;
    state.caution = caution;
    return news;
  }

  async function send() {
    if (state.busy) return;
    Object.assign(state, { busy: true, failed: null });
    draw();
    try {
      if (!(await hasNewCaution()) && dialog.open) await give();
    } catch (error) {
      form.error = state.failed = error;
      onDone();
    }
    state.busy = false;
    draw();
    dialog.querySelector("[role=alert]")?.scrollIntoView({ block: "nearest" });
  }

  async function give() {
    let body = typeof order.body === "function" ? await order.body() : order.body;
    if (!order.unsigned) {
      setOperator(state.actor);
      body = { ...body, actor: asText(state.actor), reason: asText(state.reason) };
    }
    const text = JSON.stringify(body);
    if (!keys.has(text)) keys.set(text, crypto.getRandomValues(new Uint32Array(4)).join("-"));
    const answer = await change(order.method ?? "POST", order.path, body, keys.get(text));
    dialog.close();
    toast(answer.more
      ? say("任务太多，只处理了一部分，请再操作一次。", "There were too many jobs for one go. Do it again for the rest.")
      : say(`操作成功：${order.label}`, `Done: ${order.label}`));
    onDone(answer);
  }

  draw();
  document.body.append(dialog);
  dialog.showModal();
  hasNewCaution().then(draw, () => {}); // If it fails now, it fails again at the sending, and is shown then.
}

function question(order, form, state, send, close) {
  return h("form", { onsubmit: submitted(send) },
    h("h2", { id: "question" }, order.label),
    h("p.subject", order.subject),
    h("p.consequence", order.consequence),
    state.caution && h("div.caution", state.caution.cloneNode(true)),
    order.fields?.(form),
    !order.unsigned && [
      form.text(state, "reason", say("原因（选填）", "Reason (optional)"), { maxlength: 1000 }),
      form.text(state, "actor", say("操作人", "Your name"), { maxlength: 64, autocomplete: "name" }),
    ],
    state.failed && failure(state.failed),
    h("div.actions",
      button(say("返回", "Back"), close),
      h(`button.button.primary${order.danger ? ".danger" : ""}`, { type: "submit", "aria-busy": state.busy && "true" },
        state.caution ? say("仍然继续", "Go on anyway") : say("确定", "Confirm")),
    ),
  );
}
