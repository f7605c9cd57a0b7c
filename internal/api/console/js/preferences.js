// The language and the colours. Each follows the browser until the reader chooses.

import { device } from "./storage.js";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

let chinese = (device.get("language") ?? navigator.language).startsWith("zh");
let chosenTheme = device.get("theme");

// say picks one of two wordings. Both stand side by side wherever text is
// shown, so that neither can be forgotten.
export const say = (inChinese, inEnglish) => (chinese ? inChinese : inEnglish);

export const isDark = () => (chosenTheme ? chosenTheme === "dark" : systemIsDark.matches);

export function switchLanguage() {
  chinese = !chinese;
  device.set("language", say("zh", "en"));
  apply();
}

export function switchTheme() {
  chosenTheme = isDark() ? "light" : "dark";
  device.set("theme", chosenTheme);
  apply();
}

function apply() {
  document.documentElement.lang = say("zh-CN", "en");
  document.documentElement.dataset.theme = isDark() ? "dark" : "light";
}

systemIsDark.addEventListener("change", apply);
apply();
