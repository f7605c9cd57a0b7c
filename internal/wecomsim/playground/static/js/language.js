// The page's language: that of ?lang=, or else the browser's.

const chosen = new URLSearchParams(location.search).get("lang") ?? navigator.language;

export const english = !chosen.startsWith("zh");

export function say(chinese, inEnglish) {
  return english ? inEnglish : chinese;
}
