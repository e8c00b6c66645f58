"""Warnings and tracebacks go to the terminal or a log, and may quote a project or a model."""

import logging

from orbit_lsp.core.printing import harmless
from orbit_lsp.workspace.secrets import conceal


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return harmless(conceal(super().format(record)))


def start_logging() -> logging.Handler:
    """In place of Python's last resort, so that a library which keeps quiet stays so."""
    handler = logging.StreamHandler()
    handler.setLevel(logging.WARNING)
    handler.setFormatter(_Formatter())
    logging.lastResort = handler
    return handler
