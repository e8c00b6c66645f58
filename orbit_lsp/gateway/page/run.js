// One run: what it waits for, its plan, proposal and evidence, and what the user can do about it.

import { act, call, guestRun } from "./api.js";
import { diffView } from "./diff.js";
import { button, complain, count, form, h, redraw, section, stateOf, tag, when } from "./dom.js";
import { graphView } from "./graph.js";

const BUTTONS = {
  apply: "Apply",
  resume: "Resume",
  reject: "Reject",
  undo: "Undo",
  cancel: "Cancel",
};
const FOR_GUESTS = ["apply", "reject", "cancel"];
const SAYINGS = {
  refine: ["Refine", "What else should change?"],
  ask: ["Ask", "A follow-up question"],
  instruct: ["Instruct", "Add to the instruction of whatever is not written yet"],
};

export function runView(id) {
  const node = h("article"),
    slots = {};
  const path = `runs/${encodeURIComponent(id)}`;
  let chosen = null;

  function part(name, data, draw) {
    slots[name] ??= node.appendChild(h(`div.${name}`));
    redraw(slots[name], data, draw);
  }

  function update(run) {
    const can = run.can.filter((action) => !guestRun() || FOR_GUESTS.includes(action));
    const saying = Object.keys(SAYINGS).find((action) => can.includes(action));
    const task = run.tasks.find((each) => each.id === chosen);
    const width = node.clientWidth - 26;
    const choose = (taskId) => ((chosen = taskId === chosen ? null : taskId), update(run));
    const listed = (name, draw) => part(name, run[name], () => run[name].length > 0 && draw());
    const words = [run.error, run.summary, run.answer !== run.plan && run.answer];

    part("head", [run.request, stateOf(run), run.verdict, run.metrics], () => head(run));
    part("actions", [can, run.proposal], () => buttons(path, can, run.proposal));
    part("progress", run.progress, () => run.progress && h("p.muted", run.progress));
    listed("questions", () => run.questions.map((asked) => question(path, asked)));
    part("words", words, () => ["error", "", ""].map((kind, at) => prose(kind, words[at])));
    listed("notes", () => lines("Notes", run.notes));
    listed("instructions", () => lines("Your instructions", run.instructions));
    part("tasks", [run.tasks, chosen, width], () => plan(run.tasks, width, chosen, choose));
    part("task", task, () => task && taskCard(path, task));
    part("editor", [run.plan, can.includes("follow")], () => planText(path, run.plan, can));
    listed("findings", () => section("Findings", run.findings.map(finding)));
    listed("phases", () => section("Phases", phases(run.phases)));
    listed("decisions", () =>
      section("Supervisor's decisions", h("ol.log", run.decisions.map(decision))),
    );
    part(
      "check",
      run.check,
      () => run.check && section("Check", h("div.card", check(path, run.check))),
    );
    part("proposal", run.proposal, () => run.diff && section("Proposal", diffView(run.diff)));
    listed("evidence", () =>
      section(
        "Evidence",
        run.evidence.map((item) => evidence(path, item)),
      ),
    );
    part("saying", saying, () => saying && say(path, saying));
  }

  return { id, node, update };
}

const prose = (kind, text) => text && h(`p.card.prose.${kind}`, text);
const withCode = (text) => text.split("`").map((piece, at) => (at % 2 ? h("code", piece) : piece));
const lines = (heading, texts) =>
  section(
    heading,
    h(
      "ul.log",
      texts.map((t) => h("li.prose", t)),
    ),
  );

function head(run) {
  const { seconds, prompt_tokens, generated_tokens } = run.metrics;
  const cost = `${seconds.toFixed(1)} s, ${count(prompt_tokens + generated_tokens, "token")}`;
  return [
    h("a.back", { href: "#" }, "← Runs"),
    h("h1", run.request || "Follow a plan"),
    h(
      "p.facts",
      [tag(stateOf(run)), tag(run.verdict), h("span", run.kind), h("code", run.id)],
      [h("time", when(run.started)), run.status !== "running" && h("span", cost)],
      run.parent && !guestRun() && h("a", { href: `#run=${run.parent}` }, "Found by a hunt"),
    ),
  ];
}

function buttons(path, can, proposal) {
  return Object.entries(BUTTONS)
    .filter(([action]) => can.includes(action))
    .map(([action, label]) => {
      const kind = ["apply", "resume"].includes(action) ? "primary" : "";
      return button(label, () => act(`${path}/${action}`, { proposal }), kind);
    });
}

function question(path, { id, text, options }) {
  const answer = (label, option) =>
    button(label, () => act(`${path}/answer`, { question: id, option }));
  return h("div.card.question", h("p.prose", text), h("div.actions", options.map(answer)));
}

function say(path, action) {
  const [label, placeholder] = SAYINGS[action];
  return form(
    "say",
    (values, node) => act(`${path}/${action}`, values).then(() => node.reset()),
    h("input", { name: "text", required: true, placeholder, "aria-label": placeholder }),
    h("button", label),
  );
}

function plan(tasks, width, chosen, choose) {
  const states = [...new Set(tasks.map((task) => task.state))];
  const tally = states.map((state) => `${tasks.filter((t) => t.state === state).length} ${state}`);
  const heading = ["Plan", h("small", tally.join(", "))];
  return (
    tasks.length > 0 &&
    section(heading, h("div.card.canvas", graphView(tasks, width, chosen, choose)))
  );
}

function planText(path, text, can) {
  if (!can.includes("follow")) {
    return text && h("details.file", h("summary", "The plan in TOML"), h("pre", text));
  }
  const area = h("textarea.code", { name: "text", rows: 16, "aria-label": "Plan in TOML" }, text);
  const follow = (values) => act(`${path}/follow`, values);
  return form("fields", follow, area, h("div.actions", h("button.primary", "Follow this plan")));
}

function taskCard(path, task) {
  const facts = { Worker: task.worker, Scope: task.scope.join(", "), After: task.after.join(", ") };
  return h(
    "div.card",
    h("h3", tag(task.state), h("code", task.id), task.title),
    terms({ ...facts, Reason: task.reason }),
    task.checks.length
      ? task.checks.map((each) => check(path, each))
      : h("p.muted", "No evidence yet."),
  );
}

function terms(facts) {
  const given = Object.entries(facts).filter(([, value]) => value);
  return h(
    "dl",
    given.map(([name, value]) => [h("dt", name), h("dd", value)]),
  );
}

function check(path, { verdict, summary, card, evidence: hash, command }) {
  const output = hash && evidence(path, { step: "output of", command, hash });
  return [h("p", tag(verdict), " ", withCode(summary)), card && h("pre", card), output];
}

/** A command's output is fetched when it is first opened. */
function evidence(path, { step, command, hash }) {
  const output = h("pre");
  const fill = (reply) => (output.textContent = reply.output || "(no output)");
  const toggle = () =>
    output.textContent || call(`${path}/evidence/${hash}`).then(fill, (e) => complain(e.message));
  const summary = h(
    "summary",
    h("span.muted", step),
    h("code", command),
    h("small", hash.slice(0, 8)),
  );
  return h("details.file", { toggle }, summary, output);
}

function decision({ at, task, worker, cause, successor, detail }) {
  const what = task ? `task ${task}` : "the work";
  const relief = successor
    ? [h("b", successor), ` takes over ${what}.`]
    : `Nobody is left for ${what}.`;
  const then = successor === worker ? `It is waited for, and keeps ${what}.` : relief;
  const line = [h("b", worker), ` failed (${cause}). `, then];
  return h("li", h("time", when(at)), h("p", line), h("p.muted", detail));
}

function finding(found) {
  const code = (text) => text && h("code", text);
  const at = ({ path, line }) => `${path}:${line}`;
  const label = found.fixed ? "Review the fix and its test" : "No fix was found. Review the test";
  return h(
    "div.card",
    h("h3", tag(found.severity), found.title, found.is_doubtful && tag("doubtful")),
    terms({
      Where: code(`${at(found)} ${found.symbol}`),
      Input: code(found.call),
      Expected: code(found.expected),
      Observed: code(found.observed),
      Basis: `${found.basis} (${at(found.basis_at)})`,
      Path: found.trace.map(at).join(" → "),
    }),
    !guestRun() && h("a", { href: `#run=${found.run}` }, label),
  );
}

function phases(rows) {
  const cells = (cell, values) =>
    h(
      "tr",
      values.map((value) => h(cell, value.toLocaleString())),
    );
  return h(
    "div.card",
    h(
      "table.figures",
      cells("th", ["Phase", "Taken", "Kept", "Tokens", "Seconds"]),
      rows.map((row) =>
        cells("td", [row.name, row.taken, row.kept, row.tokens, row.seconds.toFixed(1)]),
      ),
    ),
  );
}
