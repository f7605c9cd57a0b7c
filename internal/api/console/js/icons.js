// Line icons on a grid of 24.

import { svg } from "./dom.js";

const RING = "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0";

const PATHS = {
  good: `${RING}M8 12.5l2.8 2.8L16 9.5`,
  busy: `${RING}M12 7v5l3 2`,
  plain: `${RING}M12 11v5M12 8v.01`,
  warn: "M12 4l9.5 16h-19zM12 10v4.5M12 17.2v.01",
  bad: `${RING}M9 9l6 6M15 9l-6 6`,
  pause: "M9 6v12M15 6v12",
  play: "M8 6v12l10-6z",
  theme: `${RING}M12 3v18M12 8l6-2.5M12 13l8.3-3.5M12 18l8.7-3.7`,
  "sign-out": "M10 4H5v16h5M15 8l4 4-4 4M19 12H9",
  back: "M14 6l-6 6 6 6",
  image: "M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 5M15.5 9v.01",
};

export function icon(name) {
  return svg("svg.icon", { viewBox: "0 0 24 24", "aria-hidden": "true" }, svg("path", { d: PATHS[name] }));
}
