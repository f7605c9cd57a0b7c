// The search and filters above the list of cards. They are kept in the address.

import { h, submitted } from "../dom.js";
import { say } from "../preferences.js";
import { cardAddress, cardsAddress } from "../route.js";
import { TERMS, term } from "../terms.js";
import { button, segments } from "../widgets.js";

// A later send's task_id, as WeCom's logs show it, is the card's id with a suffix.
const CARD_ID = /^(dibs_[0-9A-Z]{26})(-\d+)?$/;

// filterForm returns a function that draws the form.
export function filterForm(live, filters) {
  // On a narrow screen, the rarer fields are folded away until wanted.
  let folded = !["user", "ref", "from", "to"].some((name) => filters[name]);
  const unfold = () => {
    folded = false;
    live.draw();
    document.querySelector(".filters .rare input").focus();
  };

  const apply = (changes) => {
    const trimmed = Object.fromEntries(Object.entries({ ...filters, ...changes }).map(([name, value]) => [name, value.trim()]));
    const id = CARD_ID.exec(trimmed.q)?.[1];
    const address = id ? cardAddress(id) : cardsAddress(trimmed);
    if (address === location.hash) live.refresh();
    else location.hash = address;
  };
  const typed = () => Object.fromEntries(new FormData(document.querySelector("form.filters")));

  const field = (name, label, attributes) => h(`label.field.${name === "q" ? "search" : "rare"}`, label,
    h("input", { name, value: filters[name] ?? "", autocomplete: "off", maxlength: 256, ...attributes }));
  const states = () => [["", say("全部", "All")], ...Object.keys(TERMS.state).map((state) => [state, term("state", state)])];

  return () => h("form.filters.panel", { role: "search", onsubmit: submitted(apply) },
    h(folded ? "div.fields.folded" : "div.fields",
      field("q", say("搜索", "Search"), { type: "search", placeholder: say("标题、正文或卡片 ID", "Title, text or card id") }),
      field("user", say("成员账号", "User id")),
      field("ref", say("业务单号", "Ref")),
      field("from", say("开始日期", "From"), { type: "date" }),
      field("to", say("结束日期", "To"), { type: "date" }),
      folded && button(say("更多条件", "More filters"), unfold, "unfold"),
      h("button.button.primary", say("查询", "Search")),
    ),
    segments(say("状态", "State"), states(), filters.state ?? "", (state) => apply({ ...typed(), state })),
  );
}
