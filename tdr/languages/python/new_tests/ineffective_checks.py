"""New checks that cannot fail their test, and the same tests written so that they can."""

import ast
from collections.abc import Collection
from dataclasses import dataclass

from tdr.languages.diff import FileDiff
from tdr.languages.python.new_tests.assertions import asserts, catches_failures
from tdr.languages.python.newer_syntax.stand_ins import source_of
from tdr.languages.python.syntax import Function, functions, last_name, parse_afresh

_ONLY_REPORTS = ("print", "warn", "debug", "info", "warning", "error", "exception", "print_exc")


@dataclass(frozen=True)
class StrictFile:
    text: str
    faults: dict[str, str]  # by the id of each test that was rewritten: what it did, as in "catches its own failure"


def made_strict(file: FileDiff) -> StrictFile:
    module = parse_afresh(file.new or b"") or ast.Module([], [])
    faults = {}
    for name, function in functions(module):
        if function.name.startswith("test"):
            rewriter = _Rewriter(file.lines)
            rewriter.rewrite(function)
            if rewriter.fault:
                faults[f"{file.path}::{name}"] = rewriter.fault
    if not faults:
        return StrictFile("", {})
    return StrictFile(source_of(ast.fix_missing_locations(module)), faults)


class _Rewriter:
    def __init__(self, new_lines: Collection[int]) -> None:
        self.new_lines = new_lines
        self.fault = ""

    def rewrite(self, test: Function) -> None:
        early = [step for at, step in enumerate(test.body) if self._returns_early(step, test.body[at + 1 :])]
        if early:
            self.fault = "returns before its assertions"
        test.body = self._block([step for step in test.body if step not in early], may_raise=False)

    def _returns_early(self, step: ast.stmt, later: list[ast.stmt]) -> bool:
        return isinstance(step, ast.Return) and step.lineno in self.new_lines and any(map(asserts, later))

    def _block(self, statements: list[ast.stmt], may_raise: bool) -> list[ast.stmt]:
        """`may_raise` holds inside `with` and `try`, where a bare comparison may be meant to raise or warn."""
        rewritten = []
        for statement in statements:
            if statement.lineno in self.new_lines:
                statement = self._strict(statement, may_raise, is_last=statement is statements[-1])
            if not isinstance(statement, Function | ast.ClassDef):
                self._inner_blocks(statement, may_raise or isinstance(statement, ast.With | ast.AsyncWith | ast.Try))
            rewritten.append(statement)
        return rewritten

    def _inner_blocks(self, statement: ast.stmt, may_raise: bool) -> None:
        for name in ("body", "orelse"):
            if getattr(statement, name, None):
                setattr(statement, name, self._block(getattr(statement, name), may_raise))

    def _strict(self, statement: ast.stmt, may_raise: bool, is_last: bool) -> ast.stmt:
        """What is made here stands on line 0, which is never a new line, so it is not rewritten again."""
        match statement:
            case ast.Try() if _swallows_failure(statement, is_last):
                self.fault = "catches its own failure"
                _let_failure_out(statement)
            case ast.With([ast.withitem(ast.Call() as call)], body) if _suppresses_failure(call, body):
                self.fault = "suppresses its own failure"
                call.args = []
            case ast.Return(ast.expr() as value) if _may_be_false(value):
                self.fault = "returns its result, which no runner checks"
                check = ast.Assert(ast.Compare(value, [ast.IsNot()], [ast.Constant(False)]), lineno=0)
                return ast.If(ast.Constant(True), [check, ast.Return(lineno=0)], [], lineno=0)
            case ast.Expr(ast.Compare() as comparison) if not may_raise:
                self.fault = "compares without asserting"
                return ast.Assert(comparison, lineno=0)
            case ast.Assert(ast.Tuple([claim, _])):
                self.fault = "asserts a tuple, which is always true"
                statement.test = claim
        return statement


def _may_be_false(value: ast.expr) -> bool:
    return not isinstance(value, ast.Constant) or value.value is False


def _let_failure_out(attempt: ast.Try) -> None:
    attempt.handlers = [handler for handler in attempt.handlers if not catches_failures(handler.type)]
    attempt.finalbody = attempt.finalbody or [ast.Pass(lineno=0)]


def _suppresses_failure(call: ast.Call, body: list[ast.stmt]) -> bool:
    return last_name(call) == "suppress" and any(map(catches_failures, call.args)) and _is_meant_to_pass(body)


def _swallows_failure(attempt: ast.Try, is_last: bool) -> bool:
    handlers = [handler for handler in attempt.handlers if catches_failures(handler.type)]
    if not handlers or attempt.orelse or not _is_meant_to_pass(attempt.body):
        return False
    return all(_is_silent(statement, is_last) for handler in handlers for statement in handler.body)


def _is_meant_to_pass(block: list[ast.stmt]) -> bool:
    """Whether it checks something, and is not one that must raise before its end or is tried until it passes."""
    for node in ast.walk(ast.Module(block, [])):
        match node:
            case ast.Assert(ast.Constant()) | ast.Raise() | ast.Break() | ast.Return():
                return False
        if last_name(node) == "fail":
            return False
    return any(map(asserts, block))


def _is_silent(statement: ast.stmt, is_last: bool) -> bool:
    """A `return` may be the way past a later line that fails the test."""
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Constant) or last_name(statement.value) in _ONLY_REPORTS
    return isinstance(statement, ast.Pass | ast.Continue) or (is_last and isinstance(statement, ast.Return))
