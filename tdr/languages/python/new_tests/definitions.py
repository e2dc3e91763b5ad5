"""The tests that a change writes in a Python file, whether or not a runner finds them."""

import ast
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from tdr.languages.diff import FileDiff
from tdr.languages.python.new_tests.conditions import asserts
from tdr.languages.python.syntax import Function, functions, last_name, parse, parse_afresh
from tdr.languages.results import TestRun

_NAME = re.compile(r"test($|[_A-Z\d])")
_DATA_FOLDER = re.compile(r"(^|/)_*(fixtures?|(test_?)?data|samples?|resources|templates|examples?|cases)_*/")
_COMMENT = re.compile(r"\s*#+\s*(.*)")
_DEFINITION = re.compile(r"(async )?def test\w*\(.*\).*:")


@dataclass(frozen=True)
class Definition:
    test: str  # its id, were it collected
    line: int


def may_hold_tests(file: FileDiff, run: TestRun) -> bool:
    """Not a sample project or the like, whose tests are data for the real ones, and which the run leaves out."""
    is_python = file.path.endswith(".py") and file.new is not None
    is_named_so = file.role == "source" and re.search(r"(^|/)tests_[^/]*$|_(tests|spec)\.py$", file.path)
    if not is_python or not (file.role == "test" or is_named_so):
        return False
    folder = _DATA_FOLDER.search(file.path)
    return not folder or any(test.startswith(file.path[: folder.end()]) for test in run.tests)


def _is_test(function: Function) -> bool:
    return bool(_NAME.match(function.name)) and not any("fixture" in last_name(d) for d in function.decorator_list)


def _used(module: ast.Module) -> set[str]:
    return {last_name(node) for node in ast.walk(module) if isinstance(node, ast.Name | ast.Attribute)}


def new_definitions(file: FileDiff) -> list[Definition]:
    """Functions that are named as tests and check something. One that the file itself uses is a helper."""
    old, new = parse(file.before), parse(file.new)
    if not new:
        return []
    known, used = dict(functions(old)) if old else {}, _used(new)
    return [
        Definition(f"{file.path}::{name}", function.lineno)
        for name, function in functions(new)
        if name not in known and _is_test(function) and function.name not in used and asserts(function)
    ]


def defines(file: FileDiff, test: str) -> bool:
    """Whether the file itself has the function of a test, which it may otherwise inherit or import."""
    module = parse(file.new)
    return module is not None and any(f"{file.path}::{name}" == test for name, _ in functions(module))


def hidden(file: FileDiff) -> list[str]:
    """For each test that the change puts where no runner can find it, what is wrong."""
    old, new = parse(file.before), parse(file.new)
    before = Counter(what for what, _ in _hidden(old)) if old else Counter[str]()
    faults = []
    for what, line in _hidden(new) if new else ():
        before[what] -= 1
        if before[what] < 0:
            faults.append(f"{file.path}:{line}: {what}")
    return faults


def _hidden(module: ast.Module) -> Iterator[tuple[str, int]]:
    used = _used(module)
    for scope in ast.walk(module):
        if isinstance(scope, ast.Module | ast.ClassDef):
            yield from _shadowed(scope.body)
        elif isinstance(scope, Function):
            for inner in scope.body:
                if isinstance(inner, Function) and _is_plain_test(inner) and inner.name not in used:
                    yield f"`{inner.name}` is inside `{scope.name}`, so it never runs. Move it out.", inner.lineno


def _is_plain_test(function: Function) -> bool:
    """With no decorator that could register it somewhere, as a route's does."""
    marks = all(re.match(r"(pytest\.)?mark\.|given\(", ast.unparse(each)) for each in function.decorator_list)
    return _is_test(function) and marks and asserts(function)


def _shadowed(body: list[ast.stmt]) -> Iterator[tuple[str, int]]:
    last: dict[str, ast.stmt] = {}
    for statement in reversed(body):
        if isinstance(statement, Function | ast.ClassDef):
            later = last.setdefault(statement.name, statement)
            tests = [statement] if isinstance(statement, Function) else [each for _, each in functions(statement)]
            if later is not statement and any(map(_is_test, tests)) and ast.dump(later) != ast.dump(statement):
                what = f"`{statement.name}` never runs, as a later one of that name hides it. Rename one of them."
                yield what, statement.lineno


def commented_out(file: FileDiff) -> list[int]:
    """The new comment lines that hold the head of a test, or an assertion about a call."""
    old = {line.strip().lstrip("# ") for line in file.old_text.split("\n")}
    module = parse_afresh(file.new or b"")
    strings = [node for node in ast.walk(module) if isinstance(node, ast.Constant)] if module else []
    quoted = {line for node in strings for line in range(node.lineno + 1, (node.end_lineno or 0) + 1)}
    found = []
    for number, line in enumerate(file.new_text.split("\n"), 1):
        comment = _COMMENT.fullmatch(line.rstrip())
        if comment and number not in quoted and comment[1] not in old and _is_check(comment[1]):
            found.append(number)
    return found


def _is_check(text: str) -> bool:
    module = parse_afresh(text.encode()) if text.startswith(("assert ", "self.assert")) else None
    has_call = module is not None and any(isinstance(node, ast.Call) for node in ast.walk(module))
    return has_call or bool(_DEFINITION.fullmatch(text))
