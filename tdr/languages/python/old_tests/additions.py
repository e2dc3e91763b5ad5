"""Whether an edit to a test file only adds to it, so that everything it checked is still checked."""

import ast
import builtins
import re
import sys
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import islice

from tdr.languages.diff import FileDiff
from tdr.languages.identify import is_code
from tdr.languages.meaning import same_meaning
from tdr.languages.python.syntax import Function, imports, last_name, names_in, parse
from tdr.languages.shared import grammar, growth

_IMPORT = ast.Import | ast.ImportFrom
_ESCAPES = {"skip", "skipTest", "skipif", "skipIf", "skipUnless", "xfail", "expectedFailure", "importorskip", "exit"}
_SWITCHES = {"pytestmark", "__test__", "pytest_plugins", "load_tests", "__unittest_skip__", "run", "__call__"}


def weakening(file: FileDiff) -> str:
    """What the edit does to an existing test file besides adding to it; empty if nothing."""
    if file.new is None:
        return "is deleted"
    if same_meaning(file):
        return ""
    if not file.typed_path.endswith(".py"):
        return _weakened_shape(file)
    old, new = parse(file.old), parse(file.new)
    if not old or not new:
        return "is altered, and is not valid Python"
    before, after = imports(old), imports(new)
    for name in sorted(names_in(old) & names_in(new)):
        if before.get(name) != after.get(name):
            return f"now takes `{name}` from somewhere else"
    return _weakened_scope(old.body, new.body, names_in(old) & {*before, *vars(builtins)})


def _bound(statements: Iterable[ast.stmt]) -> Counter[str]:
    """How often a scope defines, assigns or deletes each name, or something inside it."""
    names: Counter[str] = Counter()
    nodes: list[ast.AST] = list(statements)
    for node in nodes:
        if isinstance(node, Function | ast.ClassDef):
            names[node.name] += 1
        elif isinstance(node, ast.Name | ast.Attribute) and not isinstance(node.ctx, ast.Load):
            names[last_name(node)] += 1
        elif not isinstance(node, ast.comprehension):
            nodes += ast.iter_child_nodes(node)
    return names


def _weakened_scope(old: list[ast.stmt], new: list[ast.stmt], used: set[str]) -> str:
    """A module's or a class's body, in which definitions may move."""
    before, after = _bound(old), _bound(new)
    for name in sorted(after - before):
        if name in _SWITCHES or re.fullmatch("assert(Not|Almost)?(Equal|True|False|In|Is|Raises)|fail", name):
            return f"sets `{name}`, which changes how its tests run"
        if name in before or name in used:
            return f"defines `{name}` a second time, which hides the first"
    namesakes: dict[tuple[type, str], list[ast.stmt]] = {}
    for statement in reversed(new):
        namesakes.setdefault((type(statement), getattr(statement, "name", "")), []).append(statement)
    for statement in old:
        if isinstance(statement, Function | ast.ClassDef):
            twins = namesakes.get((type(statement), statement.name))
            if not twins:
                return f"no longer has `{statement.name}`"
            if fault := weakened_definition(statement, twins.pop()):
                return fault
    rest = [[s for s in body if not isinstance(s, Function | ast.ClassDef)] for body in (old, new)]
    return _loss(*rest)


def weakened_definition(old: Function | ast.ClassDef, new: ast.stmt) -> str:
    assert isinstance(new, Function | ast.ClassDef)
    marks = [
        mark
        for mark in old.decorator_list
        if last_name(mark) not in _ESCAPES or any(_grown(mark, m) for m in new.decorator_list)
    ]
    if not _grown(marks, new.decorator_list):
        return f"has other decorators or rows on `{old.name}`"
    if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
        same = _grown([*old.bases, *old.keywords], [*new.bases, *new.keywords])
        return _weakened_scope(old.body, new.body, set()) if same else f"has other bases for `{old.name}`"
    if isinstance(old, Function) and isinstance(new, Function):
        before, after = ({arg.arg for arg in f.args.args} for f in (old, new))
        if (after - before) & names_in(old) or not _grown(old.args.defaults, new.args.defaults):
            return f"has other parameters for `{old.name}`"
    return (loss := _loss(old.body, new.body)) and f"{loss}, in `{old.name}`"


def _loss(old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> str:
    """How the old statements were not kept, with the base's line of the first part that is gone."""
    if _kept(old, new):
        return ""
    known, line = {ast.dump(node) for statement in new for node in ast.walk(statement)}, 0
    altered = (s for s in old if not isinstance(s, _IMPORT) and ast.dump(s) not in known)
    parts: list[ast.AST] = list(islice((s for s in altered if not any(_grown(s, n) for n in new)), 1))
    while part := next((part for part in parts if ast.dump(part) not in known), None):
        line, parts = getattr(part, "lineno", line), list(ast.iter_child_nodes(part))
    return f"changes or removes line {line}" if line else "skips, bypasses or reorders old statements"


def _kept(old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> bool:
    """Whether the old statements are all there, in order, with no new way out before any of them."""
    remaining = iter(new)
    for statement in (s for s in old if not isinstance(s, _IMPORT | ast.Pass)):
        for other in remaining:
            if _grown(statement, other):
                break
            if _leaves(other):
                return False
        else:
            return False
    return not any(isinstance(n, ast.Break | ast.Yield) or last_name(n) in _ESCAPES for s in remaining for n in _own(s))


def _own(node: ast.AST) -> list[ast.AST]:
    """The nodes that run when a statement does."""
    nodes = [node]
    for child in nodes:
        nodes += [] if isinstance(child, Function | ast.Lambda | ast.ClassDef) else ast.iter_child_nodes(child)
    return nodes


def _leaves(statement: ast.stmt) -> bool:
    exits = ast.Return | ast.Yield | ast.YieldFrom | ast.Continue | ast.Break
    return any(isinstance(n, exits) or last_name(n) in (*_ESCAPES, "SkipTest") for n in _own(statement))


def _grown(old: object, new: object) -> bool:
    """Whether `new` is `old`, but for more rows in a table and more statements in a block."""
    if isinstance(old, list) and isinstance(new, list):
        if any(isinstance(item, ast.stmt) for item in old):
            return _kept(old, new)
        return len(old) == len(new) and all(map(_grown, old, new))
    if not isinstance(old, ast.AST) or not isinstance(new, ast.AST) or type(old) is not type(new):
        return type(old) is type(new) and old == new
    if isinstance(old, ast.Assert | ast.Expr | ast.Return | ast.Compare | ast.withitem | ast.ExceptHandler):
        return ast.dump(old) == ast.dump(new)
    if isinstance(old, ast.List | ast.Tuple | ast.Set | ast.Dict):
        return _within(_rows(old), _rows(new))
    return all(_grown(getattr(old, name, None), getattr(new, name, None)) for name in old._fields)


def _rows(table: ast.AST) -> list[str]:
    if isinstance(table, ast.Dict):
        return [
            f"{key and ast.dump(key)}{ast.dump(value)}" for key, value in zip(table.keys, table.values, strict=True)
        ]
    return [ast.dump(row) for row in getattr(table, "elts", [])]


def _within(few: Iterable[object], many: Iterable[object]) -> bool:
    remaining = iter(many)
    return all(item in remaining for item in few)


def _weakened_shape(file: FileDiff) -> str:
    """In a language other than Python."""
    old, new = (grammar.shape_of(file.typed_path, source or b"") for source in (file.old, file.new))
    if old and new:
        lost = growth.loss(old, new)
        return f"changes, removes or bypasses line {lost.line}" if lost else ""
    is_program = is_code(file.path)
    return "is altered, and no parser of TDR's can read it" if is_program else "is altered"


def has_effects(file: FileDiff) -> bool:
    """Whether new Python test code could change what other tests see: it acts on import, or patches for good."""
    old, new = parse(file.old), parse(file.new)
    if not old or not new:
        return True
    known, imported = {ast.dump(s) for s in ast.walk(old) if isinstance(s, ast.stmt)}, imports(new).keys()
    acts = (s for s in new.body if ast.dump(s) not in known and not isinstance(s, _IMPORT | Function | ast.ClassDef))
    for act in (act for act in acts if not ast.unparse(act).startswith("if __name__ == '__main__':")):
        words = set(map(last_name, ast.walk(act)))
        if not isinstance(act, ast.Assign | ast.AnnAssign) or words & {"pytest_plugins", "update", "__enter__"}:
            return True
    statements = (s for s in ast.walk(new) if isinstance(s, ast.Assign | ast.AugAssign | ast.Expr | ast.Delete))
    for statement in (s for s in statements if ast.dump(s) not in known):
        for node in ast.walk(statement):
            stores = isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load)
            sets = isinstance(node, ast.Call) and ast.unparse(node.func) in ("setattr", "exec")
            if sets or (stores and names_in(node) & imported) or last_name(node) in ("start", "__dict__"):
                return True
    return False


def only_appends(file: FileDiff) -> bool:
    """Whether plain new tests follow the old ones, which therefore run just as they did."""
    old, new = parse(file.old), parse(file.new)
    if not file.path.endswith(".py") or not old or not new or weakening(file):
        return False
    before, after = ([s for s in module.body if not isinstance(s, _IMPORT)] for module in (old, new))
    modules = [{name.rpartition(".")[0] or name for name in imports(module).values()} for module in (old, new)]
    harmless = all(name.split(".")[0] in {*sys.stdlib_module_names, "pytest"} for name in modules[1] - modules[0])
    tests = all(
        isinstance(s, Function) and s.name.startswith("test") and "fixture" not in map(last_name, s.decorator_list)
        for s in after[len(before) :]
    )
    return harmless and tests and list(map(ast.dump, before)) == list(map(ast.dump, after[: len(before)]))
