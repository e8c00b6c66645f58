/** The tree of runs, each with its verdict, tasks and evidence. */

import * as vscode from "vscode";

import { awaitsReview, isQuestion, type Run, titleOf } from "./protocol";
import type { Runs } from "./runs";
import { brief, lookOf } from "./verdict";

/** A command in a run's menu gets the row, whose `id` is that of the run. */
type Row = vscode.TreeItem & { children?: Row[] };

const ROW_COMMANDS = ["apply", "undo", "cancel", "showDiff", "refine", "reject", "resume"];

/** A click while the tree is redrawn brings `undefined`, which would mean the latest run, or all. */
export function requireRow(name: string, values: unknown[]): void {
  if (ROW_COMMANDS.includes(name) && values.length && values[0] === undefined) {
    throw new Error("The runs changed as you clicked. Try again.");
  }
}

export function showRuns(runs: Runs): vscode.Disposable {
  const { Collapsed, None } = vscode.TreeItemCollapsibleState;
  // A redraw loses a click on a row's button, so progress causes none: the status item shows it.
  const redraws = new vscode.EventEmitter<void>();
  let drawn = "";
  runs.changes.event(() => {
    const rows = JSON.stringify(runs.newestFirst().map(runRow));
    if (rows !== drawn) redraws.fire();
    drawn = rows;
  });
  const view = vscode.window.createTreeView<Row>("orbit.runs", {
    showCollapseAll: true,
    treeDataProvider: {
      onDidChangeTreeData: redraws.event,
      getTreeItem: (row) => ({ ...row, collapsibleState: row.children?.length ? Collapsed : None }),
      getChildren: (parent) => parent?.children ?? runs.newestFirst().map(runRow),
    },
  });
  view.onDidChangeVisibility(({ visible }) => {
    if (visible) runs.reload().catch(() => undefined);
  });
  return view;
}

function runRow(run: Run): Row {
  const [state, iconPath] = stateOf(run);
  const when = new Date(run.started * 1000).toLocaleString(vscode.env.language);
  const folder = vscode.workspace.getWorkspaceFolder(vscode.Uri.parse(run.uri))?.name;
  const title = titleOf(run).replace(/\s+/g, " ");
  const origin = [folder, when].filter(Boolean).join(", ");
  return {
    id: run.id,
    // The state comes first, where a narrow view does not cut it off.
    label: state ? `${state}: ${title}` : title,
    description: run.diff && state !== "Failed" ? lookOf(run).word : undefined,
    iconPath,
    tooltip: [title, run.standing ?? run.error, origin].filter(Boolean).join("\n\n"),
    contextValue: abilities(run).join(" "),
    command: isQuestion(run) ? command("showAnswer", { id: run.id }) : undefined,
    children: details(run).map((row, index) => ({ ...row, id: `${run.id}/${row.id ?? index}` })),
  };
}

function stateOf(run: Run): [string, vscode.ThemeIcon] {
  const icon = (id: string, color?: string) =>
    new vscode.ThemeIcon(id, color ? new vscode.ThemeColor(color) : undefined);
  const verdict = () => icon(lookOf(run).icon, lookOf(run).color);
  if (run.applied) return ["Applied", verdict()];
  if (run.rejected) return ["Dropped", icon("circle-slash")];
  if (run.status === "cancelled") return ["Cancelled", icon("circle-slash")];
  if (run.status === "failed") return ["Failed", icon("error", "charts.red")];
  if (run.diff) return ["Proposed", verdict()];
  if (run.status === "running") return ["Running", icon("loading~spin")];
  return awaitsReview(run) ? ["Planned", icon("checklist")] : ["", icon("comment")];
}

/** The words that the menus in package.json look for. */
function abilities(run: Run): string[] {
  const isOpen = Boolean(run.diff) && !run.applied;
  const can = {
    cancel: run.status === "running",
    resume: run.resumable,
    apply: isOpen,
    undo: run.applied,
    diff: run.diff,
    refine: run.diff && run.status !== "running",
    reject: (isOpen && !run.rejected) || awaitsReview(run),
  };
  return Object.entries(can).flatMap(([word, is]) => (is ? [word] : []));
}

function details(run: Run): Row[] {
  const { id } = run;
  const outcome = run.standing ?? run.error;
  const evidence = run.evidence.map((item) =>
    row("output", item.step, command("showEvidence", id, item), item.command),
  );
  const folder = { ...row("archive", "Evidence", undefined, `${evidence.length}`), id: "evidence" };
  return [
    ...(outcome ? [saying(run.standing ? "beaker" : "error", outcome, run.check?.card)] : []),
    ...(run.summary ? [saying("note", run.summary)] : []),
    ...run.notes.map((note) => saying("info", note)),
    ...(awaitsReview(run) ? [row("checklist", "Plan", command("showPlan", { id }))] : []),
    ...(run.diff ? [row("diff", "Diff", command("showDiff", { id }))] : []),
    ...run.tasks.map((task) => row("target", task.text, command("showPlace", task))),
    ...(evidence.length ? [{ ...folder, children: evidence }] : []),
  ];
}

/** A sentence, which opens whole since the row cuts it off. */
function saying(icon: string, text: string, more = ""): Row {
  const whole = command("showText", "Details.txt", `${text}\n\n${more}`.trim());
  return { ...row(icon, brief(text), whole), tooltip: text };
}

function row(icon: string, label: string, opens?: vscode.Command, description?: string): Row {
  return {
    label: label.replace(/\s+/g, " "),
    description,
    tooltip: [label, description].filter(Boolean).join("\n"),
    iconPath: new vscode.ThemeIcon(icon),
    command: opens,
  };
}

function command(name: string, ...values: unknown[]): vscode.Command {
  return { title: "Open", command: `orbit.${name}`, arguments: values };
}
