"""Small questions about the nodes of a JavaScript syntax tree. Each takes any node."""

from tree_sitter import Node

from tdr.languages.shared.grammar import field_text, text_of

_MEMBERS = ("member_expression", "subscript_expression")
_WRAPPERS = ("parenthesized_expression", "non_null_expression", "as_expression", "satisfies_expression")
_MAX_NAMES = 6  # of a longer chain of members, only the last are given


def string_in(node: Node | None) -> str | None:
    """The text of a string, with its escapes as they are written. None for any other node."""
    if not node or node.type not in ("string", "template_string"):
        return None
    if any(part.type == "template_substitution" for part in node.children):
        return None
    return text_of(node)[1:-1]


def member_name(node: Node) -> str:
    """`b` of `a.b` or `a["b"]`; otherwise empty."""
    if node.type == "member_expression":
        return field_text(node, "property")
    if node.type == "subscript_expression":
        return string_in(node.child_by_field_name("index")) or ""
    return ""


def names_of(node: Node) -> list[str]:
    """The names in a chain such as `a.b["c"]`. `require("a")` counts as `a`, and any other expression as ""."""
    names: list[str] = []
    while node.type in _MEMBERS and len(names) < _MAX_NAMES:
        names.append(member_name(node))
        node = _unwrapped(node.children[0])
    first = text_of(node) if node.type in ("identifier", "this") else imported_by(node)
    return [first, *reversed(names)]


def _unwrapped(node: Node) -> Node:
    """`a` of `(a)`, `a!`, `a as B` and `a || {}`."""
    while node.type in _WRAPPERS or field_text(node, "operator") in ("||", "??"):
        if not node.named_children:  # it does not parse
            break
        node = node.named_children[0]
    return node


def called_name(node: Node) -> str:
    """`a.b` of `a.b()`; empty if it is not a call."""
    return ".".join(names_of(node.children[0])) if node.type == "call_expression" else ""


def is_assigned(node: Node) -> bool:
    """Whether it stands to the left of `=`."""
    return node.next_sibling is not None and node.next_sibling.type == "="


def imported_by(node: Node) -> str:
    """The module that an `import`, an `export ... from` or a `require` names; empty for any other node."""
    if node.type in ("import_statement", "export_statement", "import_require_clause"):
        return string_in(node.child_by_field_name("source")) or ""
    if node.type != "call_expression":
        return ""
    callee, arguments = node.children[0], node.children[-1].named_children
    if arguments and callee.type in ("identifier", "import") and callee.text in (b"require", b"import"):
        return string_in(arguments[0]) or ""
    return ""
