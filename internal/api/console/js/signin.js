// The form that asks for a token.

import { explain } from "./api.js";
import { h, submitted } from "./dom.js";
import { say } from "./preferences.js";
import { brand, preferenceButtons } from "./shell.js";
import { notice } from "./widgets.js";

export function signInView({ error, enter, draw }) {
  return h("main.sign-in",
    h("div.tools", preferenceButtons(draw)),
    h("form.panel", { onsubmit: submitted(enter) },
      brand(),
      h("h1", say("登录控制台", "Sign in to the console")),
      h("label.field", say("访问令牌", "Token"),
        h("input", { id: "token", name: "token", type: "password", required: true, autocomplete: "current-password" })),
      h("label.field", say("你的姓名（选填，会随指令一起记录）", "Your name (optional; it is recorded with your orders)"),
        h("input", { name: "name", maxlength: 64, autocomplete: "name" })),
      h("label.check", h("input", { name: "remember", type: "checkbox" }), say("在这台设备上保持登录", "Stay signed in on this device")),
      error && notice("bad", explain(error)),
      h("button.button.primary", say("登录", "Sign in")),
      h("p.hint", say(
        ["管理员令牌在节点目录的 ", h("code", "admin.token"), " 文件里；也可以用配置中 ", h("code", "[clients.NAME]"), " 的令牌。"],
        ["Use the one in a node's ", h("code", "admin.token"), ", or that of a ", h("code", "[clients.NAME]"), " section."],
      )),
    ),
  );
}
