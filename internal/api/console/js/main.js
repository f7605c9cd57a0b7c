// Starts the console, and decides which page is open.

import { cardPage } from "./cards/card.js";
import { listPage } from "./cards/list.js";
import { composePage, forgetDraft } from "./compose/compose.js";
import { closeDialog } from "./confirm.js";
import { patch } from "./dom.js";
import { Live } from "./live.js";
import { overviewPage } from "./overview/overview.js";
import { say } from "./preferences.js";
import { queuePage } from "./queue/queue.js";
import { reportsPage } from "./reports/reports.js";
import { editorPage } from "./rotas/editor.js";
import { rotaListPage } from "./rotas/list.js";
import { rotaPage } from "./rotas/rota.js";
import { currentRoute } from "./route.js";
import { dropToken, forget, isAdmin, mayChangeCards, mayWatchCluster, savedToken, setOperator, signIn, signOut, signedOutElsewhere } from "./session.js";
import { shell } from "./shell.js";
import { signInView } from "./signin.js";

const root = document.getElementById("app");

let live = null; // null while nobody is signed in
let signInError = null;
let place = {};

function draw() {
  if (live?.error?.status === 401) {
    leave(dropToken, live.error);
  } else if (live) {
    document.title = `${live.page.title(live.data)} · dibs`;
    patch(root, shell({ live, section: place.section, signOut: () => leave(signOut) }));
  } else {
    document.title = `${say("登录", "Sign in")} · dibs`;
    patch(root, signInView({ error: signInError, enter, draw }));
  }
}

// pageFor returns a section, and the function that makes its page.
function pageFor({ section, id, query }) {
  if (section === "reports") return [section, reportsPage];
  if (section === "rotas" && query.edit && isAdmin()) return [section, editorPage];
  if (section === "rotas") return [section, id ? rotaPage : rotaListPage];
  if (section === "cards" && id === "new" && mayChangeCards()) return [section, composePage];
  if (section === "cards") return [section, id ? cardPage : listPage];
  if (!mayWatchCluster()) return ["cards", listPage];
  return section === "queue" ? [section, queuePage] : ["overview", overviewPage];
}

function navigate() {
  if (!live) return;
  closeDialog(); // It asked about the page that is being left.
  const route = currentRoute();
  const [section, makePage] = pageFor(route);
  // A change of filter keeps the old rows until the new ones come, and the focus.
  const stayed = makePage === place.makePage && route.id === place.id;
  place = { section, makePage, id: route.id };
  live.show(makePage(live, route), stayed ? live.data : null);
  scrollTo(0, 0);
  if (!stayed) root.querySelector("main").focus({ preventScroll: true });
}

async function enter({ token, remember, name }) {
  try {
    await signIn(token, Boolean(remember));
  } catch (error) {
    if (error.status === 401) dropToken();
    askForToken(error);
    return;
  }
  if (name) setOperator(name);
  live ??= new Live(draw);
  navigate();
}

function leave(endSession, error = null) {
  live.close();
  live = null;
  place = {};
  closeDialog();
  forgetDraft();
  endSession();
  askForToken(error);
}

function askForToken(error) {
  signInError = error;
  draw();
  document.getElementById("token").select();
}

addEventListener("hashchange", navigate);
for (const type of ["storage", "pageshow", "visibilitychange"]) {
  addEventListener(type, () => live && signedOutElsewhere() && leave(forget));
}
addEventListener("keydown", (event) => {
  const search = root.querySelector("input[type=search]");
  if (event.key === "/" && search && !event.target.closest("input, textarea, select, dialog")) {
    event.preventDefault();
    search.focus();
  }
});

if (signedOutElsewhere()) forget();
if (savedToken()) enter({ token: savedToken() });
else askForToken(null);
