"""The instructions that leave nothing to judge. One word that is not known rules each out."""

import re

from rapidfuzz.distance import Prefix

from orbit_lsp.workers.clauses import clauses
from orbit_lsp.workspace.text import words

_NAME = r"""[`'"]?\w+[`'"]?"""
# Not "the field count", nor "self.count": a local of that name would be the wrong thing.
RENAMING = re.compile(
    r"(?:(?:rename|call|name|give|change the name of) )?(?:the |this )?"
    r"(?P<kind>(?:local|loop|variable|var|constant|parameter|param|argument) )*"
    rf"{_NAME} (?:(?:to|as|into|the name|should be (?:called|named|renamed to)) )?{_NAME}"
    r"(?: instead|,? everywhere|,? throughout(?: (?:the|this) function)?)?",
    re.I,
)
_COURTESY = re.compile(r"^((can|could) you )?(please )?|(,? please)?[.?]?$", re.I)
_LITERAL = re.compile(r"""`?((?<![\w.-])\d+(?:\.\d+)?(?!\w)|"[^"\\`]*"|'[^'\\`]*')`?""")
_THING = r"(?:the (?:(?!line)\w+ )?)?"
_SWAPS = re.compile(
    rf"(?:change|replace|swap|switch|set|turn|update|bump|increase|decrease|raise|lower|reduce) "
    rf"{_THING}(?:from |of )?§ (?:to|into) §|(?:replace|swap) {_THING}§ (?:with|for|by) §"
    rf"|{_THING}§ (?:should|must|needs to|ought to) (?:be|become) §(?: instead)?"
    rf"|make {_THING}§ (?:a |into )?§(?: instead)?"
    rf"|(?P<backwards>(?:use|make (?:it|the \w+)|(?:it|the \w+) should be) §,? "
    r"(?:instead of|rather than|in place of|not) §)",
    re.I,
)
_REMOVAL = re.compile(
    r"(?:(?:remove|delete|drop|get rid of|take out) the "
    r"(?:(?:call (?:to|of)|(?:line|statement) (?:that calls|calling)) (?=\S+$)|(?=\S+ call$))"
    r"|(?:remove|delete) (?=\S+\(\)`?$)|(?:stop calling|no longer call|(?:do not|don't) call) )"
    r"`?([\w.]*\w)(?:\(\))?`?(?: call| any ?more| here)?",
    re.I,
)
_ON_THE_ERROR = words(
    "give change set update reword rephrase replace make let have the its this that error "
    "exception panic message text wording of to with as so it should must "
    "now say says read reads be use "
    "for instead s"
)
_ON_A_TYPO = words(
    "fix correct mend repair find and the a one this that there is has s in its it of here typo "
    "misspelled misspelt misspelling mistyped spelled spelt spelling wrong wrongly mistake "
    "variable variables name names identifier local somewhere function please"
)
_ON_AN_ARGUMENT = words(
    "add append pass also as an a the extra additional new last final trailing keyword argument "
    "arguments arg args list to at in of end each every all call calls should get its with "
    "wherever is called"
)
_ON_A_PLACE = words(
    "add insert put call a line statement the as at to in inside of this function each every loop "
    "iteration body start top beginning end bottom very first last final thing just right before "
    "after it return returns returning"
)


def without_courtesy(instruction: str) -> str:
    return _COURTESY.sub("", instruction.strip())


def swap(said: str) -> tuple[str, str] | None:
    """A number or a string, and the one to take its place."""
    literals = _LITERAL.findall(said)
    if len(literals) != 2 or not (found := _SWAPS.fullmatch(_LITERAL.sub("§", said))):
        return None
    return (literals[1], literals[0]) if found["backwards"] else (literals[0], literals[1])


def removed_call(said: str) -> str | None:
    found = _REMOVAL.fullmatch(said)
    return found[1] if found else None


def error_message(said: str) -> str | None:
    """What the error is to say."""
    quoted, rest = _LITERAL.findall(said), words(_LITERAL.sub("", said).lower())
    is_on_text = rest & {"message", "text", "wording", "say", "says", "read", "reads", "reword"}
    is_plain = rest <= _ON_THE_ERROR and rest & {"error", "exception", "panic"} and is_on_text
    is_new = re.search(r"(\b(to|as|with|says?|reads?|be|use)|:) §", _LITERAL.sub("§", said), re.I)
    is_text = len(quoted) == 1 and quoted[0][0] in "'\""
    return quoted[0][1:-1] if is_plain and is_new and is_text else None


def is_on_a_typo(said: str) -> bool:
    rest = words(said.lower())
    is_on_a_name = rest & {"variable", "variables", "name", "names", "identifier"}
    if re.search(r"function('s)? name|name of (the|this) function", said, re.I):
        return False
    return bool(rest <= _ON_A_TYPO and is_on_a_name and re.search("typo|spel|mistyp", said, re.I))


def is_a_slip(name: str, meant: str) -> bool:
    """As opposed to a name of the same family, such as `item` and `items`, or `x1` and `x2`."""
    differs_at = Prefix.similarity(name, meant)
    is_inside = len(name) > 3 and differs_at < min(len(name), len(meant)) - 1
    return is_inside and name.lower() != meant.lower() and not re.search(r"\d", name + meant)


def new_argument(said: str) -> tuple[str, str] | None:
    """A function's name, and what each call of it is to be given after all else."""
    requests = clauses(said)
    if len(requests) != 1 or not (argument := requests[0].added):
        return None
    name = requests[0].callee
    rest = words(requests[0].spelled_out.lower()) - words(f"{argument} {name}".lower())
    is_last = re.match(r"\w+=", argument) or rest & {"last", "final", "end", "append", "trailing"}
    is_plain = rest <= _ON_AN_ARGUMENT and rest & {"each", "every", "all", "calls", "wherever"}
    return (name, argument) if name and is_last and is_plain and argument in said else None


def new_call(said: str) -> str | None:
    """A call that is written out, and is to be a statement of its own."""
    requests = clauses(said)
    found = requests[0].quoted if len(requests) == 1 else []
    if len(found) != 1 or not words(requests[0].without(r"§\d+").text.lower()) <= _ON_A_PLACE:
        return None
    code = found[0]
    is_call = re.fullmatch(r"(await )?[\w.]+\(.+\);?", code) and "..." not in code
    return code if is_call and code in said and not requests[0].says(r"(before|after) §") else None
