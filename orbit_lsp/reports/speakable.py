"""Code as one would read it out to a colleague."""

import re

from orbit_lsp.reports.prose import pieces
from orbit_lsp.workspace.secrets import STAND_IN

_MOST_WORDS, _MOST_PROSE_WORDS, _LONGEST_WORD, _MOST_DIGITS = 24, 45, 20, 7
_SIGNS = {
    "===": "equals",
    "!==": "is not",
    "==": "equals",
    "!=": "is not",
    "=>": "gives",
    "<=": "less than or equal to",
    ">=": "greater than or equal to",
    "->": "gives",
    "<": "less than",
    ">": "greater than",
    "&&": "and",
    "||": "or",
    "??": "or else",
    "+=": "plus equals",
    "-=": "minus equals",
    "*=": "times equals",
    "/=": "divide equals",
    "++": "plus plus",
    "--": "minus minus",
    "**": "to the power of",
    "//": "floor divided by",
    "<<": "shifted left by",
    ">>": "shifted right by",
    "...": "and so on",
    ">>>": "",
    "+": "plus",
    "-": "minus",
    "*": "times",
    "/": "divided by",
    "%": "modulo",
    "=": "equals",
    "!": "not",
    "&": "bitwise and",
    "|": "bitwise or",
    "^": "exclusive or",
    ".": "dot",
    ",": ",",
    ":": ",",
    ";": ",",
    "?": "then",
    "→": "gives",
    "// =>": "gives",
    "// ->": "gives",
}
_SHORT_FORMS = {
    "len": "length",
    "str": "string",
    "elif": "else if",
    "def": "define",
    "const": "constant",
    "idx": "index",
    "abs": "absolute value",
    "py": "P Y",
    "ts": "T S",
    "js": "J S",
    "pytest": "pie test",
    "nan": "not a number",
    "isinstance": "is instance",
}
_IN_NUMBERS = {":": "colon", ".": "dot", ",": "comma", "/": "slash", "-": "dash"}
_TOKEN = re.compile(
    r"""(?P<text>(?<!\w)(?:"[^"]*"|'[^']*'))|(?P<number>\d+(?:\.\d+)?(?!\w))|(?P<name>\w+)"""
    rf"|(?P<sign>\[\]|\{{\}}|\(\)|{'|'.join(map(re.escape, sorted(_SIGNS, key=len)[::-1]))}|\S)"
)
_NAME_PARTS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_PATH = re.compile(r"(?:[\w.@-]+/)*([\w.-]+)\.(py|[cm]?[jt]sx?|go|rs|java|c|h|cpp|rb|md|toml)")
_CODE_IN_PROSE = re.compile(r"(\S*(?:\w[_.(/]\w|::|[a-z][A-Z])\S*?(?=[.,;:]?(?:\s|$)))")


def speakable(sentence: str) -> str:
    """Only words and plain punctuation, so that no speech program reads anything as a command."""
    said = []
    for text, is_code in pieces(STAND_IN.sub("a hidden value", sentence)):
        for number, part in enumerate([text] if is_code else _CODE_IN_PROSE.split(text)):
            is_prose = not (is_code or number % 2)
            said.append(_prose(part) if is_prose else f" {_code(part)} ")
    line = re.sub(r"\s+([,.:;?!])", r"\1", " ".join("".join(said).split()))
    line = line if line.endswith(("?", "!")) else f"{line.rstrip('.')}."
    return re.sub(r"[,:;]+([,.:;])", r"\1", line).lstrip(",.:; ")


def _prose(text: str) -> str:
    text = re.sub(r"[^\w\s,.:;?!'%-]|_", " ", text)
    text = re.sub(rf"\w{{{_LONGEST_WORD},}}", "a long word", text)
    return _cut(text, _MOST_PROSE_WORDS)


def _code(text: str) -> str:
    if path := _PATH.fullmatch(text.partition("::")[0]):
        rest = _code(text.partition("::")[2]) if "::" in text else ""
        return f"{_name(path[1])} dot {_name(path[2])}" + f", {rest}" * bool(rest)
    said, follows_value = [], False
    brackets: list[str] = []
    for token in _TOKEN.finditer(text[:1000]):
        kind, value = token.lastgroup, token[0]
        if value == ":" and brackets[-1:] in (["["], ["{"]):
            said.append("colon" if brackets[-1] == "[" else "")
        elif kind == "sign":
            said.append(_sign(value, follows_value))
            brackets = [*brackets, value] if value in "([{" else brackets
            brackets = brackets[:-1] if value in ")]}" else brackets
        elif kind == "text":
            said.append(
                _text(value[1:-1], "" if "[" in brackets or "{" in brackets else "the text")
            )
        else:
            said.append(_number(value) if kind == "number" else _name(value))
        is_keyword = value in ("return", "in", "if", "and", "or", "not", "else", "while", "assert")
        follows_value = (kind != "sign" and not is_keyword) or value in (")", "]")
    return _cut(" ".join(said).strip(" ,"), _MOST_WORDS) or "punctuation"


def _sign(sign: str, follows_value: bool) -> str:
    if follows_value:
        return {"(": "of", "[": "at"}.get(sign) or _SIGNS.get(sign, "")
    opening = {"[": "the list", "[]": "an empty list", "{}": "an empty collection", "//": ""}
    return opening.get(sign, _SIGNS.get(sign, ""))


def _text(content: str, label: str) -> str:
    """Among letters the words will do, but between digits each sign counts."""
    content = re.sub(r"(?<=\d)[:.,/-](?=\d)", lambda sign: f" {_IN_NUMBERS[sign[0]]} ", content)
    if words := " ".join(map(_name, re.findall(r"\w+", content))):
        return f"{label} {words}"
    return "an empty string" if not content else "a space" if content.isspace() else "punctuation"


def _number(digits: str) -> str:
    whole, _, fraction = digits.partition(".")
    if len(whole) > _MOST_DIGITS:
        return f"a number of {len(whole)} digits"
    if not fraction:
        return whole
    return f"{'about ' * (len(fraction) > 4)}{whole} point {' '.join(fraction[:4])}"


def _name(name: str) -> str:
    words = []
    for part in _NAME_PARTS.findall(name):
        if len(part) > (_MOST_DIGITS if part.isdecimal() else _LONGEST_WORD):
            part = "something long"
        words.append(
            _SHORT_FORMS.get(part.lower(), part.lower() if len(part) > 1 else part.upper())
        )
    return " ".join(words)


def _cut(text: str, most: int) -> str:
    words = [match.start() for match in re.finditer(r"\w+", text)]
    return text if len(words) <= most else f"{text[: words[most]].rstrip(' ,')}, and so on,"
