/** Starts `orbit lsp`, sends it commands and passes on what it says. */

import * as vscode from "vscode";
import * as lsp from "vscode-languageclient/node";

import { type Messages, messageOf } from "./messages";
import { findProgram } from "./program";
import type { Argument, Result, Run } from "./protocol";
import { userSettings } from "./settings";

export const SCHEMES = ["file", "untitled"];

type ApplyEdit = (edit: lsp.ApplyWorkspaceEditParams) => Promise<lsp.ApplyWorkspaceEditResult>;
export type Review = (
  params: lsp.ApplyWorkspaceEditParams,
  apply: ApplyEdit,
) => Promise<lsp.ApplyWorkspaceEditResult>;

class Client extends lsp.LanguageClient {
  /** The extension registers the commands itself, so that they answer while the server is down. */
  override registerFeature(feature: lsp.StaticFeature | lsp.DynamicFeature<unknown>): void {
    const method = "registrationType" in feature && feature.registrationType.method;
    if (method !== lsp.ExecuteCommandRequest.method) super.registerFeature(feature);
  }
}

export class Server {
  readonly states = new vscode.EventEmitter<void>();
  readonly runs = new vscode.EventEmitter<Run>();
  readonly texts = new vscode.EventEmitter<{ id: string; text: string }>();
  /** A missing message ends the work that has this token. */
  readonly progress = new vscode.EventEmitter<{ token: string; message?: string }>();
  state: "starting" | "running" | "stopped" = "starting";
  review: Review = (params, apply) => apply(params);

  private client?: Client;
  private queue = Promise.resolve();

  constructor(
    private readonly log: vscode.LogOutputChannel,
    private readonly messages: Messages,
  ) {}

  restart(): Promise<void> {
    return (this.queue = this.stop()
      .then(() => this.start())
      .catch((error) => {
        this.log.error(messageOf(error));
        this.become("stopped");
      }));
  }

  stop(): Promise<void> {
    return (this.queue = this.queue.then(async () => {
      const old = this.client;
      this.client = undefined;
      // A server that crashed or hangs must not keep its successor from starting.
      await old?.dispose().catch(() => undefined);
    }));
  }

  /** Whether the server is up, after one more try if it was not. */
  async isReady(): Promise<boolean> {
    await this.queue;
    if (this.state === "stopped") await this.restart();
    return this.state !== "stopped";
  }

  async send<Name extends string>(name: Name, argument: Argument = {}): Promise<Result<Name>> {
    await this.queue;
    if (!this.client) throw new Error("The server is not running.");
    return this.client.sendRequest(lsp.ExecuteCommandRequest.type, {
      command: `orbit.${name}`,
      arguments: [argument],
    });
  }

  async configure(): Promise<void> {
    if (this.state !== "running") return;
    const settings = { ...userSettings(), restricted: !vscode.workspace.isTrusted || undefined };
    await this.client?.sendNotification("orbit/configure", { settings });
  }

  /** The library holds `didChange` back until its next message, so this sends an idle one. */
  async flush(): Promise<void> {
    await this.client?.sendNotification(lsp.SetTraceNotification.type, { value: "off" });
  }

  private async start(): Promise<void> {
    this.become("starting");
    const { command, options } = await findProgram();
    const client = (this.client = new Client(
      "orbit",
      "Orbit",
      { command, args: ["lsp"], options },
      {
        documentSelector: SCHEMES.map((scheme) => ({ scheme })),
        initializationOptions: { prompts: true, tickedPreview: true, shows: ["answers", "plans"] },
        outputChannel: this.log,
        revealOutputChannelOn: lsp.RevealOutputChannelOn.Never,
        middleware: this.middleware(),
      },
    ));
    client.onNotification("orbit/run", (run) => this.runs.fire(run));
    client.onNotification("orbit/text", (piece) => this.texts.fire(piece));
    client.onNotification(lsp.ShowMessageNotification.type, (said) => this.messages.tell(said));
    client.onRequest(lsp.ShowMessageRequest.type, (question) => this.messages.ask(question));
    // The library restarts a server that crashed, which then needs the settings again.
    client.onDidChangeState(({ newState }) => {
      if (client !== this.client) return;
      if (newState === lsp.State.Starting) return this.become("starting");
      if (newState !== lsp.State.Running) return this.become("stopped");
      this.state = "running";
      void this.configure().then(() => this.states.fire());
    });
    await client.start();
  }

  private middleware(): lsp.Middleware {
    return {
      handleWorkDoneProgress: (token, report, next) => {
        if (report.kind === "end") {
          // The library shows nothing, since it saw no beginning, but forgets the token.
          next(token, report);
          return this.progress.fire({ token: String(token) });
        }
        const percent = report.percentage === undefined ? "" : ` ${report.percentage}%`;
        this.progress.fire({
          token: String(token),
          message: (report.message ?? "Working") + percent,
        });
      },
      workspace: {
        handleApplyEdit: (params, next) => this.review(params, next as unknown as ApplyEdit),
      },
    };
  }

  private become(state: Server["state"]): void {
    this.state = state;
    this.states.fire();
  }
}
