"""What a JavaScript file takes from the project's other modules, and which packages it imports."""

import posixpath
import re
from collections.abc import Collection, Iterator

from tree_sitter import Node

from tdr.languages.javascript.expressions import imported_by, is_assigned
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.modules.exports import unquoted
from tdr.languages.parts.modules import Use
from tdr.languages.shared.grammar import field_text, line_of, nodes, read, text_of

_PACKAGE = re.compile(r"(?P<name>(@\w[\w.-]*/)?\w[\w.-]*)(/.*)?")
_ALIASES = ("#", "@/", "~/")  # how they begin
_OF_EVERY_OBJECT = ("hasOwnProperty", "toString", "valueOf", "constructor", "__esModule", "__proto__")


def packages(path: str, source: bytes) -> set[str]:
    """The npm packages that a file imports. One that it only tries to load is optional."""
    found = set()
    for node in nodes(read(path, source), skipping=("try_statement",)):
        package = _PACKAGE.fullmatch(imported_by(node))
        if package:
            found.add(package["name"])
    return found


def uses(path: str, source: bytes, paths: Collection[str]) -> Iterator[Use]:
    everything = list(nodes(read(path, source)))
    whole_modules: dict[str, str] = {}  # the variable that holds each, to its path
    for node in everything:
        module = find_module(imported_by(node), path, paths)
        if not module:
            continue
        names, variables = _taken_by_call(node) if node.type == "call_expression" else _taken_by_statement(node)
        whole_modules |= dict.fromkeys(variables, module)
        for name in ["", *names]:
            yield Use(path, module, name, line_of(node))
    for variable, module in whole_modules.items():
        for member in _members_read(variable, everything):
            name = field_text(member, "property")
            if name not in _OF_EVERY_OBJECT:
                yield Use(path, module, name, line_of(member))


def find_module(specifier: str, importer: str, paths: Collection[str]) -> str:
    """The path of a module of the project; empty for anybody else's."""
    if specifier.startswith(_ALIASES):
        return _find_by_alias(specifier, paths)
    if not specifier.startswith("."):
        return ""
    target = posixpath.normpath(posixpath.join(posixpath.dirname(importer), specifier))
    if target in paths and target.endswith(JAVASCRIPT):
        return target
    for stem in (target, posixpath.normpath(f"{target}/index"), _without_suffix(target)):
        for suffix in JAVASCRIPT:
            if stem + suffix in paths:
                return stem + suffix
    return ""


def _find_by_alias(specifier: str, paths: Collection[str]) -> str:
    """Where an alias leads is in some tool's settings. It is taken to be the project's only module of that name."""
    if "/" not in specifier:
        return ""
    name = _without_suffix(posixpath.basename(specifier))
    endings = tuple(stem + suffix for stem in (f"/{name}", f"/{name}/index") for suffix in JAVASCRIPT)
    found = [path for path in paths if f"/{path}".endswith(endings)]
    return found[0] if len(found) == 1 else ""


def _without_suffix(path: str) -> str:
    """TypeScript imports `a.ts` as `a.js`."""
    stem, suffix = posixpath.splitext(path)
    return stem if suffix in JAVASCRIPT else path


def _taken_by_statement(statement: Node) -> tuple[list[str], list[str]]:
    """The names that an `import` or `export` takes, and the variables that hold the whole module."""
    names, variables = [], []
    for part in nodes(statement):
        if part.type in ("import_specifier", "export_specifier"):
            names.append(unquoted(part.child_by_field_name("name")))
        elif part.type == "import_clause" and part.children[0].type == "identifier":
            names.append("default")
        elif part.type == "namespace_import":
            variables.append(text_of(part.named_children[-1]))
    return names, variables


def _taken_by_call(call: Node) -> tuple[list[str], list[str]]:
    """The same for `require(...)` or `await import(...)`."""
    user = call.parent or call
    if call.children[0].type == "import":
        if user.type != "await_expression":
            return [], []
        user = user.parent or user
    if user.type == "member_expression":
        return [field_text(user, "property")], []
    target = user.child_by_field_name("name")
    if user.type != "variable_declarator" or not target:
        return [], []
    if target.type == "identifier":
        return [], [text_of(target)]
    return _keys_in(target), []


def _keys_in(pattern: Node) -> list[str]:
    keys = (part.child_by_field_name("key") or part for part in pattern.named_children)
    return [
        text_of(key) for key in keys if key.type in ("property_identifier", "shorthand_property_identifier_pattern")
    ]


def _members_read(variable: str, everything: list[Node]) -> list[Node]:
    """Each `variable.name`, if the variable is bound once, and otherwise only has its members read."""
    mentions = [node.parent for node in everything if node.type == "identifier" and text_of(node) == variable]
    members = [node for node in mentions if node and node.type == "member_expression"]
    is_bound_once = len(mentions) - len(members) == 1
    return members if is_bound_once and not any(map(is_assigned, members)) else []
