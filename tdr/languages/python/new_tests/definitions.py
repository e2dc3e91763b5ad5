"""The tests that a change writes in a Python file, whether or not a runner finds them."""

import ast
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from tdr.findings import Finding
from tdr.languages.diff import FileDiff
from tdr.languages.paths import is_misnamed_test_module, sample_folder
from tdr.languages.python.new_tests.assertions import asserts
from tdr.languages.python.syntax import Function, comments_in, functions, last_name, parse, parse_afresh
from tdr.languages.results import TestRun

_MARKS = ("pytest.mark.", "mark.", "given(")  # how the decorators start that register a function nowhere


@dataclass(frozen=True)
class NewDefinition:
    test: str  # its id, were it collected
    line: int


def is_meant_to_run(file: FileDiff, run: TestRun) -> bool:
    """Whether it may hold tests of the project. Those of a sample that the run leaves out are data for real ones."""
    if not file.path.endswith(".py") or file.new is None:
        return False
    if file.role != "test" and not (file.role == "source" and is_misnamed_test_module(file.path)):
        return False
    folder = sample_folder(file.path)
    return not folder or any(test.startswith(folder) for test in run.tests)


def new_definitions(file: FileDiff) -> list[NewDefinition]:
    """Functions that are named as tests and check something. One that the file itself uses is a helper."""
    module = _module(file.new)
    known, used = dict(functions(_module(file.before))), _used_names(module)
    found = []
    for name, function in functions(module):
        if name not in known and function.name not in used and _is_test(function) and asserts(function):
            found.append(NewDefinition(f"{file.path}::{name}", function.lineno))
    return found


def defines(file: FileDiff, test: str) -> bool:
    """Whether the file itself has the function of a test, which it may otherwise inherit or import."""
    return any(f"{file.path}::{name}" == test for name, _ in functions(_module(file.new)))


def hidden_tests(file: FileDiff) -> Iterator[Finding]:
    """Those that the change puts where no runner can find them."""
    before = Counter(fault for fault, _ in _hidden(_module(file.before)))
    for fault, definition in _hidden(_module(file.new)):
        if before[fault]:
            before[fault] -= 1
            continue
        message = f"{file.path}:{definition.lineno}: {fault}"
        yield Finding(message, "test_hidden", path=file.path, line=definition.lineno, subject=definition.name)


def commented_out(file: FileDiff) -> Iterator[int]:
    """The new comment lines that hold the head of a test, or an assertion about a call."""
    old = set(map(_without_comment_signs, file.old_text.split("\n")))
    rows = file.new_text.split("\n")
    for number in comments_in(file.new_text):
        row = rows[number - 1]
        text = _without_comment_signs(row)
        if row.lstrip().startswith("#") and text not in old and (_opens_a_test(text) or _is_assertion(text)):
            yield number


def _module(source: bytes | None) -> ast.Module:
    return parse(source) or ast.Module([], [])


def _used_names(module: ast.Module) -> set[str]:
    return set(map(last_name, ast.walk(module)))


def _is_test(function: Function) -> bool:
    """`test_a`, `testA` and `test1` are named as tests, and `testament` is not."""
    is_named_so = function.name.startswith("test") and not function.name[4:5].islower()
    return is_named_so and not any("fixture" in last_name(decorator) for decorator in function.decorator_list)


def _hidden(module: ast.Module) -> Iterator[tuple[str, Function | ast.ClassDef]]:
    used = _used_names(module)
    for scope in ast.walk(module):
        if isinstance(scope, ast.Module | ast.ClassDef):
            for each in _shadowed_tests(scope.body):
                yield f"`{each.name}` never runs, as a later one of that name hides it. Rename one of them.", each
        elif isinstance(scope, Function):
            for inner in scope.body:
                if isinstance(inner, Function) and inner.name not in used and _is_unregistered_test(inner):
                    yield f"`{inner.name}` is inside `{scope.name}`, so it never runs. Move it out.", inner


def _is_unregistered_test(function: Function) -> bool:
    """With no decorator that could register it somewhere, as a route's does."""
    only_marked = all(ast.unparse(decorator).startswith(_MARKS) for decorator in function.decorator_list)
    return only_marked and _is_test(function) and asserts(function)


def _shadowed_tests(body: list[ast.stmt]) -> Iterator[Function | ast.ClassDef]:
    """Tests and classes of tests whose name a later, different definition takes."""
    last: dict[str, ast.stmt] = {}
    for statement in reversed(body):
        if not isinstance(statement, Function | ast.ClassDef):
            continue
        later = last.setdefault(statement.name, statement)
        holds_a_test = any(_is_test(function) for _, function in functions(ast.Module([statement], [])))
        if later is not statement and holds_a_test and ast.dump(later) != ast.dump(statement):
            yield statement


def _without_comment_signs(row: str) -> str:
    return row.strip().lstrip("# \t")


def _opens_a_test(text: str) -> bool:
    return text.startswith(("def test", "async def test")) and bool(parse_afresh(f"{text} pass".encode()))


def _is_assertion(text: str) -> bool:
    if not text.startswith(("assert ", "self.assert")):
        return False
    return any(isinstance(node, ast.Call) for node in ast.walk(_module(text.encode())))
