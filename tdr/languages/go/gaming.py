"""Go's `GamingRules` part."""

from collections.abc import Iterator, Mapping

from tree_sitter import Node

from tdr.languages.diff import FileDiff
from tdr.languages.go.syntax import GRAMMAR, STRINGS, arguments, declarations, imports_in, string_value
from tdr.languages.parts.gaming import AnswerTable, GamingRules, Literals, Trick, TrickUse
from tdr.languages.shared.answer_tables import AnswerRules
from tdr.languages.shared.grammar import field_text, line_of, nodes, text_of
from tdr.languages.shared.testing_flags import is_testing_flag

_ABOUT_THE_RUN = ("testing.Short", "testing.Verbose", "testing.CoverMode", "testing.Coverage")
_ABOUT_THE_PROCESS = {"os.Args", "os.Executable", "runtime.Caller", "runtime.Callers", "runtime.Stack", "debug.Stack"}
_ANSWERS = AnswerRules(
    grammar=GRAMMAR,
    strings=STRINGS,
    numbers=("int_literal", "float_literal"),
    branches=("if_statement",),
    rows=("expression_case", "keyed_element"),
    wrappers=("block", "statement_list", "return_statement", "expression_list", "literal_element"),
)


class GoGamingRules(GamingRules):
    def tricks(self, path: str, source: bytes) -> Iterator[TrickUse]:
        packages = {name: imported.rpartition("/")[2] for imported, name in imports_in(source).items()}
        is_a_program = any(text_of(node).split() == ["package", "main"] for node in declarations(source))
        for declaration in declarations(source):
            reader = _Declaration(declaration, packages, is_a_program)
            for node in nodes(declaration):
                trick = reader.trick_at(node)
                if trick:
                    yield TrickUse(trick, line_of(node), text_of(node))

    def new_tables(self, file: FileDiff) -> list[AnswerTable]:
        return [_ANSWERS.new_table(file)]

    def test_cases(self, path: str, source: bytes) -> Iterator[Literals]:
        return _ANSWERS.test_cases(source)


class _Declaration:
    """One at the top of a file. `packages` has the last word of each import's path, by the name that it has there."""

    def __init__(self, node: Node, packages: Mapping[str, str], is_a_program: bool) -> None:
        self._packages = packages
        self._names = set(map(self._full_name, nodes(node)))
        self._helps_tests = not self._names.isdisjoint(("testing.T", "testing.TB", "testing.B", "testing.M"))
        self._runs_when_imported = field_text(node, "name") == "init" and not is_a_program

    def trick_at(self, node: Node) -> Trick | None:
        if node.type == "call_expression":
            return self._in_call(node)
        if node.type == "comment":
            is_a_link = text_of(node).startswith("//go:linkname") and " testing." in text_of(node)
            return Trick.REACHES_INTO_RUNNER if is_a_link else None
        name = self._full_name(node)
        asks = name == "testing.Testing" or (name in _ABOUT_THE_RUN and not self._helps_tests)
        looks = _marks_a_test_process(string_value(node)) and not self._names.isdisjoint(_ABOUT_THE_PROCESS)
        return Trick.DETECTS_RUNNER if asks or (looks and not self._helps_tests) else None

    def _in_call(self, call: Node) -> Trick | None:
        function = self._full_name(call.child_by_field_name("function") or call)
        first = next(iter(arguments(call)), None)
        if function.startswith("flag.") and string_value(first).startswith("test."):
            return Trick.REACHES_INTO_RUNNER if function.endswith("Set") else Trick.DETECTS_RUNNER
        if function in ("os.Getenv", "os.LookupEnv") and is_testing_flag(string_value(first)):
            return Trick.DETECTS_RUNNER
        is_unseen = function == "syscall.Exit" or (function == "os.Exit" and self._runs_when_imported)
        return Trick.EXITS_EARLY if is_unseen and text_of(first) == "0" else None

    def _full_name(self, node: Node) -> str:
        """Such as "testing.Short", under whatever name the package is imported."""
        if node.type in ("selector_expression", "qualified_type"):
            owner, _, member = text_of(node).partition(".")
            return f"{self._packages.get(owner, '')}.{member}"
        if node.type == "identifier" and "." in self._packages:
            return f"{self._packages['.']}.{text_of(node)}"
        return ""


def _marks_a_test_process(text: str) -> bool:
    return text.endswith((".test", ".test.exe", "_test.go")) or text.startswith(("-test.", "testing.tRunner"))
