// A poll's answers, as bars.

import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { say } from "../preferences.js";
import { panel, verbatim } from "../widgets.js";

export function tallyPanel(card, choices, choose) {
  return panel("tally", say("统计", "Tally"), say(`${number(card.answers)} 人参与`, counted(card.answers, "answer")),
    card.tally.map((question) => h("div.question", question.title && h("h3", verbatim(question.title)), bars(question, card.answers, choices, choose))));
}

// Shares are of the people who answered, so with several choices each they pass 100%.
function bars({ question, options }, answers, choices, choose) {
  const most = Math.max(1, ...options.map((option) => option.count));
  return options.map(({ id, text, count }) => {
    const chosen = choices.option?.question === question && choices.option.id === id;
    return h(`div.bar${count === most ? ".most" : ""}`,
      h("button", {
        type: "button", title: say("查看选了这一项的人", "Show who chose this"), "aria-pressed": String(chosen),
        onclick: () => choose({ standing: "", option: chosen ? null : { question, id, text } }),
      }, verbatim(text)),
      h("progress", { value: count, max: Math.max(answers, 1), "aria-hidden": "true" }),
      h("strong", number(count)),
      h("span.muted", `${Math.round((100 * count) / Math.max(answers, 1))}%`),
    );
  });
}
