// The search and filters above the list of cards. They are kept in the address.

import { h, submitted } from "../dom.js";
import { options } from "../form.js";
import { say } from "../preferences.js";
import { cardAddress, cardsAddress, goTo } from "../route.js";
import { choicesOf } from "../terms.js";
import { button, segments } from "../widgets.js";
import { channelChoices, channelFilter } from "./summary.js";

// A later send's task_id, as WeCom's logs show it, is the card's id with a suffix.
const CARD_ID = /^(dibs_[0-9A-Z]{26})(-\d+)?$/;

const RARE = ["as", "ref", "channel", "rule", "outcome", "pool", "from", "to"];

// requestOf turns the address's filters into those of the API.
export function requestOf({ q, user, as, ref, channel, rule, outcome, pool, state, from, to }) {
  return {
    q, [["pending", "winner", "requester"].includes(as) ? as : "user"]: user, ref, rule, outcome, pool, ...channelFilter(channel),
    ...(state === "stuck" ? { stuck: true } : { state }), since: midnight(from, 0), until: midnight(to, 1),
  };
}

// midnight is the start of a day in the reader's zone, some days later.
function midnight(day, daysLater) {
  const time = new Date(`${day}T00:00`);
  time.setDate(time.getDate() + daysLater);
  return time.toJSON();
}

// filterForm returns a function that draws the form.
export function filterForm(live, filters) {
  let folded = !RARE.some((name) => filters[name]);
  const unfold = () => {
    folded = false;
    live.draw();
    document.querySelector(".filters [name=as]").focus();
  };

  const apply = (changes) => {
    const trimmed = Object.fromEntries(Object.entries({ ...filters, ...changes }).map(([name, value]) => [name, value.trim()]));
    const id = CARD_ID.exec(trimmed.q)?.[1];
    goTo(live, id ? cardAddress(id) : cardsAddress(trimmed));
  };
  const typed = () => Object.fromEntries(new FormData(document.querySelector("form.filters")));

  const labelled = (name, label, control) => h("label.field", { "data-key": name }, label, control);
  const field = (name, label, attributes) =>
    labelled(name, label, h("input", { name, value: filters[name] ?? "", autocomplete: "off", maxlength: 256, ...attributes }));
  const all = () => ["", say("全部", "All")];
  const select = (name, label, choices) => labelled(name, label, h("select", { name, value: filters[name] ?? "" }, options([all(), ...choices])));

  return () => h("form.filters.panel", { role: "search", onsubmit: submitted(apply) },
    h("div.fields",
      field("q", say("搜索", "Search"), { type: "search", placeholder: say("标题、正文、姓名或卡片 ID", "Title, text, name or card id") }),
      field("user", say("成员", "Person"), { placeholder: say("姓名或账号", "Name or user id") }),
      !folded && [
        select("as", say("成员的身份", "Their part"), [["pending", say("待其响应", "Awaited")], ["winner", say("胜出者", "Winner")], ["requester", say("发起人", "Requester")]]),
        field("ref", say("业务单号", "Ref")),
        select("channel", say("渠道", "Channel"), channelChoices()),
        select("rule", say("规则", "Rule"), choicesOf("rule")),
        select("outcome", say("结果", "Outcome"), choicesOf("outcome")),
        field("pool", say("工单池", "Pool")),
        field("from", say("开始日期", "From"), { type: "date" }),
        field("to", say("结束日期", "To"), { type: "date" }),
      ],
      folded && button(say("更多条件", "More filters"), unfold),
      h("button.button.primary", { "data-key": "apply" }, say("查询", "Search")),
    ),
    segments(say("状态", "State"), [all(), ["stuck", say("卡住", "Stuck")], ...choicesOf("state")], filters.state ?? "", (state) => apply({ ...typed(), state })),
  );
}
