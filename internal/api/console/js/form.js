// The fields of a form. Each edits one property of a plain object, so a page can be
// drawn again at any time without losing what was typed.

import { h } from "./dom.js";
import { icon } from "./icons.js";
import { say } from "./preferences.js";
import { button, verbatim } from "./widgets.js";

export class Form {
  // error is the server's refusal. It is shown at the field whose name it gives.
  error = null;

  // changed is called after every edit, and must draw the form.
  constructor(changed) {
    this.changed = changed;
  }

  // A field's name is its path in the request, and is its key unless attributes say otherwise.
  text(owner, key, label, { hint, ...attributes } = {}) {
    return this.field(attributes.name ?? key, label, this.#control("input", owner, key, { autocomplete: "off", ...attributes }), hint);
  }

  number(owner, key, label, attributes) {
    return this.text(owner, key, label, { type: "number", min: 1, step: 1, ...attributes });
  }

  paragraph(owner, key, label, attributes = {}) {
    return this.field(attributes.name ?? key, label, this.#control("textarea", owner, key, { rows: 3, ...attributes }));
  }

  // select takes choices as [value, label].
  select(owner, key, label, choices, attributes = {}) {
    return this.field(attributes.name ?? key, label, this.#control("select", owner, key, attributes, options(choices)));
  }

  check(owner, key, label, name = key) {
    const onchange = (event) => this.set(owner, key, event.target.checked);
    return h("label.check", { "data-key": name }, h("input", { type: "checkbox", name, checked: Boolean(owner[key]), onchange }), label);
  }

  // duration edits an { amount, unit }.
  duration(length, name, label, { units = ["m", "h", "d"], ...attributes } = {}) {
    const names = { m: say("分钟", "minutes"), h: say("小时", "hours"), d: say("天", "days"), w: say("周", "weeks") };
    return this.field(name, label, h("span.joined",
      this.#control("input", length, "amount", { name, type: "number", min: 1, step: 1, ...attributes }),
      this.#control("select", length, "unit", { name: `${name}.unit`, "aria-label": say("单位", "Unit") }, options(units.map((unit) => [unit, names[unit]])))));
  }

  // list edits an array. row(item, i) gives the fields of one, and blank() a new one.
  list(items, name, { legend, add, most, least = 0, blank, row }) {
    const edit = (change, focus) => () => {
      change();
      this.changed();
      document.querySelector(`[data-key="list ${name}"] ${focus}`)?.focus();
    };
    const remove = (i) => h("button.tool", {
      type: "button", "aria-label": say(`删除第 ${i + 1} 项`, `Remove number ${i + 1}`), onclick: edit(() => items.splice(i, 1), "> .button"),
    }, icon("close"));
    return h("fieldset.list", { "data-key": `list ${name}` },
      legend && h("legend", legend),
      items.map((item, i) => h("div.item", h("div.grid", row(item, i)), items.length > least && remove(i))),
      items.length < most && button(add, edit(() => items.push(blank()), "> .item:last-of-type input"), "small"),
    );
  }

  set(owner, key, value) {
    owner[key] = value;
    this.changed();
  }

  faults(name) {
    const field = this.error?.field ?? "";
    return field === name || field.startsWith(`${name}.`) || field.startsWith(`${name}[`);
  }

  field(name, label, control, hint) {
    return h(this.faults(name) ? "label.field.invalid" : "label.field", { "data-key": name }, label, control, this.remark(name, hint));
  }

  remark(name, hint) {
    return this.faults(name) ? h("small.warning", verbatim(this.error.problem)) : hint && h("small", hint);
  }

  #control(tag, owner, key, attributes, children) {
    return h(tag, { name: key, value: owner[key] ?? "", oninput: (event) => this.set(owner, key, event.target.value), ...attributes }, children);
  }
}

export const options = (choices) => choices.map(([value, label]) => h("option", { value, translate: value === label && "no" }, label));

export const noDuration = (unit) => ({ amount: "", unit });

// These turn what was typed into what a request takes, where undefined is left out.
export const asDuration = ({ amount, unit }) => (amount ? `${Number(amount)}${unit}` : undefined);
export const asNumber = (text) => (text ? Number(text) : undefined);
export const asText = (text) => text?.trim() || undefined;
export const asList = (items) => (items.length > 0 ? items : undefined);
export const asLines = (text = "") => text.split("\n").map((line) => line.trim()).filter(Boolean);
