"""Strays: scripts that pytest cannot collect, and that are only named like tests, such as `tools/load_test.py`."""

import ast
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from posixpath import dirname

from tdr.languages.parts.runner import read_report
from tdr.languages.paths import is_outside_the_build
from tdr.languages.python.syntax import Function, last_name, parse
from tdr.languages.results import Cause, TestRun

_TEST_WORDS = {"test", "tests", "testing", "testsuite", "unittests", "e2e"}  # in the name of a folder


def with_strays(run: TestRun, root: Path, launcher: str = "", places: Sequence[str] = ()) -> TestRun:
    """The run, with `Cause.STRAY` on their errors.

    A launcher that fails is a stray only if the tests turn out to need nothing from it. `places` are all those in which
    the project's command looks for tests, if it names them.
    """
    suite = {PurePosixPath(result.file) for result in run.tests.values()}
    scripts = run.errors.keys() - {launcher}
    strays = {path for path in scripts if _lies_outside(path, places) or _is_stray(PurePosixPath(path), suite, root)}
    if run.errors.keys() - strays == {launcher} and not run.failed():
        strays.add(launcher)
    marked = {path: replace(run.errors[path], cause=Cause.STRAY) for path in strays if suite}
    return replace(run, errors={**run.errors, **marked})


def defines_tests(source: bytes) -> bool:
    """True too if it cannot be read."""
    module = parse(source)
    return not module or any(map(_is_a_test, ast.walk(module)))


def lies_apart(path: str) -> bool:
    """Whether it is in no folder that is named for tests."""
    return _TEST_WORDS.isdisjoint(re.split(r"[/_-]", dirname(path).lower()))


def _lies_outside(path: str, places: Sequence[str]) -> bool:
    """Whether the project's command never collects it. A conftest.py stands for its folder."""
    part = PurePosixPath(path.removesuffix("conftest.py"))
    is_met = any(part.is_relative_to(place) or PurePosixPath(place).is_relative_to(part) for place in places)
    return bool(places) and not is_met


def _is_a_test(node: ast.AST) -> bool:
    """A class may inherit all of its tests."""
    if isinstance(node, ast.ClassDef):
        return node.name.startswith("Test") or any("Test" in last_name(base) for base in node.bases)
    return isinstance(node, Function) and node.name.startswith(("test", "load_tests"))


def _is_stray(path: PurePosixPath, suite: set[PurePosixPath], root: Path) -> bool:
    """One sign is too few, since a test file that merely lacks a package must not be passed over."""
    if path.suffix != ".py" or path.name in ("conftest.py", "__init__.py"):
        return False
    is_apart = lies_apart(str(path))
    is_among_examples = is_apart and is_outside_the_build(str(path))
    has_tests = defines_tests(read_report(root / path))
    if has_tests and not is_among_examples and _lies_by_its_subject(root / path):
        return False
    is_named_unlike = all(_has_prefix(file) != _has_prefix(path) for file in suite)
    return sum([is_apart, is_among_examples, is_named_unlike, not has_tests]) > 1


def _lies_by_its_subject(file: Path) -> bool:
    """In a package, or beside the module that it is named for."""
    subject = file.name.removeprefix("test_").replace("_test.py", ".py")
    return any(file.with_name(name).exists() for name in {"__init__.py", subject} - {file.name})


def _has_prefix(path: PurePosixPath) -> bool:
    return path.name.startswith("test")
