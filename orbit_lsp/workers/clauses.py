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
_ASKS = r"(^|[,:] |\b(should|must|(make|have|let) (it|(the|this) \w+)) )(please |first |also )?"
INSERTS = (
    rf"{_ASKS}((log|print|assert|warn|validate|check|ensure|guard|make sure)\b"
    r"|(raise|throw|return|panic|exit|bail|reject|fail)\b.*\b(if|when|whenever|unless)\b"
    r"|(add|insert|put)\b.{0,30}\b(log|print|assertion|check|guard|statement|line|call)\b)"
    rf"|^(if|when|whenever|should)\b.*{_ASKS}(raise|throw|return|panic)\b"
)
_ALTERS = (
    r"\b(remov|delet|drop|chang|fix|renam|replac|instead|rather|mov(e|ing)\b|wrap|updat|invert|swap"
    r"|around|comment|docstring|signature|hint|annotat|decorat|else\b(?<!anything else)|handl"
    r"|branch|block|case\b|except\b|catch|callback|use\b|should be(?! an? (\S+ )?(of|call))|bug"
    r"|increas|decreas|reduc|reword|correct|modif|adjust|edit\b|turn\b(?<!return)|switch|disabl|skip"
    r"|(the|that|this) (check|condition|assignment|test|guard)\b|put (the|that|this|it)\b)"
)
# A ban, a limit or a question is about the code that is there.
_FORBIDS = (
    r"(^|[,:] )(please )?(do not|don't|never|stop \w+ing|no need|avoid)\b|\b(only|no longer)\b"
    r"|^(why|what|how|where|does|is|are)\b|, not (before|after|at|in)\b"
)
_NO_STATEMENT = r"\b(new ?line|(blank|empty) line|todo|fixme|import|an? (try|lock))\b"
_AT_AN_EDGE = r"\b(start|top|beginning|end|bottom|(first|last) \w+) (of|in) (the|each|every) "
_FAILS = r"\b(rais|throw|panic|reject|refus|guard)"
NOT_LAST = r"\b(first|second|third|before|after|between|front|start|beginning|keyword.only)\b"
ON_A_VALUE = (
    r"(\S+ )(is|isn't|is not|be|being|are|equals) (given as )?(not )?(an? )?"
    r"(none|nil|null|undefined|empty|negative|zero|positive|false|falsy|blank|less|greater|below"
    r"|above|int\w*|str\w*|list|dict|number|array|function|callable|-?\d|§)|\S+ (§\d+|[<>]) \S+"
    r"|\b(none|nil|null|undefined|empty|negative) \S+"
)
LOOP = r"\b(loops?|iterations?|each (pass|turn|round))\b"
ADDS = r"(^|[,:] )(add|insert|pass)\b"
_OF_FUNCTION = r"\b(?! (of|in|inside) (?!(the|this) (function|method|body|code)))"
AT_START = (
    rf"\b((at|to|near) the (very )?(start|top|beginning)|first (line|statement|thing))"
    rf"{_OF_FUNCTION}|\b(before (doing )?anything|on entry|up front)"
    r"|\b(starts?|begins?) (by\b|with (§|an? (check|guard|log|print|assert|call|line)))"
    r"|^first(ly| of all)?,|\bright away\b"
)
AT_END = rf"\b((at|to|near) the (very )?(end|bottom)|last (line|statement|thing)){_OF_FUNCTION}"
BESIDE = r"\b(before|after|above|below|inside|around)\b[^,]*"
CALLS = r"\bcalls? (to|of) \S+$|\b(the|each|every|all) \S+ calls?$"
SIGNATURE = r"\b(param(eter)?s?|arguments?|signature|hints?|annotat\w+|return type|decorat\w+)\b"
ADDS_PARAMETER = (
    r"\b(add|append|accept|take|give|introduce|extend)\b.*"
    r"\b(param(eter)?|arg(ument)?|signature)s?\b"
)
NAMES = r"\b(variable|name|identifier)s?\b"
WORDING = r"typo|spell|grammar|translat|wording|long lines|line length"
PURPOSE = (
    r"\b((that|which)(?! defaults?)|so|controll?\w*|for (?!now)\w+"
    r"|(?!default|leav|keep)[a-z]+ing (the|it|each|all|whether|how|[a-z]+s(?<! as))"
    r"|to (?!(the|this|it|true|false|none|nil|null)\b)[a-z]+)\b"
)

_QUOTED = re.compile(r"`+([^`]+)`+|\"([^\"]+)\"|(?<!\w)'([^']+)'(?!\w)|“([^”]+)”")
_CODE = re.compile(r"\b[\w.]+\((?:[^()]|\([^()]*\))*\)|(?<= )[=!<>+*/&|?-]{2,3}(?![\w=])")
_SLOT = re.compile(r"§(\d+)")
# An "and" that joins two pieces of code, and not two requests.
_PAIR = re.compile(r"(§\d+|\bis) and (?=§\d+(?:$|[.,]| (?:with|by|for|instead|throughout))|is not)")
_BREAK = re.compile(
    r"[.;!?](?:\s+|$)|\n|,? (?:and|but|then|(?<!should )(?<!must )also|plus|as well as) "
    r"(?:then |also )?",
    re.I,
)
# A comma starts another request, unless what stands on either side cannot be one.
_LEADS_UP = re.compile(
    r"(.*: )?((right|just|immediately) )?(at|in|inside|on|before|after|if|when|whenever|where"
    r"|first|instead|as|for|once|please)\b",
    re.I,
)
_TRAILS = re.compile(
    r"(an?|so|which|that|with|as|at|in|not|instead|rather|like|saying|default\w*|right|just"
    r"|before|after|if|when|because|since|please|e\.g|i\.e|\S+ by default)\b|§\d+(,|$| \()",
    re.I,
)
_OTHERWISE = re.compile(r"\botherwise\b|\bif (so|not|it is(n't| not)?)(,|$)", re.I)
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
# What is to give way to something else, wherever it stands.
_OUSTED = re.compile(
    r"\b(?:replace|swap|change|switch|convert|turn) (.+?) (?:with|by|for|to|into) "
    r"|\b(?:instead of|rather than|in place of) (.+?)(?:,| for |$)",
    re.I,
)
_ADDED = re.compile(
    r"(?=\b(?:param(?:eter)?|arg(?:ument)?),? (?:called |named )?(§\d+|\w+)"
    r"(?:$|,| \(| with| default| that| which)"
    r"|\b(?:add|append|pass|get|with) (§\d+|\w[\w.=]*)(?: \(| to| as| in| at| wher|$)"
    r"|\ban? (?:new |optional |last )*(§\d+|\w+) (?:param|argument))",
    re.I,
)
_PASSES = r"\b(pass\w*|arg(ument)?s?)\b|^call \S+ with "
_CALLED = re.compile(
    r"\bcalls? (?:to|of) (§\d+|[\w.]*\w)|\b(?:the|each|every|all) (\S+) calls?\b|(\S+) is called"
    r"|^call (\S+) with |^pass \S+ to (\S+)$",
    re.I,
)
_EVERY = words("the each every all any use uses call calls to of or throughout everywhere here")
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
_NO_NAMES = (_COMMON - words("true false none null nil self")) | words(
    "extra optional additional further keyword positional required boolean bool int integer one"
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

    def without(self, pattern: str) -> "Clause":
        return Clause(re.sub(pattern, "", self.text, flags=re.I), self.quotes)

    @property
    def spelled_out(self) -> str:
        return _SLOT.sub(lambda slot: self.quotes[int(slot[1])], self.text)

    @property
    def quoted(self) -> list[str]:
        return [self.quotes[int(number)] for number in _SLOT.findall(self.text)]

    @property
    def plain_words(self) -> set[str]:
        """Those outside quotes that may be names."""
        return words(_SLOT.sub("", self.text)) - _COMMON

    @property
    def inserts(self) -> bool:
        """Whether it asks for a new statement, and leaves all the others as they are."""
        is_placed = self.says(AT_START, AT_END, _AT_AN_EDGE, r"\b(before|after|above|below) ")
        is_guard = self.says(_FAILS) and self.says(ON_A_VALUE)
        is_item = self.callee or self.says(ADDS_PARAMETER, r"\b(list|dict\w*|array|string) of\b")
        is_new = is_placed or is_guard or self.says(INSERTS)
        return is_new and not (is_item or self.says(_ALTERS, RESHAPES, _FORBIDS, _NO_STATEMENT))

    @property
    def callee(self) -> str:
        """The function whose calls are to get another argument."""
        found = _CALLED.search(self.text) if self.says(_PASSES) else None
        name = found[found.lastindex or 0] if found else ""
        return Clause(name, self.quotes).spelled_out.removesuffix("()")

    @property
    def names(self) -> set[str]:
        """Its terms that are single names."""
        return {term for term in self.terms if term.isidentifier()}

    @property
    def added(self) -> str:
        """The name or the value of a new parameter or argument."""
        named = (found[found.lastindex or 0] for found in _ADDED.finditer(self.text))
        word = next((word for word in named if word.lower() not in _NO_NAMES), "")
        return Clause(word, self.quotes).spelled_out

    @property
    def ousted(self) -> list[str]:
        """The words and quotes that name what is to be replaced."""
        found = _OUSTED.search(self.text)
        said = re.findall(r"§\d+|\w[\w.]*", found[found.lastindex or 0]) if found else []
        said = [Clause(word, self.quotes).spelled_out for word in said if word not in _EVERY]
        return [word.removesuffix("()") for word in said]

    @cached_property
    def terms(self) -> list[str]:
        """What it quotes, or spells as only code is spelled."""
        quoted = Clause(self._subject, self.quotes).quoted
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
    for sentence in _BREAK.split(_PAIR.sub(r"\1 & ", masked)):
        first, *rest = sentence.strip().split(", ")
        if texts and _OTHERWISE.search(first):
            first = f"{texts.pop()}: {first}"
        texts.append(before := first)
        for piece in rest:
            if _LEADS_UP.match(before) or _TRAILS.match(piece):
                texts[-1] += f", {piece}"
            else:
                texts.append(piece)
            before = piece
    return [Clause(text, quotes) for text in texts if text and not _ASKS_NOTHING.match(text)]
