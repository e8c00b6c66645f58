/** A refactor's plan as a document that the user edits, and then follows or drops. */

import * as vscode from "vscode";

import { codeColumn } from "./documents";
import { awaitsReview, type Run } from "./protocol";
import type { Runs } from "./runs";
import type { Server } from "./server";
import type { Typing } from "./typing";

const SCHEME = "orbit-plan";

const uriOf = (id: string) => vscode.Uri.from({ scheme: SCHEME, path: "/Plan.toml", query: id });

export class Plans {
  /** The id of the run that follows each open plan, by the id of the run that made it. */
  private readonly followers = new Map<string, string>();
  private readonly lenses = new vscode.EventEmitter<void>();

  constructor(
    context: vscode.ExtensionContext,
    private readonly server: Server,
    private readonly runs: Runs,
    private readonly typing: Typing,
  ) {
    server.states.event(() => {
      if (server.state === "running") return;
      this.followers.clear();
      this.lenses.fire();
    });
    server.runs.event((run) => void this.update(run));
    context.subscriptions.push(
      vscode.workspace.registerFileSystemProvider(SCHEME, new PlanFiles(server)),
      vscode.languages.registerCodeLensProvider(
        { scheme: SCHEME },
        {
          onDidChangeCodeLenses: this.lenses.event,
          provideCodeLenses: ({ uri }) => this.offer(uri),
        },
      ),
    );
  }

  /** For a user who has typed since `asked`, it opens to the side and leaves the focus alone. */
  async show(id: string, asked = Date.now()): Promise<void> {
    const document = await vscode.workspace.openTextDocument(uriOf(id));
    // VS Code has no TOML of its own.
    if (document.languageId === "plaintext") {
      await vscode.languages.setTextDocumentLanguage(document, "ini");
    }
    const preserveFocus = this.typing.since(asked);
    const viewColumn = preserveFocus ? vscode.ViewColumn.Beside : codeColumn();
    await vscode.window.showTextDocument(document, { preview: false, viewColumn, preserveFocus });
  }

  /** The plan stays open until there is a proposal, so that a mistake in it can be mended. */
  async follow(uri = vscode.window.activeTextEditor?.document.uri): Promise<void> {
    if (uri?.scheme !== SCHEME || this.followers.has(uri.query)) return;
    const document = await vscode.workspace.openTextDocument(uri);
    await document.save();
    const { id } = await this.server.send("refactor", { id: uri.query, plan: document.getText() });
    this.followers.set(uri.query, id);
    this.lenses.fire();
    // The run may have ended before its id came back.
    const run = this.runs.get(id);
    if (run) await this.update(run);
  }

  async drop(uri = vscode.window.activeTextEditor?.document.uri): Promise<void> {
    if (uri?.scheme !== SCHEME) return;
    const follower = this.followers.get(uri.query);
    if (follower) await this.server.send("cancel", { id: follower });
    await close(uri.query);
    await this.server.send("reject", { id: uri.query });
  }

  private async update(run: Run): Promise<void> {
    const [planner] = [...this.followers].find(([, id]) => id === run.id) ?? [];
    if (!planner) return awaitsReview(run) ? this.show(run.id, run.started * 1000) : undefined;
    if (run.diff || run.status !== "running") this.followers.delete(planner);
    this.lenses.fire();
    if (run.diff && run.status !== "failed") await close(planner);
  }

  private offer(uri: vscode.Uri): vscode.CodeLens[] {
    const lens = (title: string, command: string, argument: unknown = uri) =>
      new vscode.CodeLens(new vscode.Range(0, 0, 0, 0), { title, command, arguments: [argument] });
    const id = this.followers.get(uri.query);
    return id
      ? [lens("Following the plan…", ""), lens("$(stop-circle) Cancel", "orbit.cancel", { id })]
      : [
          lens("$(play) Follow the Plan", "orbit.followPlan"),
          lens("$(trash) Drop It", "orbit.dropPlan"),
        ];
  }
}

async function close(id: string): Promise<void> {
  const isPlan = (uri: vscode.Uri) => uri.scheme === SCHEME && uri.query === id;
  // Closing an unsaved document would ask what to do with it.
  await vscode.workspace.textDocuments.find(({ uri, isDirty }) => isDirty && isPlan(uri))?.save();
  const tabs = vscode.window.tabGroups.all
    .flatMap((group) => group.tabs)
    .filter(({ input }) => input instanceof vscode.TabInputText && isPlan(input.uri));
  await vscode.window.tabGroups.close(tabs, true);
}

/** Plans as files in memory. One that has not been saved is read from its run. */
class PlanFiles implements vscode.FileSystemProvider {
  readonly onDidChangeFile = new vscode.EventEmitter<vscode.FileChangeEvent[]>().event;
  private readonly saved = new Map<string, Uint8Array>();

  constructor(private readonly server: Server) {}

  async readFile({ query: id }: vscode.Uri): Promise<Uint8Array> {
    return this.saved.get(id) ?? Buffer.from((await this.server.send("show", { id })).plan ?? "");
  }

  writeFile({ query: id }: vscode.Uri, content: Uint8Array): void {
    this.saved.set(id, content);
  }

  stat({ path }: vscode.Uri): vscode.FileStat {
    const type = path === "/" ? vscode.FileType.Directory : vscode.FileType.File;
    return { type, ctime: 0, mtime: 0, size: 0 };
  }

  readonly watch = () => new vscode.Disposable(() => undefined);
  readonly readDirectory = () => [];
  readonly createDirectory = refuse;
  readonly delete = refuse;
  readonly rename = refuse;
}

function refuse(uri: vscode.Uri): never {
  throw vscode.FileSystemError.NoPermissions(uri);
}
