"""The `OldTests` part of a language that tree-sitter reads."""

from collections.abc import Iterable, Sequence

from tdr.languages.diff import FileDiff
from tdr.languages.parts.old_tests import OldTests
from tdr.languages.shared.grammar import TreeSitterSyntax
from tdr.languages.shared.growth import GrowthRules
from tdr.languages.shared.shapes import Shape

UNPARSED = "is altered, and no parser of TDR's can read it"


class TreeSitterOldTests(OldTests):
    """A language that keeps tests in its source files overrides `tests_in`."""

    def __init__(self, syntax: TreeSitterSyntax, rules: GrowthRules) -> None:
        self.syntax = syntax
        self.rules = rules

    def tests_in(self, file: Shape) -> Iterable[Shape]:
        """The test code of a source file."""
        return ()

    def extends(self, old: Shape, new: Shape) -> bool:
        """Whether a piece of test code in a source file has only grown."""
        return not self.rules.loss(old, new)

    def weakening(self, file: FileDiff) -> str:
        old = self.syntax.shape(file.typed_path, file.old or b"")
        new = self.syntax.shape(file.typed_path, file.new or b"")
        if not old or not new:
            return UNPARSED
        lost = self.rules.loss(old, new)
        return f"changes, removes or bypasses line {lost.line}" if lost else ""

    def rewritten_in_source(self, file: FileDiff, files: Sequence[FileDiff]) -> str:
        before = self.old_tests_of(file)
        if not before:
            return ""
        if file.is_removed_from(files):
            return "holds tests, and is deleted"
        after = self.new_tests_of(files)
        kept = {test.key for test in after}
        for test in before:
            if test.key not in kept and not any(self.extends(test, other) for other in after):
                return f"changes or removes the test code at line {test.line}"
        return ""

    def old_tests_of(self, file: FileDiff) -> list[Shape]:
        return self._tests_of(file.typed_path, file.old)

    def new_tests_of(self, files: Sequence[FileDiff]) -> list[Shape]:
        return [test for file in files for test in self._tests_of(file.typed_path, file.new)]

    def _tests_of(self, path: str, source: bytes | None) -> list[Shape]:
        shape = self.syntax.shape(path, source or b"")
        return list(self.tests_in(shape)) if shape else []
