// Draws a template card from WeCom's JSON, much as the WeCom app would. Links
// to other hosts only look like links, and pictures are blanks.

import { button, h } from "./dom.js";
import { say } from "./language.js";

// By desc_color and by style.
const SOURCE_COLOURS = ["grey", "black", "red", "green"];
const BUTTON_STYLES = { 1: "solid", 2: "blue", 3: "red", 4: "black" };

const OPENS_URL = 1; // a button's type
const SEVERAL = 1; // a checkbox's mode

// drawCard calls onPress with a button's key and the answers to the questions.
// opener returns what opens a URL, if it can be opened.
export function drawCard(card, onPress, opener) {
  const open = opener(card.card_action?.url);
  const dropdowns = card.button_selection ? [card.button_selection] : card.select_list ?? [];
  const questions = [...dropdowns, card.checkbox].filter((question) => question && !question.disable);
  const press = (key) => {
    const answers = new FormData(form);
    return onPress(key, questions.map(({ question_key }) => ({ question: question_key, options: answers.getAll(question_key) })));
  };
  const form = h("form.card", { onsubmit: (event) => event.preventDefault() },
    card.action_menu && menu(card.action_menu, press),
    card.source?.desc && h(`p.source.${SOURCE_COLOURS[card.source.desc_color ?? 0]}`, card.source.desc),
    heading("div.main-title", { ...card.main_title, title: open ? button("button.open", card.main_title.title, open) : card.main_title?.title }),
    heading("div.emphasis", card.emphasis_content),
    card.card_image && h("div.picture"),
    card.image_text_area && h("div.image-text", heading("div", card.image_text_area), h("div.picture")),
    card.quote_area && heading("blockquote", { title: card.quote_area.title, desc: card.quote_area.quote_text }),
    card.sub_title_text && h("p", card.sub_title_text),
    card.vertical_content_list?.map((paragraph) => heading("div", paragraph)),
    card.horizontal_content_list && h("dl", card.horizontal_content_list.map((item) => row(item, opener(item.url)))),
    dropdowns.map(dropdown),
    card.checkbox && checkbox(card.checkbox),
    buttons(card, press),
    card.jump_list?.map(({ title }) => h("p.jump", title)));
  return form;
}

function heading(name, { title, desc } = {}) {
  return (title || desc) && h(name, title && h("strong", title), desc && h("p", desc));
}

function row({ keyname, value, type }, open) {
  return h("div", h("dt", keyname), h(type ? "dd.link" : "dd", open ? button("button", value, open) : value));
}

function menu({ desc, action_list }, press) {
  const choose = (key) => {
    details.open = false;
    return press(key);
  };
  const details = h("details.menu",
    h("summary", { "aria-label": say("更多", "More") }, "⋯"),
    h("div", desc && h("p", desc), action_list.map(({ text, key }) => button("button", text, () => choose(key)))));
  return details;
}

function dropdown({ question_key, title, selected_id, disable, option_list }) {
  return h("label.dropdown",
    h("span", title),
    h("select", { name: question_key, disabled: disable },
      option_list.map(({ id, text }) => h("option", { value: id, selected: id === selected_id }, text))));
}

function checkbox({ question_key, mode, disable, option_list }) {
  const type = mode === SEVERAL ? "checkbox" : "radio";
  return h("div.choices", option_list.map(({ id, text, is_checked }) =>
    h("label", h("input", { type, name: question_key, value: id, checked: is_checked, disabled: disable }), text)));
}

function buttons({ replace_text, button_list, submit_button }, press) {
  if (replace_text) return h("div.keys", h("span.key.dead", replace_text));
  const list = submit_button ? [submit_button] : button_list;
  return list && h("div.keys", list.map(({ text, key, type, style }) => {
    const look = `key.${BUTTON_STYLES[style] ?? "solid"}`;
    return type === OPENS_URL ? h(`span.${look}`, `${text} ↗`) : button(`button.${look}`, text, () => press(key));
  }));
}
