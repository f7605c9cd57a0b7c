// Starts the console, and decides which page is open.

import { cardPage } from "./cards/card.js";
import { listPage } from "./cards/list.js";
import { patch } from "./dom.js";
import { Live } from "./live.js";
import { overviewPage } from "./overview/overview.js";
import { say } from "./preferences.js";
import { queuePage } from "./queue/queue.js";
import { currentRoute } from "./route.js";
import { mayWatchCluster, savedToken, signIn, signOut } from "./session.js";
import { shell } from "./shell.js";
import { signInView } from "./signin.js";

const root = document.getElementById("app");

let live = null; // null while nobody is signed in
let signInError = null;
let place = { section: "", id: undefined };

function draw() {
  if (live?.error?.status === 401) {
    leave(live.error);
  } else if (live) {
    document.title = `${live.page.title(live.data)} · dibs`;
    patch(root, shell({ live, section: place.section, signOut: () => leave(null) }));
  } else {
    document.title = `${say("登录", "Sign in")} · dibs`;
    patch(root, signInView({ error: signInError, enter, draw }));
  }
}

function pageFor({ section, id, query }) {
  if (section === "cards" || !mayWatchCluster()) return ["cards", id ? cardPage(live, id) : listPage(live, query)];
  if (section === "queue") return ["queue", queuePage(live)];
  return ["overview", overviewPage(live)];
}

function navigate() {
  if (!live) return;
  const route = currentRoute();
  const [section, page] = pageFor(route);
  // A change of filter keeps the old rows until the new ones come, and the focus.
  const stayed = section === place.section && route.id === place.id;
  place = { section, id: route.id };
  live.show(page, stayed ? live.data : null);
  scrollTo(0, 0);
  if (!stayed) root.querySelector("main").focus({ preventScroll: true });
}

async function enter(token, remember) {
  try {
    await signIn(token, remember);
  } catch (error) {
    if (error.status === 401) signOut();
    askForToken(error);
    return;
  }
  live ??= new Live(draw);
  navigate();
}

function leave(error) {
  live.close();
  live = null;
  place = { section: "", id: undefined };
  document.querySelector("dialog")?.close();
  signOut();
  askForToken(error);
}

function askForToken(error) {
  signInError = error;
  draw();
  document.getElementById("token").select();
}

addEventListener("hashchange", navigate);
addEventListener("keydown", (event) => {
  const search = root.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.closest("input, dialog")) {
    event.preventDefault();
    search.focus();
  }
});

if (savedToken()) enter(savedToken(), false);
else askForToken(null);
