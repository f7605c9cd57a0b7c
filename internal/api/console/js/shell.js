// The frame around every page: navigation, the live switch, and loading and errors.

import { explain } from "./api.js";
import { h } from "./dom.js";
import { clock } from "./format.js";
import { icon } from "./icons.js";
import { isDark, say, switchLanguage, switchTheme } from "./preferences.js";
import { caller, mayWatchCluster, operator } from "./session.js";
import { term } from "./terms.js";
import { button, empty, notice, verbatim } from "./widgets.js";

export function shell({ live, section, signOut }) {
  return [
    h("button.skip", { onclick: () => document.querySelector("main").focus() }, say("跳到正文", "Skip to content")),
    h("header.top", h("div.top-inner",
      brand(),
      navigation(section),
      h("div.tools",
        liveSwitch(live),
        preferenceButtons(live.draw),
        h("span.caller", verbatim(operator() || caller.name), h("small", { title: caller.name }, term("role", caller.role))),
        iconButton("sign-out", "door", say("退出登录", "Sign out"), signOut),
      ),
    )),
    h("main", { tabindex: -1 }, content(live)),
  ];
}

export function brand() {
  return h("span.brand", { translate: "no" }, h("img", { src: "icon.svg", alt: "", width: 28, height: 28 }), "dibs");
}

export function preferenceButtons(draw) {
  const thenDraw = (change) => () => {
    change();
    draw();
  };
  return [
    h("button.tool", { id: "language", lang: say("en", "zh-CN"), translate: "no", onclick: thenDraw(switchLanguage) }, say("EN", "中文")),
    iconButton("theme", isDark() ? "sun" : "moon", say("切换深浅色", "Switch between light and dark"), thenDraw(switchTheme)),
  ];
}

function iconButton(id, picture, label, onclick) {
  return h("button.tool", { id, title: label, "aria-label": label, onclick }, icon(picture));
}

function navigation(current) {
  const sections = [
    mayWatchCluster() && ["overview", say("概览", "Overview")],
    ["cards", say("卡片", "Cards")],
    ["rotas", say("值班", "Rotas")],
    ["reports", say("报表", "Reports")],
    mayWatchCluster() && ["queue", say("队列", "Queue")],
  ].filter(Boolean);
  return h("nav", sections.map(([name, label]) => h("a", { href: `#/${name}`, "aria-current": name === current && "page" }, label)));
}

function liveSwitch(live) {
  let [state, label] = ["connecting", say("连接中", "Connecting")];
  if (live.paused) [state, label] = ["paused", say("已暂停刷新", "Paused")];
  else if (live.connected) [state, label] = ["on", say("实时", "Live")];
  const title = live.paused ? say("继续自动刷新", "Resume updates") : say("暂停自动刷新", "Pause updates");
  return h("button.live", { id: "live", "data-state": state, title, onclick: () => live.togglePause() },
    h("span.dot"), label, icon(live.paused ? "play" : "pause"));
}

function content(live) {
  const { page, data, loadedAt, error, paused } = live;
  const retry = button(say("重试", "Try again"), () => live.refresh());
  if (data) {
    const age = say(`下面是 ${clock(loadedAt)} 读到的内容。`, `What follows was read at ${clock(loadedAt)}.`);
    return [
      error && notice("bad", explain(error), age, retry),
      paused && !error && notice("plain", say("自动刷新已暂停", "Updates are paused"), age),
      h(error ? "div.page.outdated" : "div.page", page.view(data)),
    ];
  }
  if (error) {
    return h("div.panel.failure", { role: "alert" }, empty(explain(error), error.message && h("code", error.message), retry));
  }
  return h("div.loading", { role: "status", "aria-label": say("正在加载", "Loading") }, h("div"), h("div"), h("div"));
}
