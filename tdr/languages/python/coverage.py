"""Which changed lines of Python the tests must run."""

import ast
import re

from tdr.languages.diff import FileDiff
from tdr.languages.parts.coverage import ChangedStatements
from tdr.languages.python.syntax import functions, parse, span
from tdr.languages.results import TestRun

_Statement = ast.stmt | ast.ExceptHandler
_PRAGMA = re.compile(rb"#\s*pragma[:\s]?\s*no\s*cover", re.IGNORECASE)  # as coverage.py reads it
_MAIN_GUARD_LINES = 3  # a longer `if __name__ == "__main__"` holds code that needs a test


class PythonCoverageRules:
    def changed_statements(self, file: FileDiff, run: TestRun) -> ChangedStatements:
        coverage = run.coverage[file.path]
        module = parse(file.new)
        if not module:
            return ChangedStatements(lines=file.lines & coverage.statements, in_functions=frozenset())
        lines = _changed_statements(file, module, coverage.statements)
        in_functions: set[int] = set()
        never_called = set()
        for _, function in functions(module):
            if not function.body:
                continue
            in_functions.update(range(function.body[0].lineno, span(function).stop))
            is_one_line = function.body[0].lineno == function.lineno  # so that line runs on import
            if is_one_line and not run.subprocesses and not any(coverage.tests.get(function.lineno, ())):
                never_called.add(function.lineno)
        return ChangedStatements(lines=lines, in_functions=lines & in_functions, never_called=lines & never_called)


def _changed_statements(file: FileDiff, module: ast.Module, measured: frozenset[int]) -> frozenset[int]:
    rows = [b"", *(file.new or b"").splitlines()]  # by line number
    statement_at: dict[int, int] = {}
    excused: set[int] = set()
    for node in ast.walk(module):  # outer statements come first
        if not isinstance(node, _Statement):
            continue
        statement_at |= dict.fromkeys(_own_lines(node), node.lineno)
        head = rows[node.lineno]
        has_old_pragma = node.lineno not in file.lines and _PRAGMA.search(head)
        starts_its_line = not head[: node.col_offset].strip()
        if has_old_pragma or (starts_its_line and _is_not_meant_to_run(node)):
            excused.update(_lines_without_else(node))
    code = {line for line in file.lines if _is_code(rows[line])}
    firsts = (code & measured) | {statement_at.get(line, line) for line in code - measured}
    return (measured & firsts) - excused


def _is_code(row: bytes) -> bool:
    return bool(row.strip()) and not row.lstrip().startswith(b"#")


def _own_lines(node: _Statement) -> range:
    """Less those of its body."""
    body = getattr(node, "body", None)
    if not body:
        return span(node)
    return range(node.lineno, max(body[0].lineno, node.lineno + 1))


def _lines_without_else(node: _Statement) -> range:
    if isinstance(node, ast.If) and node.body:
        return range(node.lineno, span(node.body[-1]).stop)
    return span(node)


def _is_main_guard(test: ast.expr) -> bool:
    match test:
        case ast.Compare(ast.Name("__name__"), [ast.Eq()]):
            return True
        case ast.BoolOp(ast.And(), parts):
            return any(map(_is_main_guard, parts))
    return False


def _is_not_meant_to_run(node: _Statement) -> bool:
    match node:
        case ast.If(test) if _is_main_guard(test):
            return len(span(node)) <= _MAIN_GUARD_LINES
        case ast.If(test):
            return ast.unparse(test) in ("TYPE_CHECKING", "typing.TYPE_CHECKING", "t.TYPE_CHECKING")
        case ast.Raise(ast.Name(error) | ast.Call(ast.Name(error)), None):
            return error == "NotImplementedError"
        case ast.Expr(ast.Constant(value)):
            return value is ...
    return False
