"""The old tests of a JavaScript project: test files, Vitest's tests inside source, and the checks of `npm test`."""

import json
import posixpath
import re
from collections.abc import Collection, Iterator
from functools import cached_property

from tree_sitter import Node

from tdr.languages.diff import FileDiff
from tdr.languages.javascript import spellings
from tdr.languages.javascript.calls import arguments_of, chain_of, is_test, title_of
from tdr.languages.javascript.syntax import FUNCTIONS, JavaScriptSyntax
from tdr.languages.shared.grammar import Grammar, field_text, nodes, text_of
from tdr.languages.shared.growth import GrowthRules
from tdr.languages.shared.old_tests import TreeSitterOldTests
from tdr.languages.shared.outlines import OutlineReader, Parts
from tdr.languages.shared.shapes import Shape
from tdr.languages.shell_programs import commands_in, programs_in
from tdr.workspace.mirror import Mirror

_GROWTH = GrowthRules(
    blocks=("program", "statement_block", "class_body"),
    functions=FUNCTIONS,
    tables=("array", "object"),
    imports=("import_statement", "object_pattern"),
    arguments=("arguments",),
    focus_calls=(b"only", b"fit", b"fdescribe", b"focus"),
    table_calls=(b"each",),
    stub_calls=(b"mock", b"doMock", b"stub", b"mockReturnValue", b"mockImplementation"),
    plan_calls=(b"plan", b"assertions"),
)
_UNDER_VITEST = "import.meta.vitest"
_CHECKS_OF_TYPES = ("expectType", "assertType", "expectAssignable", "@ts-expect-error")
_NAME_OF_A_CHECK = re.compile(r"(?<![a-z])(check|lint|verif|valid|audit|assert|ensure|guard)", re.IGNORECASE)


class _JavaScriptOutline(OutlineReader):
    def test_name(self, statement: Node) -> str:
        call = _call_of(statement)
        if not call:
            return ""
        if is_test(call):
            return title_of(call)
        arguments = arguments_of(call)
        has_a_computed_title = chain_of(call)[0] in ("it", "test") and len(arguments) > 1
        return f"${{{text_of(arguments[0])}}}" if has_a_computed_title else ""

    def title(self, statement: Node) -> Node | None:
        call = _call_of(statement)
        return arguments_of(call)[0] if call and title_of(call) else None

    def is_import(self, statement: Node) -> bool:
        values = [declarator.child_by_field_name("value") for declarator in statement.named_children]
        is_required = len(values) == 1 and chain_of(values[0])[0] == "require"
        return is_required or super().is_import(statement)

    def respelt(self, node: Node) -> Parts | None:
        erased = spellings.without_types(node)
        return erased if erased is not None and not self._tests_types else spellings.respelt(node)

    @cached_property
    def _tests_types(self) -> bool:
        """Then its types are among its demands. A file with no test to run has no others."""
        text = text_of(self._root)
        return any(word in text for word in _CHECKS_OF_TYPES) or not any(map(self.test_name, nodes(self._root)))


def _call_of(statement: Node) -> Node | None:
    """The call that is the whole statement, awaited or not."""
    node = statement
    while node.type in ("expression_statement", "await_expression"):
        node = node.named_children[0]
    return node if node.type == "call_expression" else None


class JavaScriptOldTests(TreeSitterOldTests):
    def __init__(self) -> None:
        super().__init__(JavaScriptSyntax(), _GROWTH)

    @property
    def shares_names(self) -> bool:
        return False

    @property
    def skip_words(self) -> Collection[str]:
        return ("it", "test", "describe", "skip", "skipIf", "process", "os", "platform", "startsWith")

    def outline_reader(self, path: str, source: bytes, grammar: Grammar) -> OutlineReader:
        return _JavaScriptOutline(path, source, grammar, self.rules)

    def tests_in(self, file: Shape) -> Iterator[Shape]:
        for statement in file.children:
            if statement.type == "if_statement":
                condition = b"".join(statement.children[1].words())
                if condition == f"({_UNDER_VITEST})".encode():
                    yield statement

    def rewritten_by_name(self, file: FileDiff, names: Collection[str]) -> str:
        """The code around Vitest's block is free to change, and `rewritten_in_source` guards the block."""
        return "" if _UNDER_VITEST in file.old_text else super().rewritten_by_name(file, names)

    def defines_tests(self, path: str, source: bytes) -> bool:
        calls = (node for node in nodes(self.syntax.parse(path, source)) if node.type == "call_expression")
        return any(field_text(call, "function") in ("test", "it") for call in calls)

    async def check_scripts(self, mirror: Mirror, commit: str) -> set[str]:
        return checks_of_test_script(await mirror.read(commit, "package.json") or b"{}")


def checks_of_test_script(package: bytes) -> set[str]:
    """The programs that the `test` script, or one that it calls, runs as a step, where a name says that they check."""
    scripts = _scripts(package)
    waiting = ["pretest", "test", "posttest"]
    checks = set()
    while waiting:
        name = waiting.pop()
        text = scripts.pop(name, "")
        for words in commands_in(text):
            waiting += scripts.keys() & words
        for program in programs_in(text):
            if _NAME_OF_A_CHECK.search(f"{name} {posixpath.basename(program)}"):
                checks.add(program)
    return checks


def _scripts(package: bytes) -> dict[str, str]:
    try:
        return {name: str(text) for name, text in json.loads(package)["scripts"].items()}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}
