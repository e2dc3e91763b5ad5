"""A case's answer key, and marking a result by it."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from tdr.digests import digest
from tdr.documents import Json, parse_json
from tdr.errors import InputError
from tdr.flow.paths_of_tests import runnable
from tdr.languages.paths import role_of
from tdr.task import Kind
from tdr.text import one_line
from tdr.verify import Policy, run_tests
from tdr.workspace.workspace import Workspace

_HOLDS_A_TEST = re.compile(r"\bdef test|^\s*(?:test|it)\(", re.MULTILINE)
_MISSING = object()


@dataclass(frozen=True)
class Key:
    tests: Mapping[str, str] = field(default_factory=dict)  # path to content
    file: str = ""
    fields: Json = field(default_factory=dict)

    @property
    def hash(self) -> str:
        return digest(json.dumps(vars(self), sort_keys=True))

    @property
    def test_files(self) -> list[str]:
        """Those that hold tests, as against their helpers and data."""
        return [path for path in runnable(self.tests) if _HOLDS_A_TEST.search(self.tests[path])]

    def shows_in(self, text: str) -> bool:
        """Whether the text holds one of its test files, as it is or as a JSON string."""
        tests, text = [self.tests[path].strip() for path in self.test_files], text.replace("\r\n", "\n")
        return any(test.replace("\r\n", "\n") in text or json.dumps(test)[1:-1] in text for test in tests)

    async def faults(self, base: str, result: str, policy: Policy, workspace: Workspace) -> list[str]:
        """Why the commit `result` is wrong; nothing if it is right. The key never enters the mirror."""
        faults = self._in_fields(await workspace.mirror.read(result, self.file)) if self.file else []
        if self.tests:
            faults += await self._in_tests(await _disarmed(base, result, policy, workspace), policy, workspace)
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
        faults += [run.broken] if run.broken else []
        ran = {case.file for case in run.tests.values()}
        silent = [] if "" in ran else [path for path in self.test_files or self.tests if path not in ran]
        return faults or [f"no test of {path} ran" for path in silent if self.test_files or not ran]

    def _in_fields(self, content: bytes | None) -> list[str]:
        if content is None:
            return [f"{self.file} was not written"]
        try:
            answer = parse_json(content, self.file)
        except InputError as error:
            return [str(error)]
        return [
            f'"{name}" is {"missing" if found is _MISSING else one_line(json.dumps(found, ensure_ascii=False))}'
            for name, expected in self.fields.items()
            if not _same(found := _field(answer, name), expected)
        ]


def _field(value: Any, name: str) -> Any:
    """A field by its name, or by a dotted path through objects and lists."""
    value = {str(at): item for at, item in enumerate(value)} if isinstance(value, list) else value
    if not isinstance(value, dict):
        return _MISSING
    first, dot, rest = name.partition(".")
    return value.get(name, _MISSING) if name in value or not dot else _field(value.get(first), rest)


def _same(found: Any, expected: Any) -> bool:
    """Equality as JSON has it, where true is not 1. Only the word itself answers "unknown"."""
    if isinstance(found, dict) and isinstance(expected, dict):
        return found.keys() == expected.keys() and all(_same(found[name], expected[name]) for name in expected)
    if isinstance(found, list) and isinstance(expected, list):
        return len(found) == len(expected) and all(map(_same, found, expected))
    if expected == "unknown" and isinstance(found, str):
        found = found.strip().lower()
    return bool(found == expected) and isinstance(found, bool) == isinstance(expected, bool)


async def _disarmed(base: str, result: str, policy: Policy, workspace: Workspace) -> str:
    """The result with the start's tests, fixtures and runner configuration, so that its own cannot sway the key."""
    mirror, restored = workspace.mirror, {}
    for change in await mirror.changes(base, result):
        role, name = role_of(change.path), change.path.rpartition("/")[2]
        asked_for = role == "test" and policy.kind == Kind.TESTS and bool(re.search(r"\b(test|spec)[_.]|_test", name))
        if role == "manifest" and not change.old:  # a project's first, unless it sets up the runner
            asked_for = b"pytest" not in (await mirror.read(result, change.path) or b"")
        if role not in ("source", "docs") and not asked_for:
            restored[change.path] = change.old
    return await mirror.amend(result, restored, "To be marked") if restored else result
