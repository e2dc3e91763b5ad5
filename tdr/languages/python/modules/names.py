"""The names that a Python module defines."""

import ast
import builtins
import posixpath
from collections.abc import Collection, Iterator

from tdr.languages.parts.modules import UndefinedName
from tdr.languages.python.syntax import Definition, bound_name, functions, last_name, parse

# With any of these, a module can have names that its text does not show.
_NAMESPACES = ("globals", "locals", "vars")
_NAME_MAKERS = ("exec", "__getattr__", "global_enum", "*")


def offered(path: str, source: bytes, paths: Collection[str]) -> set[str] | None:
    module = parse(source)
    if not module or _makes_names(module):
        return None
    names = set(_top_level_names(module))
    for node in ast.walk(module):
        if isinstance(node, ast.Global):
            names.update(node.names)
    if posixpath.basename(path) == "__init__.py":
        names.update(_submodules(path.removesuffix("__init__.py"), paths))
    return names


def defined(source: bytes) -> set[str]:
    module = parse(source)
    return set(_top_level_names(module)) if module else set()


def undefined(old: bytes, new: bytes) -> Iterator[UndefinedName]:
    """The module's own names, and its classes' methods, that it still uses and no longer defines."""
    before, after = parse(old), parse(new)
    if not before or not after or _makes_names(after):
        return
    bound = set(map(name_bound_by, ast.walk(after)))
    gone = set(_top_level_names(before)).difference(bound, vars(builtins))
    for node in ast.walk(after):
        if isinstance(node, ast.Name) and node.id in gone:
            yield UndefinedName(node.id, node.lineno)
    old_methods = dict(functions(before))
    for owner, attribute in _own_attributes(after):
        if f"{owner}::{attribute.attr}" in old_methods and attribute.attr not in bound:
            yield UndefinedName(attribute.attr, attribute.lineno)


def name_bound_by(node: ast.AST) -> str:
    """In whatever scope; empty if it binds none."""
    if isinstance(node, ast.Name | ast.Attribute):
        return last_name(node) if isinstance(node.ctx, ast.Store) else ""
    if isinstance(node, ast.alias):
        return bound_name(node)
    if isinstance(node, ast.arg):
        return node.arg
    return getattr(node, "name", None) or ""


def _own_attributes(module: ast.Module) -> Iterator[tuple[str, ast.Attribute]]:
    """Each `self.name` in a class that inherits nothing, with the class's name."""
    for owner in module.body:
        if isinstance(owner, ast.ClassDef) and not owner.bases:
            for node in ast.walk(owner):
                if isinstance(node, ast.Attribute) and isinstance(node.value, ast.Name) and node.value.id == "self":
                    yield owner.name, node


def _makes_names(module: ast.Module) -> bool:
    for node in ast.walk(module):
        match node:
            case ast.Attribute(value=ast.Name(id="sys"), attr="modules"):
                return True
            case ast.Call(args=[]) if last_name(node) in _NAMESPACES:
                return True
            case _ if last_name(node) in _NAME_MAKERS or name_bound_by(node) in _NAME_MAKERS:
                return True
    return False


def _top_level_names(node: ast.AST) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Definition | ast.alias):
            yield name_bound_by(child)
        elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            yield child.id
        else:
            yield from _top_level_names(child)


def _submodules(folder: str, paths: Collection[str]) -> Iterator[str]:
    """Whatever they are built from. `folder` ends with "/", unless it is the root."""
    for path in paths:
        if path.startswith(folder):
            first_step = path.removeprefix(folder).partition("/")[0]
            yield first_step.partition(".")[0]
