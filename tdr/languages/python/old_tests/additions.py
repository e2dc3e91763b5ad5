"""Whether an edit to a test file only adds to it, so that everything it checked is still checked.

The rules: every name keeps its meaning; every definition stays, with its decorators, bases and parameters; and every
statement stays, as `statements.py` tells. A result is the first loss in words, or empty.
"""

import ast
import builtins
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from tdr.languages.python.old_tests.statements import SKIPS, has_grown, lost_statement
from tdr.languages.python.syntax import Definition, Function, imports, last_name, names_in

# Binding one of these changes how the tests around it run, or what their assertions do.
SWITCHES = {"pytestmark", "__test__", "pytest_plugins", "load_tests", "__unittest_skip__", "run", "__call__", "fail"}
SWITCHES |= {
    f"assert{manner}{claim}"
    for manner in ("", "Not", "Almost")
    for claim in ("Equal", "True", "False", "In", "Is", "Raises")
}


def weakened_module(old: ast.Module, new: ast.Module) -> str:
    old_imports, new_imports = imports(old), imports(new)
    for name in sorted(names_in(old) & names_in(new)):
        if old_imports.get(name) != new_imports.get(name):
            return f"now takes `{name}` from somewhere else"
    from_outside = names_in(old) & {*old_imports, *vars(builtins)}
    return _weakened_scope(old.body, new.body, from_outside)


def weakened_definition(old: Definition, new: Definition) -> str:
    if not _keeps_decorators(old, new):
        return f"has other decorators or rows on `{old.name}`"
    if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
        if not has_grown([*old.bases, *old.keywords], [*new.bases, *new.keywords]):
            return f"has other bases for `{old.name}`"
        return _weakened_scope(old.body, new.body, from_outside=())
    if isinstance(old, Function) and isinstance(new, Function) and not _keeps_parameters(old, new):
        return f"has other parameters for `{old.name}`"
    loss = lost_statement(old.body, new.body)
    return loss and f"{loss}, in `{old.name}`"


def _weakened_scope(old: list[ast.stmt], new: list[ast.stmt], from_outside: Collection[str]) -> str:
    """A module's or a class's body, in which definitions may move."""
    return (
        _rebound_name(old, new, from_outside)
        or _lost_definition(old, new)
        or lost_statement(_without_definitions(old), _without_definitions(new))
    )


def _rebound_name(old: list[ast.stmt], new: list[ast.stmt], from_outside: Collection[str]) -> str:
    before = _bindings(old)
    for name in sorted(_bindings(new) - before):
        if name in SWITCHES:
            return f"sets `{name}`, which changes how its tests run"
        if name in before or name in from_outside:
            return f"defines `{name}` a second time, which hides the first"
    return ""


def _bindings(statements: Iterable[ast.stmt]) -> Counter[str]:
    """How often a scope defines, assigns or deletes each name, or an attribute with that name."""
    names = Counter[str]()
    waiting: list[ast.AST] = list(statements)
    while waiting:
        node = waiting.pop()
        if isinstance(node, Definition):
            names[node.name] += 1
        elif isinstance(node, ast.Name | ast.Attribute) and not isinstance(node.ctx, ast.Load):
            names[last_name(node)] += 1
        elif not isinstance(node, ast.comprehension):
            waiting += ast.iter_child_nodes(node)
    return names


def _lost_definition(old: list[ast.stmt], new: list[ast.stmt]) -> str:
    """Definitions that share a name are paired in their order."""
    unpaired = defaultdict(list)
    for definition in _definitions(new):
        unpaired[type(definition), definition.name].append(definition)
    for definition in _definitions(old):
        namesakes = unpaired[type(definition), definition.name]
        if not namesakes:
            return f"no longer has `{definition.name}`"
        loss = weakened_definition(definition, namesakes.pop(0))
        if loss:
            return loss
    return ""


def _definitions(body: list[ast.stmt]) -> list[Definition]:
    return [statement for statement in body if isinstance(statement, Definition)]


def _without_definitions(body: list[ast.stmt]) -> list[ast.stmt]:
    return [statement for statement in body if not isinstance(statement, Definition)]


def _keeps_decorators(old: Definition, new: Definition) -> bool:
    """A mark that skips the test may go."""
    required = []
    for decorator in old.decorator_list:
        is_still_there = any(has_grown(decorator, other) for other in new.decorator_list)
        if is_still_there or last_name(decorator) not in SKIPS:
            required.append(decorator)
    return has_grown(required, new.decorator_list)


def _keeps_parameters(old: Function, new: Function) -> bool:
    """A test may take another fixture, unless that hides a name which it used."""
    before = {parameter.arg for parameter in old.args.args}
    after = {parameter.arg for parameter in new.args.args}
    return names_in(old).isdisjoint(after - before) and has_grown(old.args.defaults, new.args.defaults)
