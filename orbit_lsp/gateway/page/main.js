// Chooses what the page shows from its address, and keeps that up to date.

import { SignedOut, call, guestRun, pass, signIn, signOut } from "./api.js";
import { button, complain, field, form, h, redraw, stateOf, tag, when } from "./dom.js";
import { runView } from "./run.js";
import { startForm } from "./start.js";

const [main, runs, offline, workspace] = ["main", "runs", "offline", "workspace"].map((id) =>
  document.getElementById(id),
);
const IS_LOCAL = ["127.0.0.1", "localhost"].includes(location.hostname);
let view, timer;
let turn = 0;

function show(mode, content) {
  document.body.className = mode;
  main.replaceChildren(content);
}

async function route() {
  const place = new URLSearchParams(location.hash.slice(1));
  const secret = place.get("link") ?? place.get("approve");
  turn++;
  view = null;
  complain("");
  if (secret) history.replaceState(null, "", "/");
  if (place.has("approve")) return show("gate", invitation(secret));
  if (secret) await signIn(secret).catch((error) => complain(pass() ? "" : error.message));
  if (!pass()) return show("gate", IS_LOCAL ? tokenForm() : closed("Open an approval link"));
  const id = guestRun() ?? place.get("run");
  if (id) view = runView(id);
  const mode = guestRun() ? "guest" : id || place.has("new") ? "one" : "all";
  show(mode, view?.node ?? startForm());
  refresh();
}

/** A link is used up only by this button, so a preview that runs scripts does no harm. */
function invitation(link) {
  return h(
    "div.card",
    h("h1", "A run waits for you"),
    h("p.muted", "This link works once, and opens only that run."),
    button("Open the run", () => signIn(link).then(route), "primary"),
  );
}

const closed = (heading) => h("div.card", h("h1", heading));

/** Never shown through a tunnel, whose owner would get to see the token. */
function tokenForm() {
  return form(
    "card",
    ({ token }) => signIn(token.trim()).then(route),
    h("h1", "Sign in"),
    h("p.muted", "Open the link that orbit serve printed, or give its token."),
    field("Token", h("input", { name: "token", type: "password", required: true })),
    h("button.primary", "Sign in"),
  );
}

async function refresh() {
  const mine = ++turn;
  let isBusy = false;
  clearTimeout(timer);
  try {
    const [listed, run] = await Promise.all([
      guestRun() ? null : call("runs"),
      view && call(`runs/${encodeURIComponent(view.id)}`).catch(missing),
    ]);
    if (mine !== turn) return;
    offline.hidden = true;
    if (listed) list(listed);
    if (run) view.update(run);
    isBusy = [run, ...(listed?.runs ?? [])].some((each) => each?.status === "running");
  } catch (error) {
    if (mine !== turn) return;
    if (error instanceof SignedOut) return expired();
    offline.hidden = false;
  }
  if (!document.hidden) timer = setTimeout(() => mine === turn && refresh(), isBusy ? 500 : 1500);
}

function missing(error) {
  if (error instanceof SignedOut || error instanceof TypeError) throw error;
  complain(error.message);
}

function expired() {
  const wasGuest = guestRun();
  signOut();
  if (wasGuest) show("gate", closed("This link has expired"));
  else route();
}

function list(listed) {
  const waiting = listed.runs.filter((run) => run.questions.length).length;
  document.title = `${waiting ? `(${waiting}) ` : ""}${listed.workspace} · Orbit`;
  redraw(workspace, listed.workspace, () => listed.workspace);
  const rows = listed.runs.map((run) => ({ ...run, progress: "" }));
  redraw(runs, [rows, view?.id], () =>
    rows.length ? rows.map(row) : h("p.muted", "No runs yet."),
  );
}

function row(run) {
  return h(
    "a",
    { href: `#run=${run.id}`, "aria-current": run.id === view?.id && "page" },
    h("span.request", run.request || "Follow a plan"),
    h("span.facts", tag(stateOf(run)), h("span", run.kind), h("time", when(run.started))),
  );
}

const wake = () => document.body.className !== "gate" && refresh();
addEventListener("hashchange", route);
addEventListener("acted", wake);
document.addEventListener("visibilitychange", wake);
route();
