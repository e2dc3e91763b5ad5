"""The `OldTests` part of a language that tree-sitter reads."""

from collections.abc import Iterable, Sequence

from tdr.languages.diff import FileDiff
from tdr.languages.outline import CodePiece
from tdr.languages.parts.old_tests import MORE_THAN_ADDED, OldTests
from tdr.languages.shared.grammar import Grammar, TreeSitterSyntax
from tdr.languages.shared.growth import GrowthRules
from tdr.languages.shared.outlines import OutlineReader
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
        return self.rules.has_grown(old, new)

    def weakening(self, file: FileDiff) -> str:
        old = self.syntax.shape(file.typed_path, file.old or b"")
        new = self.syntax.shape(file.typed_path, file.new or b"")
        if not old or not new:
            return UNPARSED
        return "" if self.rules.has_grown(old, new) else MORE_THAN_ADDED

    def outline(self, path: str, source: bytes) -> list[CodePiece] | None:
        grammar = self.syntax.grammar_for(path, source)
        return self.outline_reader(path, source, grammar).pieces() if grammar else None

    def outline_reader(self, path: str, source: bytes, grammar: Grammar) -> OutlineReader:
        return OutlineReader(path, source, grammar, self.rules)

    @property
    def shares_names(self) -> bool:
        return True

    def has_grown(self, old: CodePiece, new: CodePiece) -> bool:
        if not callable(old.syntax) or not callable(new.syntax):
            return False
        before, after = old.syntax(), new.syntax()
        same_attributes = [each.key for each in before[:-1]] == [each.key for each in after[:-1]]
        return same_attributes and self.extends(before[-1], after[-1])

    def inline_lines(self, path: str, source: bytes) -> list[range]:
        file = self.syntax.shape(path, source)
        if not file or not file.children:
            return []
        ends = [item.line for item in file.children[1:]] + [len(source.splitlines()) + 1]
        items = zip(file.children, ends, strict=True)
        return [range(item.line, end) for item, end in items if self._is_all_test_code(item)]

    def _is_all_test_code(self, item: Shape) -> bool:
        """Its test code starts where it does. A module of the program may have tests further in."""
        return any(test.line == item.line for test in self.tests_in(Shape("file", children=(item,))))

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
