"""The commands and their options."""

import argparse
import contextlib
from typing import Any

from orbit_lsp.core import VERSION

_TARGET = "FILE, FILE:LINE (the definition there), FILE:FIRST-LAST or FILE::Class.method"


def parse(words: list[str]) -> argparse.Namespace:
    arguments, rest = parser().parse_known_args(words or ["--help"])
    if rest:  # In one pass, argparse finds no place for the ID in `runs apply --force ID`.
        words = list(words)
        words.remove(arguments.command)
        own: argparse.ArgumentParser = arguments.parser
        return own.parse_intermixed_args(words, argparse.Namespace(command=arguments.command))
    return arguments


def parser() -> argparse.ArgumentParser:
    everywhere = argparse.ArgumentParser(add_help=False)
    add = everywhere.add_argument
    add("-C", dest="root", metavar="DIR", help="the workspace (default: the project you are in)")
    add("--model", help="a catalogue name, a Hugging Face repository or a GGUF file")
    add("--profile", help="a profile from the settings")
    add(
        "--worker",
        dest="workers",
        action="append",
        metavar="NAME",
        help="a profile or an agent; repeat it to give the order of relay",
    )
    add("--tokens", dest="token_budget", type=int, metavar="N", help="the run's token budget")
    add("--config", metavar="FILE", help="read this in place of your config.toml")
    add("--json", action="store_true", help="print one JSON object")

    changing = argparse.ArgumentParser(add_help=False)
    add = changing.add_argument
    add("--apply", action="store_true", help="write the change without asking")
    add("--commit", action="store_true", help="apply it, and commit it alone")
    add("--allow-delete", action="store_true", default=None, help="let a plan delete files")
    add("--budget", type=_positive, metavar="SECONDS", help="give up after this long")
    add = changing.add_mutually_exclusive_group().add_argument
    add("--check", metavar="COMMAND", help="test the change with this, in the sandbox")
    add("--no-check", dest="check", action="store_const", const=False, help="run no commands")

    top = argparse.ArgumentParser(prog="orbit", description="A private coding assistant.")
    top.add_argument("--version", action="version", version=f"orbit {VERSION}")
    commands = top.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, summary: str, *parents: argparse.ArgumentParser) -> Any:
        sub = commands.add_parser(
            name, help=summary, description=summary, parents=[*parents, everywhere]
        )
        sub.set_defaults(parser=sub)
        return sub.add_argument

    add = command("explain", "explain some code")
    add("target", help=_TARGET)
    add("question", nargs="?", default="", help="what you want to know")

    add = command("ask", "answer a question about the workspace")
    add("question", nargs="?", help="without one, a chat; - is standard input")
    add("--continue", dest="goes_on", action="store_true", help="go on from the last answer")
    add("--image", action="append", default=[], metavar="FILE", help="show the model a picture")

    add = command("edit", "propose a change to some code", changing)
    add("target", help=_TARGET)
    add("instruction", help="what to change")

    for name, summary in (("document", "propose a doc comment"), ("tests", "propose new tests")):
        add = command(name, summary, changing)
        add("target", help=_TARGET)
        add("wish", nargs="?", default="", help="what it should cover")

    add = command("fix", "propose a repair", changing)
    add("target", nargs="?", help=f"{_TARGET}; without one, a failing check shows the way")
    add("-m", dest="problem", default="", help="what is wrong, such as an error message")

    add = command("refine", "take the last edit further", changing)
    add("instruction", help="what else to change")
    add("--run", metavar="ID", help="an earlier edit in place of the last")

    add = command("refactor", "plan and propose a change across files", changing)
    add("goal", nargs="?", default="", help="what to change; not needed with --plan")
    add("--plan-only", action="store_true", help="print the plan and stop")
    add("--graph", action="store_true", help="draw the plan as a graph and stop")
    add("--plan", metavar="FILE", help="follow this plan; - is standard input")

    add = command("hunt", "find bugs, prove each with a test, and repair it", changing)
    add("paths", nargs="*", metavar="PATH", help="default: the whole workspace")
    add("--out", metavar="DIR", help="where the reports go")
    add("--pr", action="store_true", help="open a pull request for each fix")
    add("--watch", action="store_true", help="go on hunting in files as they change")
    add("--again", action="store_true", help="look even at what has not changed")
    add("--dismiss", metavar="FINDING", help="never report this finding again, and stop")

    add = command("search", "find definitions")
    add("query", help="words or code; - is standard input")
    add("-n", type=_count, default=10, help="how many (default 10)")

    add = command("index", "bring the index fully up to date")
    add("--tree", action="store_true", help="only list the files that Orbit may read")

    add = command("runs", "look at, apply, steer or resume stored runs", changing)
    actions = ["list", "show", "evidence", "report", "apply", "undo"]
    actions += ["resume", "cancel", "answer", "instruct"]
    add("action", nargs="?", default="list", choices=actions)
    add("id", nargs="?", help="default: the latest that fits")
    add("-m", dest="message", help="with answer: the option's number; with instruct: the words")
    add("--out", metavar="DIR", help="with report or resume: where the reports go")
    add("--pr", action="store_true", help="with report or resume: a pull request for each fix")
    add("--plan", metavar="FILE", help="with resume: follow this plan from here on")
    add("--force", action="store_true", help="with apply: even if it failed its check")
    add("--hash", help="with evidence: print the output whose hash starts so")
    add("-n", type=_count, default=20, help="with list: how many (default 20)")

    add = command("memory", "list, add or forget rules and lessons")
    add("action", nargs="?", default="list", choices=["list", "add", "forget"])
    add("text", nargs="*", help="with add: the rule; with forget: an entry's or a run's id")
    add("--all", action="store_true", help="with forget: everything, conversations included")

    add = command("model", "list the catalogue, or download a model")
    add("action", nargs="?", default="list", choices=["list", "pull"])
    add("name", nargs="?", help="default: the one set, or the best for this machine")

    command("tune", "find the fastest way to run the model on this machine, in a minute or two")
    command("status", "show the model, the host and the last run's timings")
    command("doctor", "find set-up faults, and say how to cure them")
    add = command("trust", "let this workspace's tests run, and its settings name commands")
    add("--revoke", action="store_true", help="take the trust back")
    add = command("completions", "print a shell's completion script")
    shells = ["bash", "zsh", "fish", "powershell"]
    add("shell", choices=shells, action=_PrintCompletions, help="the shell that will load it")
    command("stop", "stop the model host and the indexers")

    add = command("bench", "time edits beside llama-server and Aider")
    add("--server", default="llama-server", metavar="PROGRAM", help="llama-server, built natively")
    add("--server-options", metavar="TEXT", help="its options, in place of the best that are known")
    add("--aider", metavar="PROGRAM", help="also run Aider, on that server")
    add("--aider-tasks", type=_count, default=3, metavar="N", help="on this many (default 3)")
    add("--aider-seconds", type=_positive, default=60, metavar="S", help="for each (default 60)")
    add("--whole-files", type=_count, default=5, metavar="N", help="files to rewrite (default 5)")
    add(
        "--only",
        nargs="+",
        choices=["orbit-cold", "orbit", "function", "file", "aider"],
        help="run just these; `function` and `file` are llama-server",
    )
    add("--part", choices=["all", "tuning", "held"], default="all", help="which of the tasks")
    add("-n", type=_count, help="how many tasks (default: 63 of all, 42 of tuning, 21 of held)")
    add("--seed", type=int, default=0, help="picks the functions")
    add(
        "--code",
        action="append",
        metavar="LANGUAGE=FOLDER",
        help="python, javascript or go to draw from, in place of the machine's own; repeat it",
    )
    add("--out", metavar="FILE", help="save each row here, and resume from it")
    add("--chart", metavar="FILE", help="draw the ratios here, as SVG")

    add = command("keys", "keep API keys in the system keyring")
    add("action", nargs="?", default="list", choices=["list", "set", "forget"])
    add("name", nargs="?", default="ORBIT_API_KEY", help="the variable that it stands in for")

    add = command("serve", "run the local chat endpoints and the board")
    add("--port", type=int, help="on 127.0.0.1; 0 takes a free one")

    add = command("mcp", "run Orbit as an MCP server, or look after the servers it uses")
    actions = ["serve", "status", "probe", "sign-in", "sign-out"]
    add("action", nargs="?", default="serve", choices=actions)
    add("name", nargs="?", help="a server in the settings")

    command("acp", "run Orbit as an agent for an ACP editor")

    add = command("lsp", "run the language server on standard input and output")
    add("--stdio", action="store_true", help="accepted, as some editors always pass it")
    return top


def orbit_options(arguments: argparse.Namespace) -> dict[str, Any]:
    """The keyword arguments for `Orbit`."""
    names = ("config", "model", "profile", "allow_delete", "workers", "token_budget")
    return {name: getattr(arguments, name, None) for name in names}


class _PrintCompletions(argparse.Action):
    """Like --version, it needs no workspace, and ends the command."""

    def __call__(self, command: argparse.ArgumentParser, _: Any, shell: Any, *__: Any) -> None:
        from orbit_lsp.cli.completions import script

        print(script(parser(), shell))
        command.exit()


def _positive(text: str) -> float:
    with contextlib.suppress(ValueError):
        if (number := float(text)) > 0:
            return number
    raise argparse.ArgumentTypeError("must be a number above 0")


def _count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= 10_000:
        raise argparse.ArgumentTypeError("must be a whole number from 1 to 10000")
    return int(text)
