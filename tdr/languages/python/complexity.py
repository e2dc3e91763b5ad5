"""The number of paths through each Python function. The numbers are those of ruff's rule C901."""

import ast

from tdr.languages.parts.syntax import Complexity
from tdr.languages.python.syntax import Function

_Branch = Function | ast.If | ast.For | ast.AsyncFor | ast.While | ast.ExceptHandler


def complexities(module: ast.Module) -> list[Complexity]:
    """Only statements count. An inner function is measured by itself, and as a part of the one around it."""
    found = []
    for node in ast.walk(module):
        if isinstance(node, Function):
            found.append(Complexity(node.name, node.lineno, sum(map(_paths_added_by, ast.walk(node)))))
    return sorted(found, key=lambda function: function.line)


def _paths_added_by(node: ast.AST) -> int:
    if isinstance(node, ast.Match):
        last = node.cases[-1]
        ends_with_default = last.guard is None and _matches_anything(last.pattern)
        return len(node.cases) - 1 if ends_with_default else len(node.cases)
    if isinstance(node, ast.Try | ast.TryStar):
        return 1 if node.orelse else 0
    return 1 if isinstance(node, _Branch) else 0


def _matches_anything(pattern: ast.pattern) -> bool:
    if isinstance(pattern, ast.MatchOr):
        return any(map(_matches_anything, pattern.patterns))
    return isinstance(pattern, ast.MatchAs) and (pattern.pattern is None or _matches_anything(pattern.pattern))
