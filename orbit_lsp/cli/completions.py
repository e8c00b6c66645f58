"""The script with which a shell completes commands, options and paths."""

import argparse

import shtab

_PATHS = {"target": shtab.FILE, "PATH": shtab.FILE, "FILE": shtab.FILE, "DIR": shtab.DIRECTORY}


def script(parser: argparse.ArgumentParser, shell: str) -> str:
    _mark_paths(parser)
    return shtab.complete(parser, shell)


def _mark_paths(parser: argparse.ArgumentParser) -> None:
    for action in parser._actions:
        if kind := _PATHS.get(str(action.metavar or action.dest)):
            vars(action)["complete"] = kind
        if isinstance(action.choices, dict):
            for command in action.choices.values():
                _mark_paths(command)
