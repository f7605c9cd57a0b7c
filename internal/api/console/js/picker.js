// A field that finds people, and groups of them, as one types.

import { sameID, search } from "./directory.js";
import { h } from "./dom.js";
import { icon } from "./icons.js";
import { say } from "./preferences.js";
import { term } from "./terms.js";
import { verbatim } from "./widgets.js";

const PAUSE_MS = 150;
const CHIPS_SHOWN = 200;
const LONGEST_NAME = 64;
// As in a column pasted from a spreadsheet, or WeCom's own "a|b".
const SEPARATORS = /[\s,;|，；、]+/;

let pickers = 0;

// A click on the list would otherwise take the focus from the input, and so close the list.
const keepFocus = (event) => event.preventDefault();

// Picker holds its picks, each a { kind, id, name }.
export class Picker {
  #id = `picker-${pickers++}`;
  #typed = "";
  #found = [];
  #active = 0;
  #searching = Promise.resolve();

  constructor(picks = []) {
    this.picks = picks;
  }

  get users() {
    return this.#ids("user");
  }

  // audience is the picks as a request's "to", or undefined.
  get audience() {
    if (this.picks.length === 0) return undefined;
    const some = (kind) => (this.#ids(kind).length > 0 ? this.#ids(kind) : undefined);
    return {
      users: some("user"), departments: some("department"), tags: some("tag"),
      rota: some("rota")?.[0], manager: some("manager")?.[0], everyone: some("everyone")?.[0],
    };
  }

  #ids(kind) {
    return this.picks.filter((pick) => pick.kind === kind).map((pick) => pick.id);
  }

  // view takes these settings:
  //   app       whose directory is searched
  //   groups    whether departments and tags are too
  //   extras    further picks to offer, such as rotas
  //   single    whether a pick replaces the one before
  //   ordered   whether the picks take turns, so that their order matters and one may come twice
  view(form, name, label, settings) {
    const { required, hint } = settings;
    const open = this.#found.length > 0;
    const more = this.picks.length - CHIPS_SHOWN;
    return h(form.faults(name) ? "div.picker.field.invalid" : "div.picker.field", { "data-key": name },
      h("label", { for: this.#id }, label),
      h("div.chips",
        this.picks.slice(0, CHIPS_SHOWN).map((pick, i) => this.#chip(form, pick, i, settings)),
        more > 0 && h("span.muted", `+${more}`),
        h("input", {
          id: this.#id, name, value: this.#typed, autocomplete: "off", role: "combobox", "aria-autocomplete": "list",
          "aria-expanded": String(open), "aria-controls": `${this.#id}-found`, "aria-activedescendant": open && `${this.#id}-${this.#active}`,
          placeholder: this.picks.length === 0 && placeholder(settings),
          // What was typed and never picked must not be left behind in silence.
          required: required && this.picks.length === 0, pattern: "\\s*", title: say("输入后按回车键选定", "Type, and press Enter to pick"),
          oninput: (event) => this.#type(form, event.target.value, settings),
          onkeydown: (event) => this.#press(form, event, settings),
          onblur: () => open && this.#offer(form, []),
        })),
      open && h("ul.found", { id: `${this.#id}-found`, role: "listbox", tabindex: -1, onmousedown: keepFocus }, this.#found.map((pick, i) => h("li", {
        id: `${this.#id}-${i}`, role: "option", "aria-selected": String(i === this.#active),
        onclick: () => this.#pick(form, pick, settings),
      }, h("span", pickName(pick)), h("small", aside(pick))))),
      form.remark(name, hint),
    );
  }

  #chip(form, pick, i, { ordered }) {
    const tool = (picture, label, change) => h("button", {
      type: "button", "data-key": picture, "aria-label": `${label} ${pick.name ?? pick.id}`,
      onclick: () => {
        change();
        form.changed();
        document.getElementById(this.#id).focus();
      },
    }, icon(picture));
    return h("span.chip", { title: pick.kind === "user" && pick.id },
      ordered && i > 0 && tool("back", say("前移", "Move up"), () => this.picks.splice(i - 1, 2, pick, this.picks[i - 1])),
      pickName(pick),
      tool("close", say("移除", "Remove"), () => this.picks.splice(i, 1)));
  }

  #type(form, typed, settings) {
    this.#typed = typed;
    form.changed();
    const current = () => this.#typed === typed;
    this.#searching = new Promise((done) => setTimeout(done, PAUSE_MS))
      .then(() => current() && find(typed.trim(), settings))
      .then((found) => current() && document.activeElement.id === this.#id && this.#offer(form, found));
  }

  #offer(form, found) {
    [this.#found, this.#active] = [found, 0];
    form.changed();
  }

  async #press(form, event, settings) {
    if (event.isComposing) return; // The key is the input method's.
    const count = this.#found.length;
    if (event.key === "Enter" && (count > 0 || this.#typed.trim())) {
      event.preventDefault();
      await this.#searching;
      if (this.#found.length > 0) this.#pick(form, this.#found[this.#active], settings);
    } else if (event.key === "ArrowDown" && count === 0) {
      this.#type(form, this.#typed, settings);
    } else if (["ArrowDown", "ArrowUp"].includes(event.key) && count > 0) {
      event.preventDefault();
      this.#active = (this.#active + (event.key === "ArrowDown" ? 1 : count - 1)) % count;
      form.changed();
      document.getElementById(`${this.#id}-${this.#active}`).scrollIntoView({ block: "nearest" });
    } else if (event.key === "Escape" && count > 0) {
      event.preventDefault();
      this.#offer(form, []);
    }
  }

  #pick(form, chosen, { single, ordered }) {
    const keyOf = ({ kind, id }) => (["rota", "manager"].includes(kind) ? kind : `${kind} ${id}`.toLowerCase());
    const all = [...this.picks, ...(chosen.several ?? [chosen])];
    if (single) this.picks = all.slice(-1);
    else this.picks = ordered ? all : [...new Map(all.map((pick) => [keyOf(pick), pick])).values()];
    this.#typed = "";
    this.#offer(form, []);
  }
}

export const userPick = (id, name) => ({ kind: "user", id, name });

// otherPicks are those that no directory holds.
export function otherPicks(rotas, { manager = false } = {}) {
  return [
    ...rotas.map((rota) => ({ kind: "rota", id: rota.name })),
    ...(manager ? [1, 2] : []).map((id) => ({ kind: "manager", id })),
    { kind: "everyone", id: true },
  ];
}

async function find(typed, { app, groups, extras = [] }) {
  const kinds = groups ? [["user", 8], ["department", 4], ["tag", 4]] : [["user", 8]];
  const ids = typed.split(SEPARATORS).filter(Boolean);
  const listed = typed && typed.length <= LONGEST_NAME ? await Promise.all(kinds.map(([kind, limit]) => search(app, kind, typed, limit).catch(() => []))) : [];
  const others = extras.filter((pick) => `${wordsFor(pick)} ${term("audience", pick.kind)}`.toLowerCase().includes(typed.toLowerCase()));
  const found = [...listed.flat(), ...others];
  const isExact = (pick) => (pick.kind === "user" && sameID(pick.id, typed)) || pick.name === typed;
  const exact = found.filter(isExact);
  // A user id is ASCII, and need not be in the directory.
  const asIDs = ids.length > 0 && exact.length === 0 && ids.every((id) => /^[!-~]+$/.test(id));
  return [...exact, ...found.filter((pick) => !isExact(pick)), ...(asIDs ? [{ kind: "typed", several: ids.map((id) => userPick(id)) }] : [])];
}

function placeholder({ groups }) {
  return groups ? say("姓名、账号、部门、标签或值班表", "Name, user id, department, tag or rota") : say("姓名或账号", "Name or user id");
}

function wordsFor({ kind, id, name, several }) {
  if (kind === "everyone") return say("全体成员", "Everyone");
  if (kind === "manager") return id === 1 ? say("发起人的直属上级", "The requester's manager") : say("发起人的二级上级", "Their manager's manager");
  if (several) return several.length === 1 ? several[0].id : say(`${several.length} 个账号`, `${several.length} user ids`);
  return name ?? String(id);
}

export function pickName(pick) {
  return [["department", "tag", "rota"].includes(pick.kind) && h("span.muted", `${term("audience", pick.kind)} `), verbatim(wordsFor(pick))];
}

function aside({ kind, id, departments, active }) {
  if (kind === "typed") return say("按账号添加", "add as typed");
  if (kind !== "user") return "";
  return [verbatim([id, departments[0]?.name].filter(Boolean).join(" · ")), !active && h("span.warning", say(" · 已停用或离职", " · inactive"))];
}
