"""What a Python file takes from the project's other modules."""

import ast
import builtins
import posixpath
import sys
from collections.abc import Collection, Iterator

from tdr.languages.parts.modules import Use
from tdr.languages.python.modules.names import name_bound_by
from tdr.languages.python.syntax import last_name, parse

_FORGIVING_ERRORS = {"ImportError", "ModuleNotFoundError", "AttributeError", "Exception", "BaseException"}
_OF_EVERY_MODULE = ("*", "__doc", "__file", "__name", "__path")  # how those names begin


def import_root(path: str, paths: Collection[str]) -> str:
    """The folder that holds a file's outermost package, or else the file."""
    folder = posixpath.dirname(path)
    while folder and f"{folder}/__init__.py" in paths:
        folder = posixpath.dirname(folder)
    return folder


class ModuleFinder:
    """Finds the project's modules as one file would import them."""

    def __init__(self, path: str, paths: Collection[str], extends_sys_path: bool = False) -> None:
        self._folder = posixpath.dirname(path)
        self._paths = paths
        self._extends_sys_path = extends_sys_path
        root = import_root(path, paths)
        self._roots = [root, "", "src", posixpath.join(root, "src"), posixpath.join(posixpath.dirname(root), "src")]

    def find(self, dotted: str, level: int = 0) -> str:
        """The module's path; empty for anybody else's. `level` counts the dots of a relative import."""
        if level:
            return self._under([posixpath.join(self._folder, "../" * (level - 1))], dotted)
        return self._under(self._roots, dotted) or self._anywhere(dotted)

    def _under(self, roots: list[str], dotted: str) -> str:
        for root in roots:
            stem = posixpath.normpath(posixpath.join(root, *dotted.split(".")))
            for path in (f"{stem}/__init__.py", f"{stem}.py"):
                if path in self._paths:
                    return path
        return ""

    def _anywhere(self, dotted: str) -> str:
        """The project's only module of that name, for a file that adds a folder to `sys.path`."""
        if not self._extends_sys_path or dotted in sys.stdlib_module_names:
            return ""
        ending = f"/{dotted.replace('.', '/')}.py"
        found = [path for path in self._paths if path.endswith(ending)]
        return found[0] if len(found) == 1 else ""


def uses(path: str, source: bytes, paths: Collection[str]) -> Iterator[Use]:
    module = parse(source)
    if module:
        finder = ModuleFinder(path, paths, extends_sys_path=b"sys.path" in source)
        yield from _ImportReader(path, module, finder).uses()


class _ImportReader:
    def __init__(self, path: str, module: ast.Module, finder: ModuleFinder) -> None:
        self._path = path
        self._nodes = list(_unguarded(module))
        self._find = finder.find
        self._modules: dict[str, str] = {}  # how the file spells each whole module that it has imported, to its path

    def uses(self) -> Iterator[Use]:
        for node in self._nodes:
            if isinstance(node, ast.Import):
                yield from self._import(node)
            elif isinstance(node, ast.ImportFrom):
                yield from self._import_from(node)
        if self._modules:
            yield from self._attributes()

    def _import(self, node: ast.Import) -> Iterator[Use]:
        for alias in node.names:
            module = self._find(alias.name)
            if module:
                self._modules[alias.asname or alias.name] = module
                yield Use(self._path, module, "", node.lineno)

    def _import_from(self, node: ast.ImportFrom) -> Iterator[Use]:
        origin = self._find(node.module or "", node.level)
        prefix = f"{node.module}." if node.module else ""
        for alias in node.names:
            submodule = self._find(prefix + alias.name, node.level)
            if submodule:
                self._modules[alias.asname or alias.name] = submodule
            if submodule and not origin.endswith("__init__.py"):
                yield Use(self._path, submodule, "", node.lineno)
            elif origin:
                name = "" if alias.name.startswith(_OF_EVERY_MODULE) else alias.name
                yield Use(self._path, origin, name, node.lineno)
        if origin and node.names[0].name == "*":
            yield from self._by_star(origin)

    def _by_star(self, module: str) -> Iterator[Use]:
        own = set(map(name_bound_by, self._nodes)).union(vars(builtins))
        for node in self._nodes:
            if isinstance(node, ast.Name) and node.id not in own:
                yield Use(self._path, module, node.id, node.lineno, by_star=True)

    def _attributes(self) -> Iterator[Use]:
        """Each `module.name`, unless the file may give either part another meaning."""
        attributes = [node for node in self._nodes if isinstance(node, ast.Attribute)]
        assigned = {node.attr for node in attributes if not isinstance(node.ctx, ast.Load)}
        variables = {name_bound_by(node) for node in self._nodes if isinstance(node, ast.Name | ast.arg)}
        for node in attributes:
            owner = _dotted(node.value)
            is_special = node.attr.startswith("__") or node.attr in assigned
            if owner in self._modules and owner not in variables and not is_special:
                module = self._modules[owner]
                yield Use(self._path, module, node.attr, node.lineno, unless_it_offers=_namesake(module))


def _namesake(module: str) -> str:
    """A package may offer a class in place of the module that is named for it: `from .Cart import Cart`."""
    folder, name = posixpath.split(module)
    return name.removesuffix(".py") if folder else ""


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
    match node:
        case ast.Try() if child in node.body:
            return any(_forgives(handler.type) for handler in node.handlers)
        case ast.With():
            return any(_forgives(item.context_expr) for item in node.items)
        case ast.If():
            return "hasattr" in map(last_name, ast.walk(node.test))
    return False


def _forgives(caught: ast.expr | None) -> bool:
    return caught is None or any(last_name(node) in _FORGIVING_ERRORS for node in ast.walk(caught))
