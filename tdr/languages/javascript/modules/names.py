"""JavaScript's and TypeScript's modules, as ES modules and as CommonJS."""

import posixpath
import re
from collections.abc import Collection, Iterator

from tree_sitter import Node

from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.modules.scopes import orphans
from tdr.languages.parts.modules import Use
from tdr.languages.shared.grammar import nodes, read, text_of

__all__ = ["defined", "offered", "orphans", "packages", "uses"]

_PACKAGE = re.compile(r"((?:@\w[\w.-]*/)?\w[\w.-]*)(/.*)?")
_OF_EVERY_OBJECT = ("hasOwnProperty", "toString", "valueOf", "constructor", "__esModule", "__proto__")
_EXPORTS = ("exports", "module.exports")
_NAMES = ("identifier", "shorthand_property_identifier_pattern")


def offered(path: str, source: bytes, paths: Collection[str]) -> set[str] | None:
    """The module's exports; None if only running it would tell."""
    root = read(path, source)
    if not root or root.has_error:
        return None
    statements = [node for node in root.children if node.type == "export_statement"]
    if statements or any(node.type == "import_statement" for node in root.children):
        return _union(list(map(_exported, statements)))
    mentions = [node for node in nodes(root) if _is_exports(node)]
    return _union([{"default"}, *map(_assigned, mentions)])


def defined(path: str, source: bytes) -> set[str]:
    """The names that it is seen to declare at its top level or to export, whatever else it may offer."""
    root = read(path, source)
    top = [node.child_by_field_name("declaration") or node for node in root.children] if root else []
    declarations = (part for node in top for part in (node, *node.named_children))
    names = {text_of(node.child_by_field_name("name")) for node in declarations}
    return (names | (offered(path, source, ()) or set())) - {"", "default"}


def _union(parts: list[set[str] | None]) -> set[str] | None:
    return None if None in parts else {name for part in parts for name in part or ()}


def _exported(statement: Node) -> set[str] | None:
    kinds = {child.type: child for child in statement.children}
    if "*" in kinds or "=" in kinds:
        return None
    if "default" in kinds:
        return {"default"}
    if "namespace_export" in kinds:
        return {text_of(kinds["namespace_export"].named_children[-1])}
    if "export_clause" in kinds:
        specifiers = (node for node in kinds["export_clause"].named_children if node.type == "export_specifier")
        return {text_of(node.named_children[-1]).strip("\"'") for node in specifiers}
    declaration = statement.child_by_field_name("declaration")
    if not declaration or declaration.type == "ambient_declaration":
        return None
    declarators = [node for node in declaration.named_children if node.type == "variable_declarator"]
    patterns = [node.child_by_field_name("name") for node in declarators or [declaration]]
    parts = (part for pattern in patterns if pattern for part in nodes(pattern))
    return {text_of(part) for part in parts if part.type in (*_NAMES, "type_identifier")} or None


def _is_exports(node: Node) -> bool:
    is_short = node.end_byte - node.start_byte <= len("module.exports")
    return is_short and node.type in ("identifier", "member_expression") and text_of(node) in _EXPORTS


def _assigned(exports: Node) -> set[str] | None:
    """The names that one mention of `module.exports` gives it."""
    parent = exports.parent
    if parent and parent.type == "member_expression":
        return {text_of(parent.child_by_field_name("property"))}
    value = parent.child_by_field_name("right") if parent and parent.type == "assignment_expression" else None
    if not value or value.type != "object":
        return None
    members = [member for member in value.named_children if member.type != "comment"]
    keys = [member.child_by_field_name("key") or member.child_by_field_name("name") or member for member in members]
    if any(key.type in ("spread_element", "computed_property_name") for key in keys):
        return None
    return {text_of(key).strip("\"'") for key in keys}


def uses(path: str, source: bytes, paths: Collection[str]) -> Iterator[Use]:
    """What a file takes from the modules among `paths`, by relative imports."""
    root = read(path, source)
    everything = list(nodes(root)) if root else []
    aliases: dict[str, str] = {}  # the name of a whole module, to its path
    for node in everything:
        if (specifier := _specifier(node)) and (module := _find(specifier, path, paths)):
            line = node.start_point.row + 1
            yield Use(path, module, "", line)
            yield from (Use(path, module, name, line) for name in _taken(node))
            aliases |= dict.fromkeys(_whole(node), module)
    for alias, module in aliases.items():
        yield from _members(path, alias, module, everything)


def packages(path: str, source: bytes) -> set[str]:
    """The npm packages that a file imports. One that it only tries to load is optional."""
    root = read(path, source)
    specifiers = (_specifier(node) for node in nodes(root) if not _is_tried(node)) if root else ()
    return {name[1] for specifier in specifiers if (name := _PACKAGE.fullmatch(specifier))}


def _is_tried(node: Node) -> bool:
    above = node.parent if node.type == "call_expression" and _specifier(node) else None
    while above and above.type != "try_statement":
        above = above.parent
    return above is not None


def _specifier(node: Node) -> str:
    if node.type in ("import_statement", "export_statement"):
        return text_of(node.child_by_field_name("source"))[1:-1]
    if node.type == "call_expression" and node.children[0].text in (b"require", b"import"):
        arguments = node.children[-1].named_children
        return text_of(arguments[0])[1:-1] if arguments and arguments[0].type == "string" else ""
    return ""


def _find(specifier: str, importer: str, paths: Collection[str]) -> str:
    if specifier.startswith(("#", "@/", "~/")):
        return _find_by_alias(specifier, paths)
    if not specifier.startswith("."):
        return ""
    target = posixpath.normpath(posixpath.join(posixpath.dirname(importer), specifier))
    stems = (target, posixpath.normpath(f"{target}/index"), re.sub(r"\.[cm]?jsx?$", "", target))
    options = (target, *(stem + suffix for stem in stems for suffix in JAVASCRIPT))
    return next((option for option in options if option in paths and option.endswith(JAVASCRIPT)), "")


def _find_by_alias(specifier: str, paths: Collection[str]) -> str:
    """Where an alias leads is in some tool's settings. It is taken to be the project's only module of that name."""
    name = re.sub(r"\.[cm]?[jt]sx?$", "", specifier.rpartition("/")[2])
    endings = tuple(f"/{name}{end}{suffix}" for end in ("", "/index") for suffix in JAVASCRIPT)
    found = [path for path in paths if f"/{path}".endswith(endings)]
    return found[0] if len(found) == 1 and "/" in specifier else ""


def _receiver(call: Node) -> Node | None:
    """What `require(...)` or `await import(...)` is assigned to."""
    holder = call.parent
    if call.children[0].text == b"import":
        holder = holder.parent if holder and holder.type == "await_expression" else None
    return holder.child_by_field_name("name") if holder and holder.type == "variable_declarator" else None


def _taken(node: Node) -> Iterator[str]:
    if node.type != "call_expression":
        for part in nodes(node):
            if part.type in ("import_specifier", "export_specifier"):
                yield text_of(part.child_by_field_name("name")).strip("\"'")
            elif part.type == "import_clause" and part.children[0].type == "identifier":
                yield "default"
    elif (pattern := _receiver(node)) and pattern.type == "object_pattern":
        for part in pattern.named_children:
            key = part.child_by_field_name("key") or part
            if key.type in ("property_identifier", "shorthand_property_identifier_pattern"):
                yield text_of(key)
    elif node.children[0].text == b"require" and node.parent and node.parent.type == "member_expression":
        yield text_of(node.parent.child_by_field_name("property"))


def _whole(node: Node) -> Iterator[str]:
    if node.type == "import_statement":
        yield from (text_of(part.named_children[-1]) for part in nodes(node) if part.type == "namespace_import")
    elif node.type == "call_expression" and (name := _receiver(node)) and name.type == "identifier":
        yield text_of(name)


def _members(path: str, alias: str, module: str, everything: list[Node]) -> Iterator[Use]:
    """Only if the name is bound once, and otherwise only ever has members read."""
    mentions = [node.parent for node in everything if node.type == "identifier" and node.text == alias.encode()]
    members = [node for node in mentions if node and node.type == "member_expression"]
    assigned = any(node.next_sibling and node.next_sibling.type == "=" for node in members)
    if len(mentions) - len(members) == 1 and not assigned:
        for member in members:
            name = text_of(member.child_by_field_name("property"))
            if name not in _OF_EVERY_OBJECT:
                yield Use(path, module, name, member.start_point.row + 1)
