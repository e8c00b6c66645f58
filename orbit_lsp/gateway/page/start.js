// The form that starts a run.

import { act } from "./api.js";
import { field, form, h, redraw } from "./dom.js";

const TARGET = "cart.py:42, cart.py:10-30 or cart.py::Cart.total";

// The labels of each kind's target and text. What ends in "(optional)" may stay empty.
const KINDS = {
  ask: { text: "Question", changesNothing: true },
  explain: { target: "Target", text: "Question (optional)", changesNothing: true },
  edit: { target: "Target", text: "Instruction" },
  fix: { target: "Target (optional)", text: "Problem (optional)" },
  document: { target: "Target", text: "What to cover (optional)" },
  tests: { target: "Target", text: "What to cover (optional)" },
  refactor: { text: "Goal (optional)" },
  hunt: { target: "Paths, one a line (optional)" },
};

export function startForm() {
  const fields = h("div.fields");
  const pick = (kind) => redraw(fields, kind, () => fieldsOf(kind));
  const kinds = Object.keys(KINDS).map((kind) => {
    const radio = { type: "radio", name: "kind", value: kind, checked: kind === "ask" };
    return h("label", h("input", radio, { change: () => pick(kind) }), h("span", kind));
  });
  pick("ask");
  return form("start", start, h("h1", "New run"), h("div.kinds", kinds), fields);
}

function fieldsOf(kind) {
  const { target, text, changesNothing } = KINDS[kind];
  const needed = (label) => ({ required: !label.endsWith("(optional)") });
  const place = kind === "hunt" ? ["textarea.code", {}] : ["input.code", { placeholder: TARGET }];
  const isRefactor = kind === "refactor";
  return [
    target && field(target, h(...place, { name: "target" }, needed(target))),
    text && field(text, h("textarea", { name: "text", rows: 3 }, needed(text))),
    isRefactor &&
      field("Or a plan in TOML (optional)", h("textarea.code", { name: "plan", rows: 6 })),
    !changesNothing && limits(),
    h(
      "div.actions",
      isRefactor && h("button.primary", { name: "plan_only", value: "yes" }, "Plan first"),
      h(isRefactor ? "button" : "button.primary", "Start"),
    ),
  ];
}

function limits() {
  return h(
    "div.pair",
    field("Check command (optional)", h("input.code", { name: "check", placeholder: "pytest -q" })),
    field("Seconds (optional)", h("input", { name: "budget", type: "number", min: 1 })),
    h("label.inline", h("input", { name: "unchecked", type: "checkbox" }), "Run no commands"),
  );
}

function start({ check, unchecked, budget, plan, plan_only, ...rest }) {
  return act("runs", {
    ...rest,
    check: unchecked ? false : check?.trim() || null,
    budget: budget ? Number(budget) : null,
    plan: plan?.trim() ? plan : null,
    plan_only: Boolean(plan_only),
  });
}
