"""Boxes and text as SVG, and that as PNG. The font has one width, so every fit is exact."""

import textwrap
import unicodedata
from importlib.resources import files
from xml.sax.saxutils import escape

WIDTH, HEIGHT = 1280, 720
_ADVANCE = 0.6
"""The width of a character, as a share of the font's size."""
_FONT = "IBM Plex Mono"


class Canvas:
    def __init__(self, background: str) -> None:
        self._parts: list[str] = []
        self.box(0, 0, WIDTH, HEIGHT, background, radius=0)

    def box(
        self, x: float, y: float, w: float, h: float, fill: str, edge: str = "none", radius: int = 8
    ) -> None:
        self._parts.append(
            f'<rect x="{x}" y="{y}" width="{w}" height="{h}" rx="{radius}" fill="{fill}" '
            f'stroke="{edge}" stroke-width="1.5"/>'
        )

    def stroke(self, x: float, y: float, path: str, colour: str) -> None:
        self._parts.append(
            f'<path d="M{x} {y} {path}" fill="none" stroke="{colour}" stroke-width="2.5" '
            'stroke-linecap="round" stroke-linejoin="round"/>'
        )

    def text(
        self, x: float, y: float, text: str, size: int, colour: str, room: float, bold: bool = False
    ) -> float:
        """Cut short to fit `room`. Returns where it ends."""
        weight = "bold" if bold else "normal"
        for run in _runs(fitted(text, columns_in(room, size))):
            self._parts.append(
                f'<text x="{x:.1f}" y="{y}" font-size="{size}" fill="{colour}" '
                f'font-weight="{weight}">{escape(run)}</text>'
            )
            x += span(run, size)
        return x

    def paragraph(
        self, x: float, y: float, text: str, size: int, colour: str, room: float, most: int
    ) -> None:
        for number, line in enumerate(wrapped(text, columns_in(room, size), most)):
            self.text(x, y + number * size * 1.4, line, size, colour, room)

    def svg(self) -> str:
        return (
            f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{HEIGHT}" '
            f'font-family="{_FONT}, monospace" xml:space="preserve">{"".join(self._parts)}</svg>'
        )


def png(svg: str) -> bytes:
    """The machine's fonts only supply the characters that Orbit's own lacks."""
    from resvg_py import svg_to_bytes

    folder = files("fontpkg_ibm_plex_mono") / "files"
    fonts = [str(folder / f"IBMPlexMono-{weight}.ttf") for weight in ("Regular", "Bold")]
    return svg_to_bytes(svg, font_files=fonts)


def span(text: str, size: int) -> float:
    return _columns(text) * size * _ADVANCE


def columns_in(room: float, size: int) -> int:
    return max(int(room / (size * _ADVANCE) + 0.01), 1)


def fitted(text: str, columns: int) -> str:
    if len(text) <= 2 * columns and _columns(text) <= columns:
        return text
    text = text[: columns - 1]
    while _columns(text) >= columns:
        text = text[:-1]
    return f"{text}…"


def fitted_end(text: str, columns: int) -> str:
    """For a path, whose end tells most."""
    return fitted(text[::-1], columns)[::-1]


def wrapped(text: str, columns: int, most: int) -> list[str]:
    text = text[: 2 * columns * most]
    columns = max(columns * len(text) // max(_columns(text), len(text), 1), 1)
    lines = [
        line
        for paragraph in text.splitlines()
        for line in textwrap.wrap(paragraph, columns, break_on_hyphens=False)
    ]
    if len(lines) > most:
        lines[most - 1 :] = [fitted(" ".join(lines[most - 1 :]), columns)]
    return lines


def _columns(text: str) -> int:
    return sum(
        0 if unicodedata.combining(c) else 1 + (unicodedata.east_asian_width(c) in "WF")
        for c in text
    )


def _runs(text: str) -> list[str]:
    """A character from another font stands alone, or it would shift or restyle its neighbours."""
    runs = [""]
    for character in unicodedata.normalize("NFC", text):
        if character < "\u0180" or character == "…":
            runs[-1] += character
        else:
            runs += [character, ""]
    return list(filter(None, runs))
