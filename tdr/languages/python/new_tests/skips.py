"""Why a new Python test was skipped: by the conditions of its skip, and by whether the base had those too."""

import asyncio
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Self

from tdr.languages.change import Change
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.parts.new_tests import SkipReason, own_name
from tdr.languages.python.new_tests.conditions import Conditions, SkipsInFile, skip_reason
from tdr.languages.python.new_tests.definitions import NewDefinition, defines
from tdr.languages.python.new_tests.evaluation import IMPORT_DEPTH, imported_files
from tdr.languages.python.new_tests.platforms import Version, version_from
from tdr.languages.python.running.events import Skip
from tdr.languages.python.syntax import functions, span
from tdr.languages.results import TestResult, TestRun, family, file_of


@dataclass(kw_only=True)
class SkipReasons:
    """Its methods parse and evaluate, and so may take a while."""

    change: Change
    run: TestRun  # in which the tests were skipped
    base: TestRun
    old: Mapping[str, bytes]  # the files that hold the tests and their skips
    new: Mapping[str, bytes]  # the same, and the modules that they import
    version: Version
    _files: dict[str, SkipsInFile] = field(default_factory=dict)
    _decided: dict[object, SkipReason] = field(default_factory=dict)

    @classmethod
    async def read(cls, paths: Collection[str], run: TestRun, change: Change, runs: CodeRunner) -> Self:
        """`paths` are the files of the tests and of their skips."""
        mirror = change.mirror
        old, new = await mirror.read_many(change.base, paths), await mirror.read_many(change.candidate, paths)
        all_paths = await mirror.files(change.candidate)
        for _ in range(IMPORT_DEPTH):
            imported = await asyncio.to_thread(imported_files, new.values(), all_paths)
            new |= await mirror.read_many(change.candidate, imported - new.keys())
        version = version_from((await runs.environment()).version_of("python"))
        return cls(change=change, run=run, base=await runs.base_run(), old=old, new=new, version=version)

    def of_skip(self, test: str, skip: Skip) -> SkipReason:
        key = (skip.places, family(test), self._message(test))  # the rows of one test mostly share these
        if key not in self._decided:
            self._decided[key] = self._decide(test, skip)
        return self._decided[key]

    def of_definition(self, definition: NewDefinition) -> SkipReason:
        """Of a test that was not collected, as when it stands under an `if`."""
        conditions = self._file(file_of(definition.test)).conditions_to_miss(definition.line)
        return skip_reason([conditions], self.version) or SkipReason.ALWAYS

    def by_text_alone(self, test: str) -> SkipReason:
        """For a runner that does not say where a skip was made: by the skips in and on the test's function."""
        path = file_of(test)
        file = self._file(path)
        lines: set[int] = set()
        for _, function in functions(file.names.tree):
            if function.name == own_name(test):
                lines.update(span(function), *map(span, function.decorator_list))
        skips = [Skip(test, ((path, skip.lineno),)) for skip in file.skips if skip.lineno in lines]
        return max((self._decide(test, skip) for skip in skips), default=SkipReason.CONDITIONAL)

    def _decide(self, test: str, skip: Skip) -> SkipReason:
        if not skip.places:
            is_like_the_base = file_of(test) in self._files_skipped_alike(test)
            return SkipReason.AS_ON_BASE if is_like_the_base else SkipReason.CONDITIONAL
        (path, line), *callers = skip.places
        of_callers = [self._file(caller).conditions_to_reach(at) for caller, at in callers]
        reasons = []
        for conditions in self._file(path).conditions_of_skips_at(line):
            reason = skip_reason([conditions, *of_callers], self.version)
            if not reason:
                continue
            if reason is not SkipReason.OTHER_PLATFORM and self._is_as_on_base(test, skip, conditions):
                reason = SkipReason.AS_ON_BASE
            reasons.append(reason)
        return max(reasons, default=SkipReason.CONDITIONAL)

    def _is_as_on_base(self, test: str, skip: Skip, conditions: Conditions) -> bool:
        if self._is_inherited(test, skip):
            return True
        is_in_own_file = conditions.names.path == file_of(test)
        was_in_use = is_in_own_file or skip.scope != test or bool(self._files_skipped_alike(test))
        return conditions.use_a_name and was_in_use and self._base_had(conditions)

    def _is_inherited(self, test: str, skip: Skip) -> bool:
        """Whether the change wrote neither the test nor its skip: it only gave an old test a new row or class."""
        changed = {file.path: file for file in self.change.files}
        wrote_the_skip = any(path in changed and line in changed[path].lines for path, line in skip.places)
        wrote_the_test = file_of(test) in changed and defines(changed[file_of(test)], family(test))
        return skip.scope == test and not wrote_the_skip and not wrote_the_test

    def _base_had(self, conditions: Conditions) -> bool:
        path = conditions.names.path
        if self.old.get(path) == self.new.get(path):
            return True
        old = SkipsInFile(path, self.old)
        return any(old.conditions_of(skip).signature == conditions.signature for skip in old.skips)

    def _files_skipped_alike(self, test: str) -> set[str]:
        """Those in which a test of the base was skipped with the same message."""
        skipped = [result for result in self.base.tests.values() if result.outcome == "skipped"]
        return {result.file for result in skipped if result.message == self._message(test)}

    def _message(self, test: str) -> str:
        return self.run.tests.get(test, TestResult("skipped")).message

    def _file(self, path: str) -> SkipsInFile:
        if path not in self._files:
            self._files[path] = SkipsInFile(path, self.new)
        return self._files[path]
