/** The shapes in docs/protocol.md, as far as this client reads them. */

import type { Range } from "vscode-languageclient/node";

/** The one object that every `orbit.*` command takes. */
export interface Argument {
  uri?: string;
  range?: Range;
  instruction?: string;
  diagnostics?: { range: Range; message: string }[];
  anywhere?: boolean;
  plan?: string;
  id?: string;
  hash?: string;
  force?: boolean;
}

export interface Place {
  text: string;
  uri: string;
  line: number;
}

export interface Evidence {
  step: string;
  command: string;
  hash: string;
}

export interface Run {
  id: string;
  uri: string;
  kind: string;
  request: string;
  started: number;
  status: "running" | "completed" | "answered" | "failed" | "cancelled";
  answer: string | null;
  diff: string | null;
  files: string[];
  verdict: "passed" | "failed" | "unchecked" | null;
  check: { card: string } | null;
  standing: string | null;
  error: string | null;
  plan: string | null;
  summary: string | null;
  notes: string[];
  applied: boolean;
  rejected: boolean;
  resumable: boolean;
  speed: number | null;
  conversation: string | null;
  subject: Place | null;
  links: Place[];
  tasks: Place[];
  evidence: Evidence[];
}

export interface Hit {
  uri: string;
  path: string;
  symbol: string | null;
  start: number;
}

export interface Status {
  model: string | null;
}

export interface Results {
  runs: { runs: Run[] };
  search: { hits: Hit[] };
  show: Run & { output: string };
  undo: Run;
  status: Status;
  model: Status;
  cancel: { cancelled: string[] };
}

export type Result<Name> = Name extends keyof Results ? Results[Name] : { id: string };

export const isQuestion = (run: Run) => run.kind === "explain" || run.kind === "ask";
export const awaitsReview = (run: Run) =>
  run.status === "answered" && Boolean(run.plan) && !run.rejected;

/** An explanation that has no question has its subject as its request. */
export const isBare = (run: Run) => run.kind === "explain" && run.request === run.subject?.text;
export const titleOf = (run: Run) =>
  isBare(run) ? `Explain ${run.request}` : run.request.trim() || run.kind;
