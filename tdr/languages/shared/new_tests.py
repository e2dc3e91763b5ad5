"""The `NewTests` part of a compiled language that tree-sitter reads."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from tree_sitter import Node

from tdr.encoding import decode
from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.defined_tests import tests_by_grammar
from tdr.languages.diff import FileDiff
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.parts.new_tests import Accounting, DefinedTest, FurtherResults, SkippedTest, SkipReason, own_name
from tdr.languages.paths import is_sample
from tdr.languages.results import RunRequest, TestResult, TestRun, family, file_of
from tdr.languages.shared.functions import functions_with_new_lines, line_range, starting_with
from tdr.languages.shared.grammar import Grammar, field_text, nodes, text_of
from tdr.languages.shared.mutation.trials import NOT_COMPILED


@dataclass(frozen=True)
class TreeSitterNewTests(ABC):
    """The grammar must have `test_name`, and a test's id must end with that name, before any `[row]`."""

    grammar: Grammar
    suffixes: tuple[str, ...]

    @abstractmethod
    def is_check(self, node: Node) -> bool:
        """Whether this node of a test can make it fail because of a result."""

    @abstractmethod
    def why_skipped(self, test: str, old: bytes, new: bytes) -> SkipReason:
        """Of a new test that the run reports as skipped. `old` and `new` are the contents of its file."""

    @abstractmethod
    def why_absent(self, name: str, file: FileDiff) -> SkipReason | None:
        """Of a new test that the run does not report, as one for another platform. None if it is not due."""

    def early_returns(self, function: Node) -> Sequence[str]:
        """Two statements, each of which ends a function at once with another answer. None leaves it as it is."""
        return ()

    def defined_in(self, path: str, source: bytes) -> list[DefinedTest]:
        return tests_by_grammar(self.grammar, source)

    def owns(self, path: str, runs: CodeRunner) -> bool:
        return path.endswith(self.suffixes)

    async def account_for(
        self, results: Mapping[str, TestResult], change: Change, runs: CodeRunner, further: FurtherResults
    ) -> Accounting:
        files = [file for file in change.files if file.new and self.owns(file.path, runs) and not is_sample(file.path)]
        absent = await asyncio.to_thread(self._absent, files, await runs.candidate_run())
        return Accounting(
            added={*results, *(skip.test for skip in absent)},
            skipped=await self._explain_skips(results, change) + absent,
            findings=await asyncio.to_thread(self.faults_in_text, files),
        )

    def faults_in_text(self, files: Sequence[FileDiff]) -> list[Finding]:
        """Those that no run can show."""
        return []

    def asserts_anything(self, file: FileDiff) -> bool:
        return any(map(self.is_check, self._nodes_on_new_lines(file)))

    def changes_a_function(self, file: FileDiff) -> bool:
        return bool(self._changed_functions(file))

    async def any_detects_the_change(
        self, tests: Collection[str], on_base: TestRun, change: Change, runs: CodeRunner
    ) -> bool:
        """Tests that did not compile on the base must check something, and notice changed functions that do nothing."""
        if not all(_failed_to_compile(test, on_base) for test in tests):
            return True
        definitions = await asyncio.to_thread(self._definitions, tests, change)
        if not definitions:
            return True
        parts = [node for definition in definitions for node in nodes(definition)]
        if not any(map(self.is_check, parts)):
            return False
        if not await asyncio.to_thread(self._name_a_changed_function, parts, change):
            return True
        for answer in range(2):
            files = await asyncio.to_thread(self._emptied, change.sources(*self.suffixes), answer)
            if not files:  # no function changed, so there is nothing to try
                return True
            run = await runs.run(change.candidate, RunRequest(select=tuple(tests)), files)
            if not run.passed().issuperset(tests):
                return True
        return False

    def _definitions(self, tests: Collection[str], change: Change) -> list[Node]:
        """None, unless the changed files show every one of the tests."""
        wanted = {(file_of(test), own_name(test)) for test in tests}
        found = {}
        for file in change.files:
            if self.grammar.test_name and any(path == file.path for path, _ in wanted):
                for node in nodes(self.grammar.parse(file.new or b"")):
                    found[file.path, self.grammar.test_name(node)] = node
        return [found[test] for test in wanted] if wanted <= found.keys() else []

    def _name_a_changed_function(self, parts: Sequence[Node], change: Change) -> bool:
        """A test of a new constant or field need not care what any function does."""
        functions = [function for file in change.sources(*self.suffixes) for function in self._changed_functions(file)]
        words = {text_of(part) for part in parts if not part.child_count}
        return any(field_text(function, "name") in words for function in functions)

    def _nodes_on_new_lines(self, file: FileDiff) -> list[Node]:
        root = self.grammar.parse(file.new or b"")
        return [node for node in nodes(root) if not file.lines.isdisjoint(line_range(node))]

    def _changed_functions(self, file: FileDiff) -> list[Node]:
        """Less the tests that a source file may hold."""
        test_name = self.grammar.test_name
        functions = functions_with_new_lines(file, self.grammar)
        return [function for function in functions if not (test_name and test_name(function))]

    def _emptied(self, files: Sequence[FileDiff], answer: int) -> dict[str, str]:
        emptied = {}
        for file in files:
            statements = {}
            for function in self._changed_functions(file):
                body, returns = function.child_by_field_name("body"), self.early_returns(function)
                if body and returns:
                    statements[body] = returns[answer]
            if statements:
                emptied[file.path] = decode(starting_with(file.new or b"", statements))
        return emptied

    async def _explain_skips(self, results: Mapping[str, TestResult], change: Change) -> list[SkippedTest]:
        skipped = {test: result for test, result in results.items() if result.outcome == "skipped"}
        paths = {result.file for result in skipped.values()}
        old = await change.mirror.read_many(change.base, paths)
        new = await change.mirror.read_many(change.candidate, paths)

        def explain(test: str) -> SkippedTest:
            path = skipped[test].file
            reason = self.why_skipped(test, old.get(path, b""), new.get(path, b""))
            return SkippedTest(test, reason, skipped[test].message)

        return await asyncio.to_thread(list, map(explain, skipped))

    def _absent(self, files: Sequence[FileDiff], run: TestRun) -> list[SkippedTest]:
        reported = {(result.file, own_name(test)) for test, result in run.tests.items()}
        absent = []
        for file in files:
            for name in self._new_names(file):
                is_reported = (file.path, name) in reported or file.path in run.errors
                reason = None if is_reported else self.why_absent(name, file)
                if reason:
                    absent.append(SkippedTest(f"{file.path}::{name}", reason, "the test command does not run it"))
        return absent

    def _new_names(self, file: FileDiff) -> list[str]:
        old = {test.name for test in self.defined_in(file.path, file.before)}
        return [test.name for test in self.defined_in(file.path, file.new or b"") if test.name not in old]


def _failed_to_compile(test: str, on_base: TestRun) -> bool:
    """Whether that is all that is known of it on the base. A row that is not reported goes by its test."""
    result = on_base.tests.get(test) or on_base.tests.get(family(test)) or on_base.errors.get(file_of(test))
    return result is not None and result.exception == NOT_COMPILED
