"""Orbit: a private coding assistant for any editor, on a local model."""

from typing import TYPE_CHECKING, Any

from orbit_lsp.core import VERSION as __version__

if TYPE_CHECKING:
    from orbit_lsp.runs.orbit import Orbit

__all__ = ["Orbit", "__version__"]


def __getattr__(name: str) -> Any:
    # The language server answers `initialize` before the engine is loaded.
    if name == "Orbit":
        from orbit_lsp.runs.orbit import Orbit

        return Orbit
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
