/** The runs that the server has told of. Every view draws from here. */

import * as vscode from "vscode";

import type { Run } from "./protocol";
import type { Server } from "./server";

export class Runs {
  readonly changes = new vscode.EventEmitter<void>();
  /** The latest progress message of each piece of work, by its token. */
  readonly progress = new Map<string, string>();
  private byId = new Map<string, Run>();

  constructor(private readonly server: Server) {
    server.runs.event((run) => {
      this.byId.set(run.id, run);
      this.changes.fire();
    });
    server.progress.event(({ token, message }) => {
      if (message === undefined) this.progress.delete(token);
      else this.progress.set(token, message);
      this.changes.fire();
    });
    server.states.event(() => {
      if (server.state === "running") return void this.reload().catch(() => undefined);
      this.progress.clear();
      this.byId.clear();
      this.changes.fire();
    });
  }

  get(id: string | undefined): Run | undefined {
    return this.byId.get(id ?? "");
  }

  newestFirst(): Run[] {
    return [...this.byId.values()].sort((a, b) => b.started - a.started);
  }

  /** Also finds the runs of the command line and of other windows. */
  async reload(): Promise<void> {
    const before = new Map(this.byId);
    const { runs } = await this.server.send("runs");
    const toldMeanwhile = [...this.byId.values()].filter((run) => before.get(run.id) !== run);
    this.byId = new Map([...runs, ...toldMeanwhile].map((run) => [run.id, run]));
    this.changes.fire();
  }
}
