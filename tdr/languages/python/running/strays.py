"""Strays: scripts that pytest cannot collect, and that are only named like tests, such as `tools/load_test.py`."""

import ast
from dataclasses import replace
from pathlib import Path, PurePosixPath

from tdr.languages.parts.runner import read_report
from tdr.languages.paths import is_outside_the_build
from tdr.languages.python.syntax import Function, parse
from tdr.languages.results import Cause, TestRun

_TEST_FOLDERS = {"test", "tests", "testing"}


def with_strays(run: TestRun, root: Path) -> TestRun:
    """The run, with `Cause.STRAY` on their errors."""
    suite = {PurePosixPath(result.file) for result in run.tests.values()}
    errors = dict(run.errors)
    for path, error in run.errors.items():
        if suite and _is_stray(PurePosixPath(path), suite, root):
            errors[path] = replace(error, cause=Cause.STRAY)
    return replace(run, errors=errors)


def defines_tests(source: bytes) -> bool:
    """True too if it cannot be read."""
    module = parse(source)
    if not module:
        return True
    return any(isinstance(node, Function) and node.name.startswith(("test", "load_tests")) for node in ast.walk(module))


def lies_apart(path: str) -> bool:
    """Whether it is in no folder that is named for tests."""
    return _TEST_FOLDERS.isdisjoint(path.split("/"))


def _is_stray(path: PurePosixPath, suite: set[PurePosixPath], root: Path) -> bool:
    """One sign is too few, since a test file that merely lacks a package must not be passed over."""
    if path.suffix != ".py" or path.name in ("conftest.py", "__init__.py"):
        return False
    is_apart = lies_apart(str(path))
    signs = [
        is_apart,
        is_apart and is_outside_the_build(str(path)),
        all(_has_prefix(file) != _has_prefix(path) for file in suite),
        not defines_tests(read_report(root / path)),
    ]
    return sum(signs) > 1


def _has_prefix(path: PurePosixPath) -> bool:
    return path.name.startswith("test")
