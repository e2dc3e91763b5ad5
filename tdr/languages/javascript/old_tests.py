"""The old tests of a JavaScript project: test files, Vitest's tests inside source, and the checks of `npm test`."""

import json
import posixpath
import re
from collections.abc import Collection, Iterator

from tdr.languages.diff import FileDiff
from tdr.languages.javascript.syntax import FUNCTIONS, JavaScriptSyntax
from tdr.languages.shared.grammar import field_text, nodes
from tdr.languages.shared.growth import GrowthRules
from tdr.languages.shared.old_tests import TreeSitterOldTests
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
)
_UNDER_VITEST = "import.meta.vitest"
_NAME_OF_A_CHECK = re.compile(r"(?<![a-z])(check|lint|verif|valid|audit|assert|ensure|guard)", re.IGNORECASE)


class JavaScriptOldTests(TreeSitterOldTests):
    def __init__(self) -> None:
        super().__init__(JavaScriptSyntax(), _GROWTH)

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
