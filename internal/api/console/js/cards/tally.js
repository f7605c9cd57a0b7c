// A poll's answers, as bars.

import { h } from "../dom.js";
import { counted, number } from "../format.js";
import { say } from "../preferences.js";
import { panel, verbatim } from "../widgets.js";

export function tallyPanel(card) {
  return panel("tally", say("统计", "Tally"), say(`${number(card.answers)} 人参与`, counted(card.answers, "answer")),
    card.tally.map((question) => h("div.question", question.title && h("h3", verbatim(question.title)), bars(question.options, card.answers))));
}

// Shares are of the people who answered, so with several choices each they pass 100%.
function bars(options, answers) {
  const most = Math.max(1, ...options.map((option) => option.count));
  return options.map(({ text, count }) => h(`div.bar${count === most ? ".most" : ""}`,
    verbatim(text),
    h("progress", { value: count, max: Math.max(answers, 1), "aria-hidden": "true" }),
    h("strong", number(count)),
    h("span.muted", `${Math.round((100 * count) / Math.max(answers, 1))}%`),
  ));
}

// chosen is the text of what somebody selected.
export function chosen(card, selections = []) {
  return selections.flatMap(({ question, options }) => {
    const offered = card.tally.find((tally) => tally.question === question)?.options;
    return options.map((id) => offered?.find((option) => option.id === id)?.text ?? id);
  });
}
