"""Reads the goals that are worded in a known English form."""

import re
from dataclasses import dataclass, replace
from typing import Literal

_Q = r"[`'\"]?"
_THING = rf"{_Q}([\w$][\w$./:-]*?)(?:\(\))?{_Q}(?![\w$/:-]|\.\w)"
_NAME = rf"{_Q}([^\W\d][\w$]*){_Q}"
_KINDS = (
    "function|method|class|attribute|field|property|variable|constant|parameter|param|argument|arg"
)
_DESCRIBED = (
    rf"(?:(?:the|all|every|each|its|our|an?|helper|private|public|global|local|keyword|instance"
    rf"|file|module|package|folder|directory|type|interface|symbol|name|called|named|unused"
    rf"|(?:all|uses?|occurrences?)(?: of)?|(?:{_KINDS})s?)\s+)*"
)
_NOUN = rf"(?:\s+(?:{_KINDS}|file|module|package|folder|helper))?"
_PLACE = rf"(?:\s+(?:of|in|on|from|out of|inside)\s+{_DESCRIBED}{_THING}{_NOUN})?"
_EVERYWHERE = r"\b(everywhere|throughout|across|globally|wherever|(in )?(all|every)\b)"
_WHOLE = r"in the (?:whole |entire )?(?:project|repo\w*|code ?base|workspace)"
_ALSO = r"(?:(?:the|its|all) )*(?:tests?|doc\w*|comments?|imports?|callers|examples)\b"
_WIDELY = (
    rf"(?:,?\s+(?:{_EVERYWHERE}|{_WHOLE}|including|updating)(?!.*\band (?!{_ALSO}))[\w\s',./-]*)?"
)
_NO_PLACE = "project repo repository codebase code workspace file files module modules places"
_SEVERAL = re.compile(
    r"(move(?: the \w+s)?) ((?:\S+, )*\S+?),? and (\S+)( (?:from|to|into) .*)", re.I
)
_MOVES = re.compile(
    rf"(rename|move|relocate|change the name of)\s+({_DESCRIBED}){_THING}({_NOUN}){_PLACE}"
    rf"\s+(?:to|as|into|->|→)\s+(?:(?:a|the|its|own|new|file|module|package|folder|called|named),?\s+)*"
    rf"{_THING}{_NOUN}{_PLACE}{_WIDELY}",
    re.I,
)
_PARAMETER = r"(?:parameter|param|argument|arg|kwarg|option|flag)"
_ADJECTIVES = (
    r"(?:(?:an?|the|new|optional|required|keyword|keyword-only|positional|extra|boolean|first|last"
    r"|unused)\s+)*"
)
_SPEC = (
    r"(?:`([^`]+)`|['\"]?([^\W\d]\w*(?:\??:\s*[\w.]+(?:\[.*?\])?(?: \| \w+)*)?"
    r"(?:\s*=\s*(?:\"[^\"]*\"|'[^']*'|[^\s,]+))?)['\"]?)"
)
_NAMED_PARAMETER = (
    rf"{_ADJECTIVES}(?:{_PARAMETER}\s+(?:called\s+|named\s+)?{_SPEC}|{_SPEC}\s+{_PARAMETER})"
)
_FUNCTION = rf"(?:the signature of\s+)?{_DESCRIBED}{_THING}{_NOUN}{_PLACE}"
_BRACKETS = r"\((?:[^()]|\([^()]*\))*\)|\[[^\[\]]*\]|\{[^{}]*\}"
_TERM = rf"(?:\"[^\"]*\"|'[^']*'|[-\w.]*\w|{_BRACKETS})(?:{_BRACKETS}|\.\w+)*"
_VALUE = rf"(`[^`]+`|{_TERM}(?:\s*[-+*/%]+\s*{_TERM})*)"
_NO_WORD = r"(?!(?:in|it|its|the|their|them|an?|one|some\w*|this|that|what\w*|along|through)\b)"
_DEFAULT = re.compile(
    rf",?\s*\(?(?:with |that |which )?(?:a |the )?default(?:s|ing)?(?: value)?"
    rf"(?: of| to| is|:)?\s+{_VALUE}(?: (?:milli)?seconds)?\)?,?",
    re.I,
)
_TYPE = re.compile(r",?\s+of type\s+`?([\w.]+(?:\[.*?\])?)`?,?", re.I)
_BESIDE = re.compile(
    r",?\s+(?:right |just )?(before|after)\s+(?:the \w+ )?`?(\w+)`?(?=,|$| to | and )", re.I
)
_PASSES_ON = re.compile(r"pass \S+ (on |along |through |down )?to (?!(it|the function)\b)", re.I)
_COURTESY = re.compile(
    r"^(?:(?:can|could|would) you |please,? |i want to |let's )+|,? please$", re.I
)
_OPENING_PLACE = re.compile(r"^in (\S+?)[,:]? (rename|move) (.+?) (?=to |into )", re.I)
_SPARING = re.compile(
    r",? (?:(?:except|excluding|but not|apart from|other than)|(?:and|but) (?:don't|do not) "
    r"(?:touch|change))(?: in| for)? (.+)|,? (?:and|but) (?:keep|leave) (.+) (?:unchanged|alone)$",
    re.I,
)
_QUALIFIER = re.compile(r"\b(?:that|which|without|but|don't|do not)\b", re.I)
_POSITIONS = ("top", "bottom", "end", "start", "beginning")
_PASSING = re.compile(rf"\bpass(?:es|ing)?\s+(?:in\s+)?{_NO_WORD}(?:\w+=)?{_VALUE}", re.I)
_ADDS = (
    re.compile(rf"add\s+{_NAMED_PARAMETER},?\s+(?:to|on|in)\s+{_FUNCTION}(.*)", re.I),
    re.compile(
        rf"(?:give|make|let|change)\s+{_FUNCTION}\s+(?:(?:to\s+)?(?:take|accept)\s+)?"
        rf"{_NAMED_PARAMETER}(.*)",
        re.I,
    ),
)
_REMOVES = re.compile(
    rf"(?:remove|drop|delete)\s+{_NAMED_PARAMETER}\s+(?:from|of|in)\s+{_FUNCTION}(.*)", re.I
)
_REORDERS = re.compile(
    rf"(?:reorder|change the order of)\s+(?:the\s+)?{_PARAMETER}s\s+of\s+{_FUNCTION}"
    r"\s+(?:to|as)\s+(.+)",
    re.I,
)
_SWAPS = re.compile(
    rf"swap\s+(?:the\s+)?(?:{_PARAMETER}s\s+)?{_NAME}\s+and\s+{_NAME}(?:\s+{_PARAMETER}s)?"
    rf"\s+(?:of|in)\s+{_FUNCTION}",
    re.I,
)
_NEXT = (
    "rename|move|add|remove|drop|delete|document|annotate|update|fix|adjust|use|make|change|pass"
    "|have|keep|return|replace|simplify|convert|extract|inline|split|create|write|sort|tidy"
)
_AND = r"(?:[;,.]\s+(?:and\s+)?|\s+and\s+)(?:then\s+|also\s+)?"
_BREAK = re.compile(rf"{_AND}(?=(?:{_NEXT})\s)", re.I)
_NEXT_PAIR = re.compile(rf"{_AND}(?=\S+ to \S)")
_FOLLOWS = re.compile(
    r"(update|fix|adjust|change|make|have|keep)\s+(up\s+)?"
    r"((all|every|each|the|its|their|any|of|existing)\s+)*"
    r"(call\w*|import\w*|references?|uses?|usages?|users|tests|everything|code)\b|pass\s",
    re.I,
)
_SUPPLIES = (
    r"\b(add|write|give|put|generate|supply|provide|fill in|missing|lacks?|needs?|ha(ve|s)|gets?)\b"
)
_UNDOES = r"\b(remove|delete|strip|convert|rewrite|improve|update|translate|shorten|fix|replace)\b"
_HINTS = r"type[ -]?(hint|annotation)|\bannotations\b|\b(return|parameter|add|missing) types\b"
_DOCS = r"doc[ -]?(string|comment)|\b(js|java|ts|rust|go)doc|documentation"
_EACH = re.compile(
    r"\b(every|each|all)( of)?( the)?( \w+)? (functions?|methods?)\b(?! (that|which) calls?)", re.I
)
_REPLACES = re.compile(
    rf"(?:replace|convert|change|switch)\s+(?:(?:all|every|each|the|uses?|calls?|of|to|from)\s+)*{_THING}"
    rf".*\b(?:with|to|by)\b|use\s.+\s(?:instead of|in place of|rather than)\s+{_THING}",
    re.I,
)


@dataclass(frozen=True)
class Aim:
    """One thing that a goal asks for, in the goal's own words."""

    kind: Literal["rename", "move", "signature", "annotate", "document", "each", "other"]
    text: str
    name: str = ""
    """What it is about: a definition or a path. For `each`, the word that marks a site, if any."""
    place: str = ""
    """The file, class or function that holds it."""
    to: str = ""
    sort: str = ""
    """What the goal calls it, such as "method"."""
    add: str = ""
    value: str = ""
    remove: str = ""
    order: tuple[str, ...] = ()
    swaps: bool = False
    beside: tuple[str, ...] = ()
    """Where a new parameter goes, such as ("after", "x")."""
    spared: str = ""
    """The words that name the files to leave alone."""

    def __str__(self) -> str:
        said = (
            self.name,
            self.to and f"to {self.to}",
            self.add and f"with {self.add}",
            self.remove and f"without {self.remove}",
        )
        return " ".join(filter(None, [self.kind.replace("each", "change each"), *said]))

    @property
    def is_everywhere(self) -> bool:
        return bool(re.search(f"{_EVERYWHERE}|{_WHOLE}", self.text, re.I))


def aims_of(goal: str) -> list[Aim]:
    """A goal in which no clause has a known form stays whole."""
    aims: list[Aim] = []
    text = _COURTESY.sub("", " ".join(goal.split()).rstrip(".!?"))
    text = _OPENING_PLACE.sub(r"\2 \3 in \1 ", text)
    if text.lower().startswith(("rename ", "move ")):
        text = re.sub(r"(?<=\S) ?(->|→) ?(?=\S)", " to ", text)
        text = re.sub(r" \((including [^()]*)\)", r", \1", text)
        if (sparing := _SPARING.search(text)) and not _BREAK.search(sparing[1] or ""):
            aims = aims_of(text[: sparing.start()])
            if all(aim.kind in ("rename", "move") for aim in aims):
                return [replace(aim, spared=sparing[1] or sparing[2]) for aim in aims]
            aims = []
    for clause in _BREAK.split(text):
        last = aims[-1].kind if aims else ""
        is_exact = last in ("rename", "move", "signature")
        if is_exact and _FOLLOWS.match(clause) and not _PASSES_ON.match(clause):
            if last == "signature" and (passing := _PASSING.search(clause)):
                aims[-1] = replace(aims[-1], value=passing[1].strip("`"))
            continue
        aims += _all_moved(clause) or _signature(clause) or _swept(clause) or [Aim("other", clause)]
    if all(aim.kind in ("other", "each") for aim in aims):
        return [replace(aims[0], text=goal)]
    return aims


def _all_moved(clause: str) -> list[Aim]:
    """Also "rename a to b, c to d and e to f", and "move a, b and c to d"."""
    if several := _SEVERAL.fullmatch(clause):
        names = [*several[2].split(", "), several[3]]
        return [aim for name in names for aim in _moved(f"move {name}{several[4]}")]
    first, *rest = _NEXT_PAIR.split(clause)
    each = [_moved(first), *(_moved(f"{first.partition(' ')[0]} {pair}") for pair in rest)]
    return [aim for aims in each for aim in aims] if all(each) else _moved(clause)


def _moved(clause: str) -> list[Aim]:
    if not (match := _MOVES.fullmatch(clause)):
        return []
    verb, before, name, after, place, to, later_place = match.groups("")[:7]
    is_within = verb.lower() != "rename" and to.lower() in _POSITIONS
    if is_within or (place and name in ("functions", "methods", "classes")):
        return []
    sort = re.findall(
        rf"{_KINDS}|file|module|package|folder|directory", f"{before} {after}".lower()
    )
    if later_place.lower() in _NO_PLACE.split() or not later_place:
        later_place = "".join(re.findall(r"\s(\S+/\S*)", clause[match.end(6) :])[:1])
    kind: Literal["move", "rename"] = "move" if verb.lower() in ("move", "relocate") else "rename"
    return [Aim(kind, clause, name, place or later_place, to, "".join(sort[-1:]))]


def _signature(clause: str) -> list[Aim]:
    if match := _REMOVES.fullmatch(clause):
        return [Aim("signature", clause, match[5], match[6] or "", remove=_first(match, 1, 4))]
    if match := _SWAPS.fullmatch(clause):
        return [
            Aim(
                "signature",
                clause,
                match[3],
                match[4] or "",
                order=(match[1], match[2]),
                swaps=True,
            )
        ]
    if match := _REORDERS.fullmatch(clause):
        order = tuple(word for word in re.findall(r"\w+", match[3]) if word not in ("and", "self"))
        return [Aim("signature", clause, match[1], match[2] or "", order=order)]
    bare = _BESIDE.sub("", _TYPE.sub("", _DEFAULT.sub("", clause)))
    if match := _ADDS[0].fullmatch(bare):
        spec, name, place = _first(match, 1, 4), match[5], match[6]
    elif match := _ADDS[1].fullmatch(bare):
        spec, name, place = _first(match, 3, 6), match[1], match[2]
    else:
        return []
    aim = with_parameter(Aim("signature", clause, name, place or ""), spec)
    is_said = not re.search(r"\w", match[7]) or re.match(
        r"\W*(pass|as |in (first|last)|and its call|updating|every)", match[7]
    )
    return [aim] if is_said else [aim, Aim("other", clause)]


def with_parameter(aim: Aim, spec: str) -> Aim:
    """Adds `spec`, with what the aim's words say of its type, default, place and value."""
    name = re.split(r"\W", spec)[0]
    if (hint := _TYPE.search(aim.text)) and ":" not in spec:
        spec = spec.replace(name, f"{name}: {hint[1]}", 1)
    if "=" not in spec and (default := _DEFAULT.search(aim.text)):
        spec += (" = " if ":" in spec else "=") + default[1].strip("`")
    if re.search("keyword.only", aim.text, re.I):
        spec = f"*, {spec}"
    passing = _PASSING.search(aim.text)
    is_first = re.search(rf"\bfirst (position|{_PARAMETER})|\bas the first\b", aim.text, re.I)
    return replace(
        aim,
        add=spec,
        value=passing[1].strip("`") if passing else "",
        order=(name,) * bool(is_first),
        beside=beside.groups() if (beside := _BESIDE.search(aim.text)) else (),
    )


def _swept(clause: str) -> list[Aim]:
    def says(pattern: str) -> bool:
        return bool(re.search(pattern, clause, re.I))

    supplies = says(_SUPPLIES) and not says(_UNDOES)
    hints = says(r"^(type[ -]?)?(annotate|hint)\b|\band annotate\b") or (supplies and says(_HINTS))
    docs = says(r"^document\b|\band document\b") or (supplies and says(_DOCS))
    if hints and docs and len(parts := _QUALIFIER.split(clause, 1)) > 1:
        # "Add docstrings to those that have no type hints" asks for one of the two.
        kinds = [aim.kind for aim in _swept(parts[0])]
        if not re.search(r"\band\b", parts[1]) and {"annotate", "document"} & set(kinds):
            hints, docs = "annotate" in kinds, "document" in kinds
    if hints or docs:
        return [Aim("annotate", clause)] * hints + [Aim("document", clause)] * docs
    replaced = _REPLACES.match(clause)
    if replaced and (says(_EVERYWHERE) or says(r"\bin \S*(/|\.\w+\b)")):
        as_rename = _moved(re.sub(r"^\w+(.*?) (?:with|by|to) ", r"rename\1 to ", clause))
        place, to = (as_rename[0].place, as_rename[0].to) if as_rename else ("", "")
        return [Aim("each", clause, replaced[1] or replaced[2], place, to)]
    is_in_place = not says(r"^(move|merge|rename|split|extract|sort|inline|delete)\b")
    return [Aim("each", clause)] if is_in_place and _EACH.search(clause) else []


def _first(match: re.Match[str], start: int, end: int) -> str:
    return next(filter(None, match.groups()[start - 1 : end]))
