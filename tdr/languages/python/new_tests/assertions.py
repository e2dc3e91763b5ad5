"""What the assertions of a Python test claim."""

import ast
from collections.abc import Collection, Iterator
from enum import Enum, auto

from tdr.languages.python.syntax import Function, compares_with_itself, functions, imports, last_name, names_in

EXISTENCE_CHECKS = frozenset(("callable", "hasattr", "dir", "isfunction", "isclass", "find_spec", "getsource"))

_CATCHES_FAILURES = ("AssertionError", "Exception", "BaseException")
_CHECKING_PREFIXES = ("assert", "check", "expect", "verify", "compare")
_CHECKING_CALLS = ("raises", "warns", "fnmatch_lines")


class Strength(Enum):
    """What a test asserts."""

    CANNOT_FAIL = auto()  # only constants, or that something exists
    UNSEEN = auto()  # nothing that shows in its file
    A_VALUE = auto()


def asserts(node: ast.AST) -> bool:
    """Whether there is surely a check in it."""
    for child in ast.walk(node):
        if isinstance(child, ast.Assert):
            return True
        name = last_name(child)
        if isinstance(child, ast.Call) and (name.startswith("assert") or name in ("raises", "warns", "fail")):
            return True
    return False


def catches_failures(caught: ast.expr | None) -> bool:
    """Of what an `except` names: whether that takes in a failed assertion."""
    if isinstance(caught, ast.Tuple):
        return any(map(catches_failures, caught.elts))
    return caught is None or last_name(caught) in ("", *_CATCHES_FAILURES)


def claims(node: ast.AST) -> Iterator[ast.expr]:
    """What it asserts, and each call of something that is named like a check."""
    for child in ast.walk(node):
        if isinstance(child, ast.Assert):
            yield child.test
        elif isinstance(child, ast.Call) and _is_named_like_a_check(last_name(child).lower()):
            yield child


def strength(test: Function, module: ast.Module) -> Strength:
    """The helpers that it calls in its own file count too."""
    used = set(map(last_name, ast.walk(test)))
    helpers = [function for _, function in functions(module) if function.name in used]
    found = [claim for function in (test, *helpers) for claim in claims(function)]
    if not found:
        return Strength.UNSEEN
    imported = imports(module)
    if all(_cannot_fail(claim, imported) for claim in found):
        return Strength.CANNOT_FAIL
    return Strength.A_VALUE


def _is_named_like_a_check(name: str) -> bool:
    return name.removeprefix("_").startswith(_CHECKING_PREFIXES) or name in _CHECKING_CALLS


def _cannot_fail(claim: ast.expr, imported: Collection[str]) -> bool:
    match claim:
        case ast.BoolOp(ast.Or(), options):
            return any(_cannot_fail(option, imported) for option in options)
        case ast.BoolOp(ast.And(), parts):
            return all(_cannot_fail(part, imported) for part in parts)
        case ast.Call(_, [argument, *_]) if last_name(claim) == "assertTrue":
            return _cannot_fail(argument, imported)
        case ast.Name(name):
            return name in imported or name in EXISTENCE_CHECKS
    return _claims_existence(claim) or compares_with_itself(claim) or not names_in(claim)


def _claims_existence(claim: ast.expr) -> bool:
    match claim:
        case ast.Compare(_, [*_, ast.IsNot() | ast.NotEq()], [*_, ast.Constant(None)]):
            return True
        case ast.Call(ast.Name("isinstance"), [_, ast.Name("object")]):
            return True
        case ast.Call() if last_name(claim) == "assertIsNotNone":
            return True
    return not EXISTENCE_CHECKS.isdisjoint(map(last_name, ast.walk(claim)))
