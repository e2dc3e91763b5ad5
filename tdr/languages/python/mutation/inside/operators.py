"""The mutants of a Python file: small faults that an honest test of that line would notice."""

from __future__ import annotations

import ast
import copy
import hashlib
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_TABLES = (ast.List, ast.Tuple, ast.Set, ast.Dict)
_SWAPS: dict[Any, Any] = {ast.FloorDiv: ast.Mult, ast.Mod: ast.FloorDiv, ast.Pow: ast.Mult, ast.BitXor: ast.BitAnd}
_PAIRS: list[Any] = [(ast.Add, ast.Sub), (ast.Mult, ast.Div), (ast.LShift, ast.RShift), (ast.BitAnd, ast.BitOr)]
_PAIRS += [(ast.Eq, ast.NotEq), (ast.Is, ast.IsNot), (ast.In, ast.NotIn), (ast.Lt, ast.GtE), (ast.Gt, ast.LtE)]
_PAIRS += [(ast.And, ast.Or), ("min", "max"), ("any", "all"), ("lower", "upper"), ("startswith", "endswith")]
_SWAPS.update([*_PAIRS, *((b, a) for a, b in _PAIRS)])
_BOUNDARIES: dict[Any, Any] = {ast.Lt: ast.LtE, ast.LtE: ast.Lt, ast.Gt: ast.GtE, ast.GtE: ast.Gt}

# What tests cannot fairly be asked to pin down: diagnostics, tuning, typing and platform switches.
_QUIET_FIELDS = {"annotation", "returns", "decorator_list", "bases", "type", "type_params", "pattern", "targets"}
_QUIET_NAMES = re.compile(
    r"__(repr|all|version|author|slots|doc|del|match_args)__|_*(log|logger|LOG|LOGGER)|(.*_)?(timeout|TIMEOUT)|"
    r"help|description|metavar|prog|epilog|doc|encoding|errors|stacklevel|verbose_name|exist_ok|flush|daemon|debug"
)
_QUIET_CALLS = re.compile(
    r"(.*\.)?(_*(log|logger|logging)\.(debug|info|warning|error|exception|critical|log|basicConfig|setLevel)|"
    r"getLogger|warn|sleep|TypeVar|ParamSpec|NewType|stderr\.write|flush|close|\w+(Error|Exception|Warning))",
    re.IGNORECASE,
)
_SWITCHES = re.compile(r"TYPE_CHECKING|__name__ ==|version_info|sys\.platform|os\.name")


@dataclass
class Mutant:
    id: str  # the same wherever in the file its function stands
    path: str
    line: int
    last: int
    start: int  # the bytes to replace, in the source as UTF-8
    end: int
    text: str
    statement: list[int]  # line and column
    functions: list[int]  # the lines of the `def`s around it, outermost first
    cached: bool  # one of them is memoised, so a test may use its result without running it

    def apply(self, source: bytes) -> bytes:
        return source[: self.start] + self.text.encode() + source[self.end :]

    def diff(self, source: bytes) -> str:
        start, end = source.rfind(b"\n", 0, self.start) + 1, (source + b"\n").index(b"\n", self.end)
        old, new = source[start:end], source[start : self.start] + self.text.encode() + source[self.end : end]
        return "\n".join(sign + row for sign, rows in (("-", old), ("+", new)) for row in rows.decode().split("\n")[:8])


def mutants(path: str, source: bytes, lines: set[int]) -> list[Mutant]:
    """Those that touch these lines."""
    starts = [0, 0, *(match.end() for match in re.finditer(b"\n", source))]
    found = []
    seen: Counter[str] = Counter()
    for node, above in _walk(ast.parse(source.decode()), (), lines):
        statement = next(n for n in (node, *reversed(above)) if isinstance(n, ast.stmt))
        functions = [n for n in above if isinstance(n, FUNCTIONS) and n is not statement]
        for new in _variants(node, above):
            text = ast.unparse(new)
            if _needs_brackets(new, above[-1]):
                text = f"({text})"
            scope = [n.name for n in above if isinstance(n, (*FUNCTIONS, ast.ClassDef))]
            key = repr((path, scope, _headline(statement), ast.unparse(node), text))
            seen[key] += 1
            mutant = Mutant(
                id=hashlib.sha256(f"{key}{seen[key]}".encode()).hexdigest()[:10],
                path=path,
                line=node.lineno,
                last=node.end_lineno,
                start=starts[node.lineno] + node.col_offset,
                end=starts[node.end_lineno] + node.end_col_offset,
                text=text,
                statement=[statement.lineno, statement.col_offset],
                functions=[function.lineno for function in functions],
                cached=any(re.search("cache|memo", ast.unparse(d)) for f in functions for d in f.decorator_list),
            )
            found.append(mutant)
    return [mutant for mutant in found if not lines.isdisjoint(range(mutant.line, mutant.last + 1))]


def _walk(parent: ast.AST, above: tuple[Any, ...], lines: set[int]) -> Iterator[tuple[Any, tuple[Any, ...]]]:
    """Nodes worth mutating, with their ancestors. A function is walked whole or not at all, to keep ids stable."""
    above = (*above, parent)
    for field, value in ast.iter_fields(parent):
        for node in value if isinstance(value, list) else [value]:
            if not isinstance(node, ast.AST) or field in _QUIET_FIELDS or _quiet(node, field, above):
                continue
            outermost = isinstance(node, FUNCTIONS) and not any(isinstance(n, FUNCTIONS) for n in above)
            if outermost and lines.isdisjoint(range(node.lineno, node.end_lineno + 1)):  # type: ignore[attr-defined]
                continue
            if isinstance(node, (ast.stmt, ast.expr)):
                yield node, above
            if not isinstance(node, (ast.Raise, ast.JoinedStr)):  # before 3.12 an f-string's parts have no position
                yield from _walk(node, above, lines)


def _quiet(node: Any, field: str, above: tuple[Any, ...]) -> bool:
    if isinstance(node, (ast.Assign, ast.AnnAssign)):
        name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
        if re.fullmatch(r"\w*(msg|message)", name, re.IGNORECASE):
            raises = [n for n in ast.walk(above[-1]) if isinstance(n, ast.Raise)]
            return any(isinstance(n, ast.Name) and n.id == name for each in raises for n in ast.walk(each))
        alias = isinstance(node.value, (ast.Subscript, ast.BinOp)) and re.fullmatch(r"_?[A-Z][a-z]\w*", name)
        return bool(alias or _QUIET_NAMES.fullmatch(name))
    if isinstance(node, ast.Expr):
        value = node.value.value if isinstance(node.value, ast.Await) else node.value
        return isinstance(value, ast.Constant) or _quiet(value, field, above)
    if isinstance(node, ast.Call):
        return bool(_QUIET_CALLS.fullmatch(ast.unparse(node.func))) or "file=sys.stderr" in map(
            ast.unparse, node.keywords
        )
    if isinstance(node, ast.keyword):  # outside functions these declare fields and options
        return bool(_QUIET_NAMES.fullmatch(node.arg or "")) or not any(isinstance(n, FUNCTIONS) for n in above)
    if isinstance(node, ast.ClassDef):
        return any(ast.unparse(base).endswith(("Enum", "Protocol", "Migration")) for base in node.bases)
    if isinstance(node, FUNCTIONS):
        return node.name in ("__repr__", "__del__", "__hash__", "__dir__")
    if isinstance(node, ast.Raise):
        return "NotImplementedError" in ast.unparse(node)
    switch = field == "test" and _SWITCHES.search(ast.unparse(node))
    return bool(switch) or isinstance(node, ast.Assert) or type(node).__name__ == "TypeAlias"


def _variants(node: Any, above: tuple[Any, ...]) -> Iterator[ast.AST]:
    parent = above[-1]
    if isinstance(node, (ast.BinOp, ast.BoolOp, ast.AugAssign)) and type(node.op) in _SWAPS:
        operands = list(ast.iter_child_nodes(node))
        if isinstance(node, ast.BoolOp) or not any(map(_is_sequence, operands)):
            yield _with(node, op=_SWAPS[type(node.op)]())
    elif isinstance(node, ast.Compare):
        for table in (_SWAPS,) if _clamps(node, parent) else (_SWAPS, _BOUNDARIES):
            for n, op in enumerate(node.ops):
                if type(op) in table:
                    yield _with(node, ops=[*node.ops[:n], table[type(op)](), *node.ops[n + 1 :]])
    elif isinstance(node, ast.UnaryOp) and not isinstance(node.operand, ast.Constant):
        yield node.operand
    elif isinstance(node, (ast.Constant, ast.JoinedStr, *_TABLES)):
        # A table is altered as a whole: nobody tests each of its rows.
        if not isinstance(parent, _TABLES) and not _is_key(node, parent) and not _is_floor(node, parent):
            altered = _altered(node)
            if ast.dump(altered) != ast.dump(node):
                yield altered
    elif isinstance(parent, ast.Call) and node is parent.func:
        field = "id" if isinstance(node, ast.Name) else "attr"
        if getattr(node, field, "") in _SWAPS:
            yield _with(node, **{field: _SWAPS[getattr(node, field)]})
    elif node is getattr(parent, "test", None) or node in getattr(parent, "ifs", ()):
        yield ast.UnaryOp(ast.Not(), node)
    if isinstance(node, ast.stmt) and any(isinstance(n, FUNCTIONS) for n in above):
        yield from _statement_variants(node)
    elif isinstance(parent, (ast.Yield, ast.Lambda)) and not isinstance(node, ast.Constant):
        yield ast.Constant(None)


def _statement_variants(node: Any) -> Iterator[ast.AST]:
    value = getattr(node, "value", None)
    if value and any(isinstance(n, (ast.Yield, ast.YieldFrom)) for n in ast.walk(value)):
        return
    if isinstance(node, ast.Return) and value and ast.unparse(value) not in ("None", "False", "NotImplemented"):
        yield ast.Return(ast.Constant(None))
        if isinstance(value, (ast.Call, ast.Attribute, ast.Subscript)):  # often a function's only other fault
            yield ast.Return(ast.Constant("XX"))
    elif isinstance(node, (ast.Expr, ast.AugAssign, ast.Raise, ast.Delete, ast.Continue)):
        yield ast.Pass()
    elif isinstance(node, (ast.Assign, ast.AnnAssign)) and value and not isinstance(value, ast.Constant):
        yield _with(node, value=ast.Constant(None))


def _altered(node: Any) -> Any:
    if isinstance(node, ast.Dict):
        return _with(node, values=[_altered(value) for value in node.values])
    if isinstance(node, (ast.List, ast.Tuple, ast.Set)):
        return _with(node, elts=[_altered(value) for value in node.elts])
    if isinstance(node, ast.JoinedStr):
        return _with(node, values=[ast.Constant("XX"), *node.values])
    value = node.value if isinstance(node, ast.Constant) else None
    if isinstance(value, (int, float)):
        return ast.Constant(not value if isinstance(value, bool) else value + 1)
    if isinstance(value, (str, bytes)) and value not in ("utf-8", "utf8"):
        return ast.Constant("XX" + value if isinstance(value, str) else b"XX" + value)
    return node


def _is_key(node: ast.AST, parent: ast.AST) -> bool:
    """A wrong key only crashes, which says nothing of the tests."""
    return isinstance(parent, ast.Subscript) and node is parent.slice and _is_sequence(node)


def _is_floor(node: ast.AST, parent: ast.AST) -> bool:
    """`n < 1` and `n <= 0` are one fault of `n < 0`: counted twice, it would outweigh all else in a short guard."""
    below = isinstance(parent, ast.Compare) and isinstance(parent.ops[-1], ast.Lt) and node is parent.comparators[-1]
    return below and ast.unparse(node) in ("0", "1")


def _is_sequence(node: ast.AST) -> bool:
    text = isinstance(node, ast.Constant) and isinstance(node.value, (str, bytes))
    return text or isinstance(node, (ast.JoinedStr, ast.List, ast.Tuple))


def _clamps(test: ast.Compare, parent: Any) -> bool:
    """`if a < b: a = b` and its like, where `<=` does the same."""
    if getattr(parent, "test", None) is not test or len(test.ops) > 1:
        return False
    result = getattr(parent.body[0], "value", None) if isinstance(parent.body, list) else parent.body
    sides = [ast.unparse(side) for side in (test.left, *test.comparators)]
    return result is not None and ast.unparse(result).lstrip("-") in sides


def _needs_brackets(new: ast.AST, parent: ast.AST) -> bool:
    tight = (ast.BinOp, ast.UnaryOp, ast.Compare, ast.Attribute, ast.Await, ast.Starred, ast.Subscript)
    loose = (ast.BoolOp, ast.IfExp, ast.Lambda, *((ast.BinOp, ast.Compare) if isinstance(parent, tight) else ()))
    return isinstance(new, loose) and isinstance(parent, (*tight, ast.BoolOp, ast.IfExp, ast.comprehension))


def _headline(statement: Any) -> str:
    """A statement without its body or signature."""
    if isinstance(statement, (*FUNCTIONS, ast.ClassDef)):
        return statement.name
    return ast.unparse(_with(statement, body=[], orelse=[], cases=[])).split("\n")[0]


def _with(node: Any, **fields: Any) -> Any:
    new = copy.copy(node)
    vars(new).update(fields)
    return new
