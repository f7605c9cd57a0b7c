// The page on which a card is written, previewed and sent.

import { change, get } from "../api.js";
import { phone } from "../cards/face.js";
import { lastList } from "../cards/list.js";
import { channelChoices } from "../cards/summary.js";
import { ask } from "../confirm.js";
import { h, submitted } from "../dom.js";
import { Form } from "../form.js";
import { counted, joined, number } from "../format.js";
import { say } from "../preferences.js";
import { Preview } from "../preview.js";
import { cardAddress } from "../route.js";
import { backLink, button, empty, failure, notice, verbatim } from "../widgets.js";
import { hasPeople, newDraft, requestOf, toPreview } from "./draft.js";
import { draftFields } from "./fields.js";

const STRANGERS_SHOWN = 20;

// draft outlives the page, so that a look at another card loses nothing.
let draft = null;

export function forgetDraft() {
  draft = null;
}

export function composePage(live) {
  const preview = new Preview(async (request) => ({ ...await change("POST", "cards/preview", request), request }), live.draw);
  const form = new Form(() => {
    follow();
    live.draw();
  });
  const follow = () => preview.follow(draft.channel ? toPreview(requestOf(draft)) : null);
  const startAgain = () => {
    draft = newDraft();
    form.changed();
  };
  draft ??= newDraft();
  follow();

  async function send() {
    const request = requestOf(draft);
    if (!(await preview.check(request))) {
      document.querySelector(".invalid :is(input, textarea, select)")?.focus();
      return;
    }
    const order = { label: say("发送卡片", "Send the card"), subject: verbatim(request.title), consequence: reach(request, preview.answer) };
    ask({ ...order, path: "cards", body: request, unsigned: true }, (card) => {
      if (!card) return;
      draft = newDraft();
      location.hash = cardAddress(card.id);
    });
  }

  return {
    title: () => say("发卡片", "New card"),
    concerns: () => false,
    pollMs: Infinity,
    load: () => get("rotas"),

    view({ items: rotas }) {
      if (channelChoices().length === 0) return h("div.panel", empty(say("这个令牌没有可用的应用或机器人", "This token may use no app and no bot")));
      form.error = preview.error;
      return [
        backLink(lastList, say("卡片列表", "Cards")),
        h("div.heading", h("h1", say("发卡片", "New card"))),
        h("form.compose", { onsubmit: submitted(send) },
          h("div.column", draftFields(form, draft, rotas)),
          h("div.column.preview",
            previewOf(preview),
            h("div.actions", button(say("清空", "Start again"), startAgain), h("button.button.primary", { "data-key": "send" }, say("发送", "Send"))))),
      ];
    },
  };
}

function previewOf({ answer, error }) {
  const request = requestOf(draft);
  const strangers = answer?.strangers ?? [];
  // Until the answer for the latest people has come, the count is that of others.
  const isCounted = answer && hasPeople(request) && JSON.stringify([request.to, request.steps]) === JSON.stringify([answer.request.to, answer.request.steps]);
  const caption = answer
    ? say("预览（示意）。过长的文字会像这样被截断。", "A preview (a sketch). Long text is cut as it is here.")
    : say("填好内容，这里就会显示预览。", "A preview appears once the card has its content.");
  return [
    phone(draft.channel.split(":")[1], answer?.face, caption),
    error ? failure(error) : isCounted && notice("plain", reach(request, answer)),
    !error && strangers.length > 0 && notice("warn", say("这些账号不在通讯录里，或已停用", "These ids are not in the directory, or are inactive"),
      [verbatim(joined(strangers.slice(0, STRANGERS_SHOWN))), strangers.length > STRANGERS_SHOWN && " …"]),
  ];
}

function reach({ bot, steps }, { people, unlisted }) {
  if (bot) return say("会发到群聊里。", "It goes to the chat.");
  const count = say(`${number(people)} 人`, counted(people, "person", "people"));
  if (steps) return say(`第一步会发给 ${count}。`, `Its first step goes to ${count}.`);
  if (!unlisted) return say(`会发给 ${count}。`, `It goes to ${count}.`);
  return people > 0
    ? say(`会发给 ${count}，以及人数未知的部门或标签。`, `It goes to ${count}, and to a group of unknown size.`)
    : say("会发给人数未知的部门或标签。", "It goes to a group of unknown size.");
}
