"""Python's modules and imports."""

import ast
import builtins
import posixpath
import re
import sys
from collections.abc import Collection, Iterator

from tdr.languages.parts.modules import Use
from tdr.languages.python.syntax import Function, functions, last_name, parse

_FORGIVEN = {"ImportError", "ModuleNotFoundError", "AttributeError", "Exception", "BaseException"}
_MAKES_NAMES = re.compile(
    rb"\b(globals|locals|vars)\(\)|\bsys\.modules\b|\bexec\(|\b__getattr__\b|\bimport +\*|\bglobal_enum\b"
)
_ENTRY_POINT = re.compile(r"""= *["']?([A-Za-z_][\w.]*) *: *([A-Za-z_]\w*)""")


def offered(path: str, source: bytes, paths: Collection[str]) -> set[str] | None:
    """The module's names; None if only running it would tell."""
    module = parse(source)
    if not module or _MAKES_NAMES.search(source):
        return None
    names = {name for node in ast.walk(module) if isinstance(node, ast.Global) for name in node.names}
    names.update(_bound(module))
    if posixpath.basename(path) == "__init__.py":  # its submodules, whatever they are built from
        folder = path.removesuffix("__init__.py")
        names.update(re.split(r"[./]", other[len(folder) :])[0] for other in paths if other.startswith(folder))
    return names


def defined(path: str, source: bytes) -> set[str]:
    """The names that its top level is seen to bind, whatever else it may offer."""
    return set(_bound(parse(source) or ast.Pass()))


def _bound(node: ast.AST) -> Iterator[str]:
    for child in ast.iter_child_nodes(node):
        if isinstance(child, Function | ast.ClassDef):
            yield child.name
        elif isinstance(child, ast.alias):
            yield child.asname or child.name.partition(".")[0]
        elif isinstance(child, ast.Name) and isinstance(child.ctx, ast.Store):
            yield child.id
        else:
            yield from _bound(child)


def uses(path: str, source: bytes, paths: Collection[str]) -> Iterator[Use]:
    """What a file takes from the modules among `paths`. A manifest takes its entry points."""
    if posixpath.basename(path) in ("pyproject.toml", "setup.cfg"):
        yield from _entry_points(path, source.decode(errors="replace"), paths)
    elif module := parse(source):
        yield from _Imports(path, paths, b"sys.path" in source).uses(module)


def _entry_points(path: str, text: str, paths: Collection[str]) -> Iterator[Use]:
    for line, row in enumerate(text.split("\n"), 1):
        if (point := _ENTRY_POINT.search(row)) and (module := _Imports(path, paths).find(point[1])):
            yield Use(path, module, point[2], line)


class _Imports:
    def __init__(self, path: str, paths: Collection[str], extends_the_path: bool = False) -> None:
        self.extends_the_path = extends_the_path
        self.path, self.folder, self.paths = path, posixpath.dirname(path), paths
        top = self.folder
        while top and f"{top}/__init__.py" in paths:
            top = posixpath.dirname(top)
        self.roots = (top, "", "src", posixpath.join(top, "src"), posixpath.join(posixpath.dirname(top), "src"))

    def find(self, dotted: str, level: int = 0) -> str:
        """The path of a module of the project; empty for anybody else's."""
        roots = [posixpath.join(self.folder, *[".."] * (level - 1))] if level else self.roots
        stems = (posixpath.normpath(posixpath.join(root, *dotted.split("."))) for root in roots)
        options = (stem + ending for stem in stems for ending in ("/__init__.py", ".py"))
        found = next((option for option in options if option in self.paths), "")
        return found or (self._on_own_path(dotted) if not level and self.extends_the_path else "")

    def _on_own_path(self, dotted: str) -> str:
        """The project's only module of that name, for a file that adds a folder to `sys.path`."""
        found = [path for path in self.paths if path.endswith(f"/{dotted.replace('.', '/')}.py")]
        return found[0] if len(found) == 1 and dotted not in sys.stdlib_module_names else ""

    def uses(self, module: ast.Module) -> Iterator[Use]:
        aliases: dict[str, str] = {}  # how the file spells a module, to its path
        nodes = list(_unguarded(module))
        for node in nodes:
            if isinstance(node, ast.Import):
                for alias in node.names:
                    if found := self.find(alias.name):
                        aliases[alias.asname or alias.name] = found
                        yield Use(self.path, found, "", node.lineno)
            elif isinstance(node, ast.ImportFrom):
                yield from self._from(node, aliases)
        rebound = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        rebound.update(node.arg for node in nodes if isinstance(node, ast.arg))
        yield from self._by_star(nodes)
        attributes = [node for node in nodes if isinstance(node, ast.Attribute) and aliases]
        assigned = {node.attr for node in attributes if not isinstance(node.ctx, ast.Load)}
        for node in attributes:
            owner = _dotted(node.value)
            if owner in aliases and owner not in rebound and node.attr not in assigned and node.attr[:2] != "__":
                namesake = posixpath.basename(aliases[owner]).removesuffix(".py")  # `from .Cart import Cart`
                yield Use(self.path, aliases[owner], node.attr, node.lineno, namesake if "/" in aliases[owner] else "")

    def _by_star(self, nodes: list[ast.AST]) -> Iterator[Use]:
        stars = (node for node in nodes if isinstance(node, ast.ImportFrom) and node.names[0].name == "*")
        for module in filter(None, (self.find(node.module or "", node.level) for node in stars)):
            own = set(map(_defined_by, nodes)).union(vars(builtins))
            read = (node for node in nodes if isinstance(node, ast.Name) and node.id not in own)
            yield from (Use(self.path, module, node.id, node.lineno, by_star=True) for node in read)

    def _from(self, node: ast.ImportFrom, aliases: dict[str, str]) -> Iterator[Use]:
        package = self.find(node.module or "", node.level)
        for alias in node.names:
            submodule = self.find(".".join(filter(None, (node.module, alias.name))), node.level)
            if submodule and not package.endswith("__init__.py"):
                yield Use(self.path, submodule, "", node.lineno)
            elif package:
                yield Use(
                    self.path,
                    package,
                    "" if alias.name.startswith(("*", "__doc", "__file", "__name", "__path")) else alias.name,
                    node.lineno,
                )
            if submodule:
                aliases[alias.asname or alias.name] = submodule


def _dotted(node: ast.expr) -> str:
    if isinstance(node, ast.Attribute):
        return f"{_dotted(node.value)}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else "?"


def _unguarded(node: ast.AST) -> Iterator[ast.AST]:
    """All nodes but those where a missing name is expected: under `except ImportError`, `raises` or `hasattr`."""
    yield node
    for child in ast.iter_child_nodes(node):
        if not _guards(node, child):
            yield from _unguarded(child)


def _guards(node: ast.AST, child: ast.AST) -> bool:
    if isinstance(node, ast.Try) and child in node.body:
        caught = [handler.type for handler in node.handlers]
    elif isinstance(node, ast.With):
        caught = [item.context_expr for item in node.items]
    else:
        return isinstance(node, ast.If) and "hasattr" in map(last_name, ast.walk(node.test))
    return any(part is None or not _FORGIVEN.isdisjoint(map(last_name, ast.walk(part))) for part in caught)


def orphans(path: str, old: bytes, new: bytes) -> Iterator[tuple[str, int]]:
    """Each name, with its line, that the file still uses and no longer defines: its own, and its classes' methods."""
    before, after = parse(old), parse(new)
    if not before or not after or _MAKES_NAMES.search(new):
        return
    nodes = list(ast.walk(after))
    defined = set(map(_defined_by, nodes))
    gone = set(_bound(before)).difference(defined, vars(builtins))
    yield from ((node.id, node.lineno) for node in nodes if isinstance(node, ast.Name) and node.id in gone)
    methods = {name for name, _ in functions(before)}
    for owner in (node for node in after.body if isinstance(node, ast.ClassDef) and not node.bases):
        for node in (node for node in ast.walk(owner) if isinstance(node, ast.Attribute)):
            was_method = _dotted(node.value) == "self" and f"{owner.name}::{node.attr}" in methods
            if was_method and node.attr not in defined:
                yield node.attr, node.lineno


def _defined_by(node: ast.AST) -> str:
    """The name that a node binds, in whatever scope."""
    if isinstance(node, ast.Name | ast.Attribute):
        return last_name(node) if isinstance(node.ctx, ast.Store) else ""
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    return node.arg if isinstance(node, ast.arg) else str(getattr(node, "name", ""))
