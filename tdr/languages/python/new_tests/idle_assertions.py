"""Lines of a Python test that look like a check and cannot do what they seem to."""

import ast
import re
from collections import Counter
from collections.abc import Iterable, Iterator

from tdr.languages.diff import FileDiff
from tdr.languages.paths import is_test_module
from tdr.languages.python.syntax import Function, functions, last_name, parse, string_of
from tdr.languages.shared.idle_assertions import IdleAssertion

# How the names start of functions that a runner calls, in lower case.
_CALLED_BY_RUNNERS = (
    *("test", "runtest", "__", "assert", "pytest_", "load_tests"),
    *("setup", "set_up", "teardown", "tear_down", "asyncsetup", "asyncteardown"),
)


def words_in(files: Iterable[FileDiff]) -> Counter[str]:
    """Of the changed tests and their configuration. A string or a setting can name a function too."""
    text = "\n".join(file.new_text for file in files if file.role in ("test", "config"))
    return Counter(re.findall(r"\w+", text))


def find(file: FileDiff, words: Counter[str]) -> Iterator[tuple[int, IdleAssertion]]:
    for _, function in functions(parse(file.new) or ast.Pass()):
        if words[function.name] == 1 and is_test_module(file.path) and _is_test_in_all_but_name(function):
            yield function.lineno, IdleAssertion.ASSERTIONS_NEVER_RUN
        if function.name.startswith("test"):
            yield from _idle_steps(function)
        for node in ast.walk(function):
            yield from _idle_truth_check(node)


def _is_test_in_all_but_name(function: Function) -> bool:
    if function.decorator_list or function.args.args[1:] or function.name.lower().startswith(_CALLED_BY_RUNNERS):
        return False
    return any(isinstance(node, ast.Assert) or last_name(node).startswith("assert") for node in ast.walk(function))


def _idle_steps(test: Function) -> Iterator[tuple[int, IdleAssertion]]:
    """Only the test's own steps: within `with raises(...)`, a bare comparison is meant."""
    for step in test.body:
        match step:
            case ast.Expr(ast.Compare(_, [ast.Eq(), *_])):
                yield step.lineno, IdleAssertion.CHECK_NOT_ASSERTED
    if _only_compares_with_itself(test):
        yield test.body[-1].lineno, IdleAssertion.COMPARED_WITH_ITSELF


def _idle_truth_check(node: ast.AST) -> Iterator[tuple[int, IdleAssertion]]:
    match node:
        case ast.Assert(claim, message):
            fault = _fault_of(claim, message)
        case ast.Call(_, [claim, *others]) if last_name(node) in ("assertTrue", "assertFalse"):
            fault = _fault_of(claim, *others[:1])
        case _:
            return
    if fault:
        yield node.lineno, fault


def _fault_of(claim: ast.expr, message: ast.expr | None = None) -> IdleAssertion | None:
    match claim:
        case ast.Call() | ast.Name() | ast.Attribute() | ast.Subscript() if message and _is_value(message):
            return IdleAssertion.VALUE_AS_MESSAGE
        case ast.BoolOp(ast.Or(), options) if any(isinstance(each, ast.Constant) and each.value for each in options):
            return IdleAssertion.ALWAYS_TRUE
    return None


def _is_value(node: ast.expr) -> bool:
    """A literal that nobody would write as a message."""
    try:
        return string_of(node) is None and ast.literal_eval(node) is not None
    except (ValueError, TypeError):
        return False


def _only_compares_with_itself(test: Function) -> bool:
    """Between two equal calls, any step but naming a value could be the very thing that is tested."""
    *steps, last = test.body or [ast.Pass()]
    values = {}
    for step in steps:
        match step:
            case ast.Assign([ast.Name(name), *_], value):
                values[name] = value
            case _:
                return False
    match [values.get(ast.unparse(side), side) for side in _sides_of_equality(last)]:
        case [ast.Call() as first, second]:
            return ast.dump(first) == ast.dump(second)
    return False


def _sides_of_equality(step: ast.stmt) -> list[ast.expr]:
    match step:
        case ast.Assert(ast.Compare(left, [ast.Eq()], [right])):
            return [left, right]
        case ast.Expr(ast.Call() as call) if last_name(call) == "assertEqual":
            return call.args[:2]
    return []
