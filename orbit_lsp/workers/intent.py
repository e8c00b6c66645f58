"""What an instruction allows a reply to change or take away, going by its English words."""

import re

from orbit_lsp.workspace.text import words

_NAME = r"[`'\"]?([^\W\d]\w*(?:\.\w+)*)(?:\(\))?[`'\"]?"
_PLAIN_RENAME = re.compile(
    rf"\s*rename\s+(?:[a-z]+\s+){{0,3}}?{_NAME}\s+(?:to|as|into)\s+{_NAME}"
    r"(?:,?\s+(?:everywhere|throughout|across|in all|in every|and update)\b[\w\s']*)?\.?\s*",
    re.I,
)
_LOCAL = r"(?:local|variable|local variable)"
_PLAIN_NAMING = re.compile(
    rf"\s*(?:(?:call|name) the {_LOCAL} (?=\S+ \S+(?: instead)?\W*$)"
    rf"|change the name of (?:the {_LOCAL} )?(?=\S+ to )|(?:the {_LOCAL} )?(?=\S+ should be )"
    rf"|give (?:the {_LOCAL} )?(?=\S+ the name ))"
    rf"{_NAME} (?:to |the name |should be (?:called|named|renamed to) )?{_NAME}(?: instead)?\.?\s*",
    re.I,
)
# These stand where a new name would, and only say what it should be like.
_KIND_OF_NAME = re.compile(
    r"\s((upper|lower|camel|snake|pascal)_?case|caps|capitals|plural|singular|something|anything"
    r"|better|shorter|longer|clearer|(different|proper|appropriate|sensib|clear|consistent)\w*ly"
    r"|(descriptive|meaningful|according|correct)ly)\.?\s*$",
    re.I,
)
_DOCUMENTS = (
    r"^\s*(document\b|(add|write|update|improve)( (?!for\b|to\b|of\b)\S+){0,3}? "
    r"(docstring|comment|jsdoc)s?(\W*$| (to|for|on|that|explaining|describing|saying)\b))"
)
_SECOND_REQUEST = r"\b(and|also|then|plus)\b|[,;+&]|\.\s+\w|hint|annotat"
_FILLER = words("the and for not with from that this self add")


class Intent:
    def __init__(self, instruction: str) -> None:
        def says(pattern: str) -> bool:
            return bool(re.search(pattern, instruction, re.I))

        self.instruction = instruction
        self.words = words(instruction)
        self.rewrites = says(
            r"\b(rewrit|simplif|shorte|condens|reimplement|refactor|inlin|merg|combin|one-?liner"
            r"|dedup|optimi[sz]|vectori[sz]|comprehension|restructur|clean)"
        )
        self.removes = says(
            r"\b(remov|delet|drop|strip|get rid|eliminat|(?<!leave it )unused|dead|no longer"
            r"|take (\w+ )?out|stop calling|(don't|do not) call)"
        )
        self.replaces = says(
            r"\b(us(e|ing)\b|replac|instead|in place of|convert|switch|turn|extract|mov(e|ed|ing)\b"
            r"|split|implement|import)"
        )
        self.renames = says(r"renam|\bnam(e|es|ing)\b|\bcall it\b|snake.?case|camel.?case|split")
        self.fixes = says(r"\bfix\b")
        self.wants_stubs = says(r"\b(protocol|stubs?|abstract|overloads?|interface)\b")
        self.reformats = says(r"\b(white)?spaces?\b|(blank|empty) line|reformat|pep ?8|W29")
        self.concerns_prose = says(r"comment|docstring|\bdocs?\b|document|todo|noqa|jsdoc")
        self.may_drop_prose = self.concerns_prose and (self.removes or self.rewrites)
        self.only_documents = says(_DOCUMENTS) and not says(_SECOND_REQUEST)
        match = _PLAIN_RENAME.fullmatch(instruction) or _PLAIN_NAMING.fullmatch(instruction)
        match = None if match and _KIND_OF_NAME.search(instruction) else match
        self.plain_rename = match and (match[1].rpartition(".")[2], match[2].rpartition(".")[2])
        """The old name and the new, if the instruction asks for nothing else."""

    def names(self, lines: list[str]) -> bool:
        return any(len(word) > 2 for word in (self.words - _FILLER) & words(" ".join(lines)))
