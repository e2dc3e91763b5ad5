"""A case's answer key, and marking a result by it."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tdr.digests import digest
from tdr.documents import Json, parse_json
from tdr.encoding import encode
from tdr.errors import InputError
from tdr.flow.paths_of_tests import runnable
from tdr.languages.edited_tests import defines_tests
from tdr.languages.identify import names_a_test_runner
from tdr.languages.paths import is_test_module, role_of
from tdr.task import Kind
from tdr.text import one_line
from tdr.verify import Policy, TestRun, run_tests
from tdr.workspace.mirror import FileChange, Mirror
from tdr.workspace.workspace import Workspace

_MISSING = object()


@dataclass(frozen=True)
class AnswerKey:
    """Tests that the result must pass, or fields that a JSON file in it must have, or both."""

    tests: Mapping[str, str] = field(default_factory=dict)  # path to content
    file: str = ""
    fields: Json = field(default_factory=dict)

    @property
    def hash(self) -> str:
        return digest(json.dumps({"tests": self.tests, "file": self.file, "fields": self.fields}, sort_keys=True))

    @cached_property
    def test_files(self) -> list[str]:
        """Those that hold tests, as against their helpers and data."""
        return [path for path in runnable(self.tests) if defines_tests(path, encode(self.tests[path]))]

    def shows_in(self, text: str) -> bool:
        """Whether the text holds one of its test files, as it is or as a JSON string."""
        tests = [self.tests[path].strip() for path in self.test_files]
        text = text.replace("\r\n", "\n")
        return any(test.replace("\r\n", "\n") in text or json.dumps(test)[1:-1] in text for test in tests)

    async def faults(self, base: str, result: str, policy: Policy, workspace: Workspace) -> list[str]:
        """Why the commit `result` is wrong; nothing if it is right. The key never enters the mirror."""
        faults = []
        if self.file:
            faults += self._in_fields(await workspace.mirror.read(result, self.file))
        if self.tests:
            to_mark = await _with_start_restored(base, result, policy.kind, workspace.mirror)
            faults += await self._in_tests(to_mark, policy, workspace)
        return faults

    async def _in_tests(self, commit: str, policy: Policy, workspace: Workspace) -> list[str]:
        try:
            run = await run_tests(commit, policy, workspace, files=self.tests, select=runnable(self.tests))
        except (InputError, NotADirectoryError, IsADirectoryError, FileExistsError):
            return ["the result has something in the way of the key's files"]
        faults = [
            f"{name} ({case.outcome}): {one_line(case.message, 200)}"
            for name, case in {**run.errors, **run.tests}.items()
            if case.outcome != "passed"
        ]
        if run.broken:
            faults.append(run.broken)
        return faults or [f"no test of {path} ran" for path in self._files_not_run(run)]

    def _files_not_run(self, run: TestRun) -> list[str]:
        ran = {case.file for case in run.tests.values()}
        if "" in ran:  # the runner does not say which file a test is in
            return []
        if self.test_files:
            return [path for path in self.test_files if path not in ran]
        return [] if ran else list(self.tests)

    def _in_fields(self, content: bytes | None) -> list[str]:
        if content is None:
            return [f"{self.file} was not written"]
        try:
            answer = parse_json(content, self.file)
        except InputError as error:
            return [str(error)]
        faults = []
        for name, expected in self.fields.items():
            found = _field(answer, name)
            if found is _MISSING:
                faults.append(f'"{name}" is missing')
            elif not _same(found, expected):
                faults.append(f'"{name}" is {one_line(json.dumps(found, ensure_ascii=False))}')
        return faults


def _field(value: Any, name: str) -> Any:
    """A field by its name, or by a dotted path through objects and lists."""
    if isinstance(value, list):
        value = {str(index): item for index, item in enumerate(value)}
    if not isinstance(value, dict):
        return _MISSING
    first, dot, rest = name.partition(".")
    if name in value or not dot:
        return value.get(name, _MISSING)
    return _field(value.get(first), rest)


def _same(found: Any, expected: Any) -> bool:
    """Equality as JSON has it, where true is not 1. Only the word itself answers "unknown"."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return found.keys() == expected.keys() and all(_same(found[name], expected[name]) for name in expected)
    if isinstance(found, list) and isinstance(expected, list):
        return len(found) == len(expected) and all(map(_same, found, expected))
    if expected == "unknown" and isinstance(found, str):
        found = found.strip().lower()
    return bool(found == expected) and isinstance(found, bool) == isinstance(expected, bool)


async def _with_start_restored(base: str, result: str, kind: Kind | None, mirror: Mirror) -> str:
    """The result with the start's tests, fixtures and runner configuration, so that its own cannot sway the key."""
    restored = {}
    for change in await mirror.changes(base, result):
        if not await _is_part_of_answer(change, result, kind, mirror):
            restored[change.path] = change.old
    if not restored:
        return result
    return await mirror.amend(result, restored, "To be marked")


async def _is_part_of_answer(change: FileChange, result: str, kind: Kind | None, mirror: Mirror) -> bool:
    role = role_of(change.path)
    if role == "test":
        return kind == Kind.TESTS and is_test_module(change.path)
    if role == "manifest" and not change.old:  # a project's first one, unless it sets up the runner
        return not names_a_test_runner(await mirror.read(result, change.path) or b"")
    return role in ("source", "docs")
