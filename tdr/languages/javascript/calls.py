"""The parts of a call in a JavaScript syntax tree."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from tdr.languages.shared.grammar import field_text, is_comment, line_of, nodes, text_of

FUNCTION_VALUES = ("arrow_function", "function_expression")
STRINGS = ("string", "template_string")

_PLACEHOLDER = re.compile(r"\$\{|\$\w|%\w")  # in a title


def calls_in(root: Node | None) -> list[Node]:
    return [node for node in nodes(root) if node.type == "call_expression"]


def callee_of(call: Node) -> Node | None:
    return call.child_by_field_name("function")


def arguments_of(call: Node | None) -> list[Node]:
    arguments = call.child_by_field_name("arguments") if call else None
    if not arguments:
        return []
    return [node for node in arguments.named_children if not is_comment(node)]


def chain_of(node: Node | None) -> list[str]:
    """The names along a chain of calls and properties: ["expect", "not", "toBe"] for `expect(a).not.toBe(b)`."""
    names = []
    while node and node.type in ("call_expression", "member_expression"):
        if node.type == "member_expression":
            names.append(field_text(node, "property"))
        node = node.child_by_field_name("object") or callee_of(node)
    return [text_of(node), *reversed(names)]


def title_of(call: Node) -> str:
    """Its first argument, if that is a string."""
    arguments = arguments_of(call)
    if arguments and arguments[0].type in STRINGS:
        return text_of(arguments[0])[1:-1]
    return ""


def is_test(call: Node) -> bool:
    """Whether it defines one test, as `it("title", ...)` and `test.each(rows)("title", ...)` do."""
    names = chain_of(call)
    return bool(title_of(call)) and (names[0] in ("it", "test") or names[-1] in ("it", "test"))


def bodies_of(call: Node) -> list[Node]:
    return [argument for argument in arguments_of(call) if argument.type in FUNCTION_VALUES]


def calls_that_define(title: str, calls: list[Node]) -> list[Node]:
    """Those with this title, or else those whose title has placeholders and could become this one."""
    exact = [call for call in calls if title_of(call) == title]
    return exact or [call for call in calls if _could_stand_for(call, title)]


def _could_stand_for(call: Node, title: str) -> bool:
    fixed_start = _PLACEHOLDER.split(title_of(call))[0]
    return bool(fixed_start and title.startswith(fixed_start) and bodies_of(call))


def ancestors(node: Node) -> Iterator[Node]:
    """The nodes around it, innermost first."""
    parent = node.parent
    while parent:
        yield parent
        parent = parent.parent


def lines_of(node: Node) -> range:
    return range(line_of(node), node.end_point.row + 2)
