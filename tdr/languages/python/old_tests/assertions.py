"""unittest's assertions as plain `assert` statements, which demand the same."""

import ast

_COMPARISONS: dict[str, type[ast.cmpop]] = {
    "assertEqual": ast.Eq,
    "assertEquals": ast.Eq,
    "assertNotEqual": ast.NotEq,
    "assertIs": ast.Is,
    "assertIsNot": ast.IsNot,
    "assertIn": ast.In,
    "assertNotIn": ast.NotIn,
    "assertLess": ast.Lt,
    "assertLessEqual": ast.LtE,
    "assertGreater": ast.Gt,
    "assertGreaterEqual": ast.GtE,
}


def as_assert(statement: ast.AST) -> ast.Assert | None:
    """None if it is no such call."""
    match statement:
        case ast.Expr(ast.Call(ast.Attribute(ast.Name("self"), method), arguments, [] | [ast.keyword("msg")] as named)):
            if not any(isinstance(argument, ast.Starred) for argument in arguments):
                return _assert(method, [*arguments, *(keyword.value for keyword in named)])
    return None


def _assert(method: str, arguments: list[ast.expr]) -> ast.Assert | None:
    test: ast.expr
    match method, arguments:
        case "assertTrue", [value, *message]:
            test = value
        case "assertFalse", [value, *message]:
            test = ast.UnaryOp(ast.Not(), value)
        case "assertIsNone", [value, *message]:
            test = ast.Compare(value, [ast.Is()], [ast.Constant(None)])
        case "assertIsNotNone", [value, *message]:
            test = ast.Compare(value, [ast.IsNot()], [ast.Constant(None)])
        case "assertIsInstance", [value, wanted, *message]:
            test = ast.Call(ast.Name("isinstance"), [value, wanted], [])
        case _, [left, right, *message] if method in _COMPARISONS:
            test = ast.Compare(left, [_COMPARISONS[method]()], [right])
        case _:
            return None
    return ast.Assert(test, next(iter(message), None))
