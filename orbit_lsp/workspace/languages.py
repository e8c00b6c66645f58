"""The languages that Orbit parses. Any other text file is handled by lines."""

from dataclasses import dataclass
from pathlib import PurePosixPath


@dataclass(frozen=True)
class Language:
    name: str
    """Also the label of its code fences."""
    suffixes: str
    definitions: str
    """The kinds of syntax node that are definitions when they have a name."""
    imports: str
    """A pattern for the start of a top-level statement that imports."""
    package: str = ""
    loader: str = "language"

    @property
    def comment(self) -> str:
        return {"python": "#", "ruby": "#", "lua": "--"}.get(self.name, "//")

    @property
    def overloads(self) -> bool:
        """Whether two definitions in one scope may share a name."""
        return self.name in ("java", "csharp", "cpp", "rust")


_SCRIPT = (
    "function_declaration generator_function_declaration class_declaration method_definition "
    "variable_declarator field_definition pair assignment_expression"
)
_TYPED = (
    f"{_SCRIPT} public_field_definition abstract_class_declaration interface_declaration "
    "enum_declaration type_alias_declaration internal_module"
)
_SCRIPT_IMPORTS = r"import\b(?!\s*[.(])|(const|let|var)\b[^=]*=\s*require\("
_C = "function_definition struct_specifier union_specifier enum_specifier type_definition"
_INCLUDE = r"#\s*include\b"
_TYPES = "class_declaration interface_declaration enum_declaration method_declaration"
_MANAGED = f"{_TYPES} record_declaration constructor_declaration"

PYTHON = Language(
    "python", ".py .pyi .pyw", "function_definition class_definition", r"(import|from)\s"
)
_LANGUAGES = (
    PYTHON,
    Language("javascript", ".js .jsx .mjs .cjs", _SCRIPT, _SCRIPT_IMPORTS),
    Language("typescript", ".ts .mts .cts", _TYPED, _SCRIPT_IMPORTS, loader="language_typescript"),
    Language("tsx", ".tsx", _TYPED, _SCRIPT_IMPORTS, "typescript", "language_tsx"),
    Language("go", ".go", "function_declaration method_declaration type_spec", r"import\b"),
    Language(
        "rust",
        ".rs",
        "function_item struct_item enum_item union_item trait_item impl_item mod_item "
        "macro_definition type_item",
        r"(use|extern crate)\s",
    ),
    Language("java", ".java", _MANAGED, r"import\s"),
    Language("c", ".c", _C, _INCLUDE),
    Language("cpp", ".h .cc .cpp .cxx .hh .hpp .hxx", f"{_C} class_specifier", _INCLUDE),
    Language(
        "csharp",
        ".cs",
        f"{_MANAGED} struct_declaration property_declaration local_function_statement",
        r"(global )?using\s+(?!var\b)[\w.= ]+;",
        "c_sharp",
    ),
    Language("ruby", ".rb .rake", "method singleton_method class module", r"require(_relative)?\b"),
    Language(
        "php",
        ".php",
        f"{_TYPES} trait_declaration function_definition",
        r"(use|require|require_once)\b",
        loader="language_php",
    ),
    Language(
        "lua",
        ".lua",
        "function_declaration assignment_statement field",
        r"local\s+\w+\s*=\s*require\b",
    ),
)
_BY_SUFFIX = {suffix: language for language in _LANGUAGES for suffix in language.suffixes.split()}


def language_of(path: str) -> Language | None:
    return _BY_SUFFIX.get(PurePosixPath(path).suffix.lower())


def suffix_for(language_id: str) -> str:
    """A file name's ending, from an editor's name for a language."""
    name = {"typescriptreact": "tsx", "javascriptreact": "javascript", "cs": "csharp"}.get(
        language_id, language_id
    )
    known = (language.suffixes.split()[0] for language in _LANGUAGES if language.name == name)
    return next(known, f".{name}" if name.isalnum() and name != "plaintext" else ".txt")


def fence_label(path: str) -> str:
    language = language_of(path)
    suffix = PurePosixPath(path).suffix[1:].lower()
    return language.name if language else suffix if suffix.isalnum() else "text"
