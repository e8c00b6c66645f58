"""Takes an English instruction apart into its requests, and tells what each points at."""

import re
from dataclasses import dataclass
from functools import cached_property

from orbit_lsp.workspace.text import words

# What a request may say, for `Clause.says`.
RESHAPES = (
    r"\b(extract|split|mov(e|ing)\b|reorder|helper|implement|async\b|whole"
    r"|(add|write|create) (an? |another )?(\w+ )?(function|method|class|test)\b)"
)
SEVERAL = r"\b(each|every\w*|all|wherever|whenever|throughout)\b"
REPLACES = r"\b(instead|rather|replac|in place of|hard-?coded)"
INSERTS = (
    r"(^|[,:] )(please )?((log|print|assert|warn|validate|check|ensure|guard|make sure)\b"
    r"|(raise|throw|return|panic|exit|bail|reject)\b.*\b(if|when|unless)\b"
    r"|(add|insert|put)\b.{0,30}\b(log|print|assertion|check|guard|statement|line|call)\b)"
    r"|^(if|when)\b.*, (raise|throw|return|panic)\b"
)
ADDS = r"(^|[,:] )(add|insert|pass)\b"
_OF_FUNCTION = r"\b(?! (of|in|inside) (?!(the|this) (function|method|body|code)))"
AT_START = (
    rf"\b((at|to|near) the (very )?(start|top|beginning)|first (line|statement|thing))"
    rf"{_OF_FUNCTION}|\b(before (doing )?anything|on entry|up front)|^(start|begin) (by|with)"
)
AT_END = rf"\b((at|to|near) the (very )?(end|bottom)|last (line|statement|thing)){_OF_FUNCTION}"
BESIDE = r"\b(before|after|above|below|inside|around)\b[^,]*"
CALLS = r"\bcalls? (to|of) \S+$|\b(the|each|every|all) \S+ calls?$"
SIGNATURE = r"\b(param(eter)?s?|arguments?|signature|hints?|annotat\w+|return type|decorat\w+)\b"
ADDS_PARAMETER = r"\b(add|accept|take|give|introduce)\b.*\b(param(eter)?|arg(ument)?|signature)s?\b"
NAMES = r"\b(variable|name|identifier)s?\b"
WORDING = r"typo|spell|grammar|translat|wording|long lines|line length"
PURPOSE = r"\b(that|which|so|controll?\w*|to (?!(the|this|it|true|false|none|nil|null)\b)[a-z]+)\b"

_QUOTED = re.compile(r"`+([^`]+)`+|\"([^\"]+)\"|(?<!\w)'([^']+)'(?!\w)|“([^”]+)”")
_CODE = re.compile(r"\b[\w.]+\((?:[^()]|\([^()]*\))*\)|(?<= )[=!<>+*/&|?-]{2,3}(?![\w=])")
_SLOT = re.compile(r"§(\d+)")
_BREAK = re.compile(r"[.;!?](?:\s+|$)|\n|,? (?:and|but|then|also|plus) (?:then |also )?", re.I)
# A comma starts another request, unless what stands on either side cannot be one.
_LEADS_UP = re.compile(
    r"(.*: )?((right|just|immediately) )?(at|in|inside|on|before|after|if|when|whenever|where"
    r"|first|instead|as|for|once|please)\b",
    re.I,
)
_TRAILS = re.compile(
    r"(an?|so|which|that|with|as|at|in|not|instead|rather|like|saying|default\w*|right|just"
    r"|before|after|if|when|because|since|please|e\.g|i\.e)\b",
    re.I,
)
_ASKS_NOTHING = re.compile(
    r"(keep|leave) (the rest|everything|.*(alone|as it is|unchanged|untouched|unused)$)|thank"
    r"|(change )?nothing else"
    r"|(do not|don't) (change|touch|modify|use it)|(correct|fix|mend) (it|that|them)$",
    re.I,
)
# The part of a request that tells what is to be, and so is not to be looked for.
_OUTCOME = re.compile(
    r"\b(?:replace|swap)\b.+?(\b(?:with|by|for) \S+$)"
    r"|\b(?:change|rename|set|switch|update|reword)\b.+(\b(?:to|into|as) \S+$)"
    r"|\b(?:use|call|say) (\S+) (?:instead|rather|in place)",
    re.I,
)
_LIKE_CODE = re.compile(r"_|\w\.\w|\d|[a-z][A-Z]|[A-Z]{2}")
_POINTED_AT = re.compile(
    r"(?=\b(?:the|to|of|variable|local|constant|field|parameter|argument|calls?|calling|rename"
    r"|replace|remove|delete|before|after|if|when) (\w+))",
    re.I,
)
_COMMON = words(
    "with by from as at and or not a an the it its is in to of on for if else each every all "
    "any this that new first last final start end top name names value variable local function "
    "method code line lines type string error errors message call calls case bug loop return "
    "body default comment same other list number argument arguments parameter condition result "
    "self use true false none null nil "
)
_ENGLISH = words("the to of and with if when")
# Articles and joining words of other languages, whose sentences may well be all ASCII.
_FOREIGN = words(
    "und der die das den mit durch auf et le la les des avec par y el los las con por para e os "
    "com il gli di en het een met dan yang och og"
)


@dataclass(frozen=True)
class Clause:
    text: str
    """With `§0`, `§1` and so on in the place of what the instruction quotes."""
    quotes: list[str]

    def says(self, *patterns: str) -> bool:
        return any(re.search(pattern, self.text, re.I) for pattern in patterns)

    def part(self, pattern: str) -> "Clause":
        found = re.search(pattern, self.text, re.I)
        return Clause(found[0] if found else "", self.quotes)

    @cached_property
    def terms(self) -> list[str]:
        """What it quotes, or spells as only code is spelled."""
        quoted = [self.quotes[int(number)] for number in _SLOT.findall(self._subject)]
        spelled = re.findall(r"\w+(?:\.\w+)*", _SLOT.sub("", self._subject))
        return [term.removesuffix("()") for term in quoted] + [
            word
            for place, word in enumerate(spelled)
            if _LIKE_CODE.search(word) or (place and word.istitle() and word.lower() not in _COMMON)
        ]

    @cached_property
    def nouns(self) -> list[str]:
        """Plain words that stand where a name would."""
        return [word for word in _POINTED_AT.findall(self._subject) if word.lower() not in _COMMON]

    @cached_property
    def _subject(self) -> str:
        if not (found := _OUTCOME.search(self.text)):
            return self.text
        start, end = found.span(found.lastindex or 0)
        return self.text[:start] + self.text[end:]


def is_foreign(instruction: str) -> bool:
    """In another language than English, there is no telling how many requests it holds."""
    said = words(_QUOTED.sub(" ", instruction).lower())
    return not all(map(str.isascii, said)) or bool(said & _FOREIGN and not said & _ENGLISH)


def clauses(instruction: str) -> list[Clause]:
    quotes: list[str] = []

    def slot(found: re.Match[str]) -> str:
        text = found[found.lastindex or 0]
        quotes.append(_SLOT.sub(lambda inner: f'"{quotes[int(inner[1])]}"', text))
        runs_on = found.string[found.end() : found.end() + 1].isdigit()
        return f"§{len(quotes) - 1}" + " " * runs_on

    masked = _CODE.sub(slot, _QUOTED.sub(slot, instruction.replace("§", " ")))
    texts: list[str] = []
    for sentence in _BREAK.split(masked):
        first, *rest = sentence.strip().split(", ")
        texts.append(before := first)
        for piece in rest:
            if _LEADS_UP.match(before) or _TRAILS.match(piece):
                texts[-1] += f", {piece}"
            else:
                texts.append(piece)
            before = piece
    return [Clause(text, quotes) for text in texts if text and not _ASKS_NOTHING.match(text)]
