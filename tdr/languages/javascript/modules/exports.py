"""The names that a JavaScript module offers. None stands for names that only running it would tell."""

from collections.abc import Iterable

from tree_sitter import Node

from tdr.languages.shared.grammar import field_text, is_comment, nodes, read, text_of

Names = set[str] | None

_NAMES = ("identifier", "shorthand_property_identifier_pattern", "type_identifier")


def offered(path: str, source: bytes) -> Names:
    root = read(path, source)
    if not root or root.has_error:
        return None
    if is_es_module(root):
        return _union(_exported_by(node) for node in root.children if node.type == "export_statement")
    assigned = (_assigned_to(node) for node in nodes(root) if _is_exports(node))
    return _union([{"default"}, *assigned])


def defined(path: str, source: bytes) -> set[str]:
    """The names that it is seen to declare at its top level or to export."""
    root = read(path, source)
    if not root:
        return set()
    names = offered(path, source) or set()
    for statement in root.children:
        declaration = statement.child_by_field_name("declaration") or statement
        names.update(field_text(node, "name") for node in (declaration, *declaration.named_children))
    return names - {"", "default"}


def is_es_module(root: Node) -> bool:
    return any(node.type in ("import_statement", "export_statement") for node in root.children)


def unquoted(name: Node | None) -> str:
    """A name may be written as a string."""
    return text_of(name).strip("\"'")


def _union(parts: Iterable[Names]) -> Names:
    names = set()
    for part in parts:
        if part is None:
            return None
        names |= part
    return names


def _exported_by(statement: Node) -> Names:
    for part in statement.children:
        match part.type:
            case "*" | "=":
                return None
            case "default":
                return {"default"}
            case "namespace_export":
                return {text_of(part.named_children[-1])}
            case "export_clause":
                specifiers = (node for node in part.named_children if node.type == "export_specifier")
                return {unquoted(specifier.named_children[-1]) for specifier in specifiers}
    return _declared_by(statement.child_by_field_name("declaration"))


def _declared_by(declaration: Node | None) -> Names:
    if not declaration or declaration.type == "ambient_declaration":
        return None
    variables = [node for node in declaration.named_children if node.type == "variable_declarator"]
    names: set[str] = set()
    for declared in variables or [declaration]:
        pattern = declared.child_by_field_name("name")
        names.update(text_of(node) for node in nodes(pattern) if node.type in _NAMES)
    return names or None


def _is_exports(node: Node) -> bool:
    is_short = node.end_byte - node.start_byte <= len("module.exports")  # taking a long node's text is slow
    is_name = node.type in ("identifier", "member_expression")
    return is_short and is_name and node.text in (b"exports", b"module.exports")


def _assigned_to(exports: Node) -> Names:
    """The names that one mention of `module.exports` gives it."""
    parent = exports.parent or exports
    if parent.type == "member_expression":
        return {field_text(parent, "property")}
    value = parent.child_by_field_name("right")
    if parent.type != "assignment_expression" or not value or value.type != "object":
        return None
    return _union(_key_of(member) for member in value.named_children if not is_comment(member))


def _key_of(member: Node) -> Names:
    key = member.child_by_field_name("key") or member.child_by_field_name("name") or member
    return None if key.type in ("spread_element", "computed_property_name") else {unquoted(key)}
