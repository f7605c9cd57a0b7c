// Draws WeCom's template_card JSON much as a phone does. It is a picture: its
// buttons do nothing, and its images, which are on other hosts, are not fetched.

import { h } from "../dom.js";
import { icon } from "../icons.js";
import { say } from "../preferences.js";
import { empty, outsideLink, verbatim } from "../widgets.js";

// By desc_color, and by a button's style.
const SOURCE_COLOURS = ["grey", "black", "red", "green"];
const BUTTON_STYLES = [undefined, "primary", "secondary", "danger", "quiet"];

export function phone(chat, face, caption) {
  return h("figure.phone",
    h("div.screen",
      h("div.chat-name", verbatim(chat)),
      face && (face.card_type ? templateCard(face) : adopted(face)),
    ),
    h("figcaption", caption),
  );
}

function adopted(face) {
  return h("div.face",
    empty(say("这张卡片由其他系统发出", "Another system sent this card"), say("内容未知，只有按钮会被更新。", "Its content is unknown, and only its buttons are redrawn.")),
    h("div", { translate: "no" }, buttons(face)),
  );
}

function templateCard(face) {
  const { source, main_title: title, emphasis_content: emphasis, quote_area: quote, image_text_area: imageText } = face;
  return h("div.face", { "data-type": face.card_type, translate: "no" },
    (source || face.action_menu) && h(`div.source.${SOURCE_COLOURS[source?.desc_color ?? 0]}`,
      h("span", source?.desc),
      face.action_menu && h("span", { title: face.action_menu.action_list.map((item) => item.text).join(" / ") }, "···")),
    title && heading("main-title", title),
    face.card_image && picture(),
    imageText && h("div.image-text", heading("paragraph", imageText), picture()),
    emphasis && heading("emphasis", emphasis),
    quote && h("blockquote", heading("paragraph", { title: quote.title, desc: quote.quote_text })),
    face.sub_title_text && h("p.text", face.sub_title_text),
    face.vertical_content_list?.map((paragraph) => heading("paragraph", paragraph)),
    face.horizontal_content_list && h("dl", face.horizontal_content_list.map((row) =>
      h("div", h("dt", row.keyname), h("dd", outsideLink(row.url, row.value))))),
    face.checkbox && choices(face.checkbox),
    [face.button_selection ?? [], face.select_list ?? []].flat().map(dropDown),
    buttons(face),
    face.jump_list?.map((jump) => h("div.jump", outsideLink(jump.url, jump.title))),
  );
}

const heading = (kind, { title, desc }) => h(`div.${kind}`, title && h("strong", title), desc && h("p", desc));

const picture = () => h("div.picture", { title: say("控制台不加载外部图片", "The console loads no outside images") }, icon("image"));

function choices({ mode, disable, option_list: options }) {
  return h(`ul.choices${mode === 1 ? ".several" : ""}${disable ? ".disabled" : ""}`,
    options.map((option) => h(option.is_checked ? "li.checked" : "li", option.text)));
}

function dropDown({ title, selected_id: selected, disable, option_list: options }) {
  const shown = options.find((option) => option.id === selected) ?? options[0];
  return h(`div.drop-down${disable ? ".disabled" : ""}`, h("span", title), h("strong", shown?.text));
}

function buttons({ replace_text: replacement, submit_button: submit, button_list: list = [] }) {
  const all = replacement ? [{ text: replacement, style: 4 }] : [...list, ...(submit ? [submit] : [])];
  return all.length > 0 && h("div.keys", all.map(({ text, style, url }) =>
    h(`div.key.${BUTTON_STYLES[style] ?? "primary"}`, outsideLink(url, text))));
}
