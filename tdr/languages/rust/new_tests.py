"""Rust's `NewTests`."""

import asyncio
import posixpath
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import PurePosixPath

from tree_sitter import Node

from tdr.languages.change import Change
from tdr.languages.defined_tests import tests_by_grammar
from tdr.languages.diff import FileDiff
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.parts.new_tests import Accounting, DefinedTest, FurtherResults, SkippedTest, SkipReason, own_name
from tdr.languages.paths import is_sample
from tdr.languages.results import RunRequest, TestResult, TestRun, file_of, names
from tdr.languages.rust import assertions, detection
from tdr.languages.rust.conditions import UNDER_TEST, CfgCondition, conditions_around, is_for_another_platform
from tdr.languages.rust.modules import conditions_on_file
from tdr.languages.rust.running.ids import id_of_function
from tdr.languages.rust.running.runner import CargoRunner
from tdr.languages.rust.syntax import GRAMMAR, has_attribute, module_items, test_name
from tdr.languages.shared.grammar import nodes


class RustNewTests:
    def defined_in(self, path: str, source: bytes) -> list[DefinedTest]:
        return tests_by_grammar(GRAMMAR, source)

    def owns(self, path: str, runs: CodeRunner) -> bool:
        return path.endswith(".rs")

    async def account_for(
        self, results: Mapping[str, TestResult], change: Change, runs: CodeRunner, further: FurtherResults
    ) -> Accounting:
        files = [file for file in change.files if file.new and file.path.endswith(".rs") and not is_sample(file.path)]
        accounting = Accounting(added=set(results), findings=await asyncio.to_thread(assertions.faults_in, files))
        await _account_for_ignored(accounting, results, change, runs)
        for file in files:
            if isinstance(runs.runner_for(file.path), CargoRunner):
                absent = await _absent_tests(file, change, await runs.candidate_run())
                accounting.added.update(skip.test for skip in absent)
                accounting.skipped += absent
        return accounting

    def asserts_anything(self, file: FileDiff) -> bool:
        return any(map(assertions.is_check, nodes(GRAMMAR.parse(file.new or b""))))

    def changes_a_function(self, file: FileDiff) -> bool:
        return bool(detection.changed_functions(file))

    async def any_detects_the_change(
        self, tests: Collection[str], on_base: TestRun, change: Change, runs: CodeRunner
    ) -> bool:
        return await detection.any_detects_the_change(tests, on_base, change, runs)


async def _account_for_ignored(
    accounting: Accounting, results: Mapping[str, TestResult], change: Change, runs: CodeRunner
) -> None:
    """A slow test is often marked `#[ignore]`. It counts if it passes when it is named."""
    ignored = tuple(test for test, result in results.items() if result.outcome == "skipped")
    if not ignored:
        return
    passed = (await runs.run(change.candidate, RunRequest(select=ignored, alone=True))).passed()
    sources = await change.mirror.read_many(change.candidate, set(map(file_of, ignored)))
    for test in ignored:
        if test in passed:
            accounting.passed_apart.append(test)
        else:
            reason = await asyncio.to_thread(_why_ignored, test, sources.get(file_of(test), b""))
            accounting.skipped.append(SkippedTest(test, reason, results[test].message))


def _why_ignored(test: str, source: bytes) -> SkipReason:
    """`#[cfg_attr(..., ignore)]` and a macro may do so only here."""
    functions = [item for item in module_items(GRAMMAR.parse(source)) if test_name(item) == own_name(test)]
    is_marked = any(has_attribute(function, "ignore") for function in functions)
    return SkipReason.ALWAYS if is_marked else SkipReason.CONDITIONAL


async def _absent_tests(file: FileDiff, change: Change, run: TestRun) -> list[SkippedTest]:
    """The new tests of a file that were not compiled."""
    functions = await asyncio.to_thread(lambda: list(_unreported(file, run)))
    if not functions:
        return []
    of_file = await _conditions_of_module(file.path, change, change.candidate)
    on_base = await _conditions_of_module(file.path, change, change.base)
    on_base += [each for item in module_items(GRAMMAR.parse(file.before)) for each in conditions_around(item)]
    absent = []
    for function in functions:
        conditions = [each for each in of_file + conditions_around(function) if not each.holds(UNDER_TEST)]
        said = f"it is compiled only with `{'`, `'.join(map(str, conditions))}`"
        if not conditions:
            said = "no crate that `cargo test` builds has it. Declare its file with `mod`"
        absent.append(SkippedTest(id_of_function(file.path, function), why_absent(conditions, on_base), said))
    return absent


def why_absent(conditions: Sequence[CfgCondition], on_base: Collection[CfgCondition]) -> SkipReason:
    """`conditions` are those that a test must meet to be compiled, and `on_base` those that its module had already."""
    whole = CfgCondition("all", parts=tuple(conditions))
    if whole.holds(UNDER_TEST) is False:
        return SkipReason.ALWAYS
    if is_for_another_platform(whole):
        return SkipReason.OTHER_PLATFORM
    if conditions and all(condition in on_base for condition in conditions):
        return SkipReason.AS_ON_BASE
    return SkipReason.CONDITIONAL


def _unreported(file: FileDiff, run: TestRun) -> Iterator[Node]:
    """An attribute such as `#[rstest]` makes a module of cases, so a result may have further words after the name."""
    old = {id_of_function(file.path, item) for item in module_items(GRAMMAR.parse(file.before)) if test_name(item)}
    reported = [test for test in run.tests if file_of(test) == file.path]
    for function in filter(test_name, module_items(GRAMMAR.parse(file.new or b""))):
        test = id_of_function(file.path, function)
        if test not in old and not any(names(test, other) for other in reported):
            yield function


async def _conditions_of_module(path: str, change: Change, commit: str) -> list[CfgCondition]:
    """Those on the `mod` items that lead to a file, in the files of the folders above it."""
    folders = {"", *map(str, PurePosixPath(path).parents)}
    paths = await change.mirror.files(commit)
    nearby = [other for other in paths if other.endswith(".rs") and posixpath.dirname(other) in folders]
    sources = await change.mirror.read_many(commit, nearby)
    return await asyncio.to_thread(conditions_on_file, path, list(sources.values()))
