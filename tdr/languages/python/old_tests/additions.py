"""Whether an edit to a test file only adds to it, so that everything it checked is still checked.

The rules: every name keeps its meaning; every definition stays, with its decorators, bases and parameters; and every
statement stays, as `statements.py` tells. Any other edit is measured.
"""

import ast
import builtins
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable

from tdr.languages.python.old_tests.statements import SKIPS, are_kept, has_grown
from tdr.languages.python.syntax import Definition, Function, imports, last_name, names_in

# Binding one of these changes how the tests around it run, or what their assertions do.
SWITCHES = {"pytestmark", "__test__", "pytest_plugins", "load_tests", "__unittest_skip__", "run", "__call__", "fail"}
SWITCHES |= {
    f"assert{manner}{claim}"
    for manner in ("", "Not", "Almost")
    for claim in ("Equal", "True", "False", "In", "Is", "Raises")
}


def module_has_grown(old: ast.Module, new: ast.Module) -> bool:
    old_imports, new_imports = imports(old), imports(new)
    if any(old_imports.get(name) != new_imports.get(name) for name in names_in(old) & names_in(new)):
        return False
    from_outside = names_in(old) & {*old_imports, *vars(builtins)}
    return _scope_has_grown(old.body, new.body, from_outside)


def definition_has_grown(old: Definition, new: Definition) -> bool:
    if not _keeps_decorators(old, new):
        return False
    if isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef):
        keeps_bases = has_grown([*old.bases, *old.keywords], [*new.bases, *new.keywords])
        return keeps_bases and _scope_has_grown(old.body, new.body, from_outside=())
    if isinstance(old, Function) and isinstance(new, Function):
        return _keeps_parameters(old, new) and are_kept(old.body, new.body)
    return False


def _scope_has_grown(old: list[ast.stmt], new: list[ast.stmt], from_outside: Collection[str]) -> bool:
    """A module's or a class's body, in which definitions may move."""
    before = _bindings(old)
    taken = {*SWITCHES, *before, *from_outside}
    if not taken.isdisjoint(_bindings(new) - before):
        return False
    return _keeps_definitions(old, new) and are_kept(_without_definitions(old), _without_definitions(new))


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


def _keeps_definitions(old: list[ast.stmt], new: list[ast.stmt]) -> bool:
    """Definitions that share a name are paired in their order."""
    unpaired = defaultdict(list)
    for definition in _definitions(new):
        unpaired[type(definition), definition.name].append(definition)
    for definition in _definitions(old):
        namesakes = unpaired[type(definition), definition.name]
        if not namesakes or not definition_has_grown(definition, namesakes.pop(0)):
            return False
    return True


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
