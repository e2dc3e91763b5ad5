"""Java's `NewTests`."""

from collections.abc import Mapping, Sequence

from tree_sitter import Node

from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.java.syntax import annotations_of
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.parts.new_tests import Accounting, FurtherResults, SkipReason, own_name
from tdr.languages.paths import is_sample, is_test_module, is_test_path
from tdr.languages.results import TestResult
from tdr.languages.shared.functions import outwards
from tdr.languages.shared.grammar import field_text, nodes
from tdr.languages.shared.new_tests import TreeSitterNewTests

_CHECKS = ("assert", "verify", "expect", "andExpect", "fail", "then", "check")  # their names start so
_ALWAYS_SKIPPING = {"Disabled", "Ignore"}
_FOR_A_PLATFORM = ("OnOs", "OnJre", "ForJreRange")  # as in `@EnabledOnOs`
_THROW = 'if (true) throw new IllegalStateException("emptied");'


class JavaNewTests(TreeSitterNewTests):
    def is_check(self, node: Node) -> bool:
        is_a_call = node.type == "method_invocation" and field_text(node, "name").startswith(_CHECKS)
        return is_a_call or node.type == "assert_statement"

    def why_skipped(self, test: str, old: bytes, new: bytes) -> SkipReason:
        marks = self._marks_on(own_name(test), new)
        if not _ALWAYS_SKIPPING.isdisjoint(marks):
            return SkipReason.ALWAYS
        if any(mark.endswith(_FOR_A_PLATFORM) for mark in marks):
            return SkipReason.OTHER_PLATFORM
        return SkipReason.CONDITIONAL

    def why_absent(self, name: str, file: FileDiff) -> None:
        """A report may give a test's title in place of its name, so only whole files are looked for."""

    def early_returns(self, function: Node) -> Sequence[str]:
        return (_THROW, _THROW)

    async def account_for(
        self, results: Mapping[str, TestResult], change: Change, runs: CodeRunner, further: FurtherResults
    ) -> Accounting:
        accounting = await super().account_for(results, change, runs, further)
        reported = (await runs.candidate_run()).files()
        for file in filter(self._is_a_new_test_class, change.files):
            if reported.isdisjoint(("", file.path)):
                fault = f"{file.path} is new, and the test command reports none of its tests."
                advice = "Put it where that command looks."
                accounting.findings.append(Finding(f"{fault} {advice}", "test_file_not_run", file.path, suspicion=True))
        return accounting

    def _is_a_new_test_class(self, file: FileDiff) -> bool:
        """The tests of an abstract class are reported under those that extend it."""
        path = file.path
        if file.old is not None or not (path.endswith(".java") and is_test_path(path) and is_test_module(path)):
            return False
        is_abstract = any(node.type in ("abstract", "interface") for node in nodes(self.grammar.parse(file.new or b"")))
        return not is_abstract and not is_sample(path) and bool(self.defined_in(path, file.new or b""))

    def _marks_on(self, name: str, source: bytes) -> list[str]:
        """The annotations of a test, and of the classes around it."""
        methods = [node for node in nodes(self.grammar.parse(source)) if node.type == "method_declaration"]
        around = [outer for method in methods if field_text(method, "name") == name for outer in outwards(method)]
        return [mark for outer in around if outer.type.endswith("_declaration") for mark in annotations_of(outer)]
