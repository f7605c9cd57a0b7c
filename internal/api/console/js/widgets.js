// Parts that several pages use. A tone is good, busy, warn, bad or plain.

import { explain } from "./api.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { say } from "./preferences.js";
import { mayWatchCluster } from "./session.js";
import { term, tone } from "./terms.js";

const TOAST_MS = 4000;

let toastTimer = 0;

// verbatim marks text that is somebody else's: it is neither translated nor
// allowed to turn the direction of the text around it.
export const verbatim = (text) => h("bdi", { translate: "no" }, text);

export const badge = (toneName, text) => h(`span.badge.${toneName}`, text);

export const termBadge = (kind, value) => badge(tone(kind, value), term(kind, value));

export function button(label, onclick, style = "") {
  return h(`button.button${style && `.${style}`}`, { type: "button", "data-key": label, onclick }, label);
}

// queueLink is left out for a token that may not see the queue.
export const queueLink = () => mayWatchCluster() && h("a.button", { href: "#/queue" }, say("查看队列", "See the queue"));

export function panel(name, title, aside, ...body) {
  return h(`section.${name}.panel`, h("header", h("h2", title), aside && h("div.aside", aside)), body);
}

export function notice(toneName, headline, detail, action) {
  return h(`div.notice.${toneName}`, { role: toneName === "bad" ? "alert" : "status" },
    icon(toneName), h("div", h("strong", headline), detail && h("p", detail)), action);
}

export const failure = (error) => notice("bad", explain(error), error.message && h("code", verbatim(error.message)));

// warnings are a node's own, and so in English, all but the one that every rota meets once a year.
export function warnings(texts = []) {
  return texts.map((text) => {
    const year = /^the calendar has no days of (\d+)/.exec(text)?.[1];
    if (!year) return notice("warn", say("请注意", "Take note"), h("span", { lang: "en" }, verbatim(text)));
    return notice("warn", say(`还没有 ${year} 年的节假日`, `The calendar has no holidays for ${year}`),
      say("暂时按周一到周五算工作日。放假安排公布后，请在值班表列表页导入。", "Its workdays are Monday to Friday until an admin imports them, on the list of rotas."));
  });
}

export function toast(text, { stays = false } = {}) {
  const element = document.getElementById("toast");
  element.textContent = text;
  clearTimeout(toastTimer);
  if (!stays) toastTimer = setTimeout(() => (element.textContent = ""), TOAST_MS);
}

export const backLink = (href, label) => h("a.back", { href }, icon("back"), label);

export function tile(label, value, note, href) {
  return h(href ? "a.tile.panel" : "div.tile.panel", { href }, h("span", label), h("strong", value), h("small", note));
}

export function empty(headline, detail, action) {
  return h("div.empty", h("strong", headline), detail && h("p", detail), action);
}

// table takes rows of { key, cells }. On a phone each row becomes a block whose
// cells carry their own headings.
export function table(headings, rows) {
  return h("table",
    h("thead", h("tr", headings.map((heading) => h("th", { scope: "col" }, heading)))),
    h("tbody", rows.map(({ key, cells }) =>
      h("tr", { "data-key": key }, cells.map((cell, i) => h("td", { "data-heading": headings[i] }, cell))))),
  );
}

// segments is a row of choices, given as [value, label], of which one is current.
export function segments(label, choices, current, choose) {
  return h("div.segments", { role: "group", "aria-label": label }, choices.map(([value, text]) =>
    h("button", { type: "button", "aria-pressed": String(value === current), onclick: () => choose(value) }, text)));
}

// outsideLink links only to http and https: a card's address is whatever its sender wrote.
export function outsideLink(address, ...children) {
  if (!/^https?:\/\/[^\s/]/i.test(address ?? "")) return h("span", children);
  return h("a", { href: address, target: "_blank", rel: "noopener noreferrer" }, children);
}
