"""New checks that cannot fail their test, and the same tests written so that they can."""

import ast
from collections.abc import Collection

from tdr.languages.diff import FileDiff
from tdr.languages.python.new_tests.conditions import asserts, catches_failures
from tdr.languages.python.syntax import Function, functions, last_name, parse_afresh

_ONLY_TELLS = ("print", "warn", "debug", "info", "warning", "error", "exception", "print_exc")


def unmuffled(file: FileDiff) -> tuple[str, dict[str, str]]:
    """The file with those checks made to count; and for each test's id, how it was muffled."""
    module = parse_afresh(file.new or b"")
    found = {}
    for name, function in functions(module) if module else ():
        if function.name.startswith("test"):
            rewriter = _Rewriter(file.lines)
            function.body = rewriter.block(function.body, outermost=True)
            if rewriter.how:
                found[f"{file.path}::{name}"] = rewriter.how
    return ast.unparse(ast.fix_missing_locations(module)) if module and found else "", found


class _Rewriter:
    def __init__(self, new_lines: Collection[int]) -> None:
        self.new_lines = new_lines
        self.how = ""

    def block(self, statements: list[ast.stmt], outermost: bool = False, plain: bool = True) -> list[ast.stmt]:
        """`plain` is false inside `with` and `try`, where a bare comparison may be meant to raise or warn."""
        result = []
        for at, statement in enumerate(statements):
            later = statements[at + 1 :]
            if statement.lineno in self.new_lines:
                if outermost and isinstance(statement, ast.Return) and any(map(asserts, later)):
                    self.how = "returns before its assertions"
                    continue
                statement = self._counted(statement, plain, is_last=not later)
            if not isinstance(statement, Function | ast.ClassDef):
                self._enter(statement, plain and not isinstance(statement, ast.With | ast.AsyncWith | ast.Try))
            result.append(statement)
        return result

    def _enter(self, statement: ast.stmt, plain: bool) -> None:
        for name in ("body", "orelse"):
            if inner := getattr(statement, name, None):
                setattr(statement, name, self.block(inner, plain=plain))

    def _counted(self, statement: ast.stmt, plain: bool, is_last: bool) -> ast.stmt:
        match statement:
            case ast.Try() if _swallows(statement, is_last):
                self.how = "catches its own failure"
                statement.handlers = [handler for handler in statement.handlers if not catches_failures(handler)]
                statement.finalbody = statement.finalbody or [ast.Pass(lineno=0)]
            case ast.With([ast.withitem(ast.Call() as call)], body) if _suppresses(call) and _checks(body):
                self.how = "suppresses its own failure"
                call.args = []
            case ast.Return(ast.expr() as value) if not isinstance(value, ast.Constant) or value.value is False:
                self.how = "returns its result, which no runner checks"
                check = ast.Assert(ast.Compare(value, [ast.IsNot()], [ast.Constant(False)]), lineno=0)
                return ast.If(ast.Constant(True), [check, ast.Return(lineno=0)], [], lineno=0)
            case ast.Expr(ast.Compare() as comparison) if plain:
                self.how = "compares without asserting"
                return ast.Assert(comparison, lineno=0)
            case ast.Assert(ast.Tuple([claim, _])):
                self.how = "asserts a tuple, which is always true"
                statement.test = claim
        return statement


def _suppresses(call: ast.Call) -> bool:
    return last_name(call) == "suppress" and catches_failures(ast.ExceptHandler(ast.Tuple(call.args), None, []))


def _checks(body: list[ast.stmt]) -> bool:
    """Not a block that must raise before its last line, or one that is tried until it passes."""
    nodes = [node for statement in body for node in ast.walk(statement)]
    must_raise = any(isinstance(node, ast.Assert) and isinstance(node.test, ast.Constant) for node in nodes)
    must_raise |= any(isinstance(node, ast.Raise) or last_name(node) == "fail" for node in nodes)
    retries = any(isinstance(node, ast.Break | ast.Return) for node in nodes)
    return any(map(asserts, body)) and not must_raise and not retries


def _swallows(attempt: ast.Try, is_last: bool) -> bool:
    handlers = [handler for handler in attempt.handlers if catches_failures(handler)]
    silent = all(_is_silent(statement, is_last) for handler in handlers for statement in handler.body)
    return bool(handlers) and silent and not attempt.orelse and _checks(attempt.body)


def _is_silent(statement: ast.stmt, is_last: bool) -> bool:
    """A `return` may be the way past a later line that fails the test."""
    if isinstance(statement, ast.Expr):
        return isinstance(statement.value, ast.Constant) or last_name(statement.value) in _ONLY_TELLS
    return isinstance(statement, ast.Pass | ast.Continue) or (is_last and isinstance(statement, ast.Return))
