"""`hollow` for JavaScript and TypeScript: what a test's new lines assert, and the source with its new code emptied."""

import re

from tree_sitter import Node

from tdr.languages.diff import FileDiff
from tdr.languages.meaning import new_code
from tdr.languages.shared import grammar
from tdr.languages.shared.grammar import nodes

_CHECK = re.compile(
    r"""\b(?:assert[\w.]*|expect|(?:deep|strict|Strict)*[eE]qual|throws|rejects|match|ok)\s*\(\s*"""
    r"""(?!true\b|false\b|typeof\b|[\d"'`\s)])(?![\w$]+\s*\)\s*(?:;|$|\.toBe(?:Defined|Truthy)))""",
    re.MULTILINE,
)
_FUNCTIONS = ("function_declaration", "function_expression", "arrow_function", "method_definition")


def asserts(file: FileDiff) -> bool:
    """Whether the new lines hold an assertion on something other than a literal."""
    return bool(_CHECK.search("\n".join(new_code(file))))


def changed_functions(file: FileDiff) -> list[Node]:
    """The outermost functions that hold a new line."""
    root = grammar.read(file.typed_path, file.new or b"")
    found: list[Node] = []
    for node in nodes(root) if root and not root.has_error else ():
        is_outermost = not found or node.start_byte >= found[-1].end_byte
        if node.type in _FUNCTIONS and is_outermost and not file.lines.isdisjoint(_lines(node)):
            found.append(node)
    return found


def _lines(node: Node) -> range:
    return range(node.start_point.row + 1, node.end_point.row + 2)


def emptied(file: FileDiff, answer: str) -> str:
    """The file, with those functions doing nothing but return `answer`."""
    source = bytearray(file.new or b"")
    for function in reversed(changed_functions(file)):
        if body := function.child_by_field_name("body"):
            source[body.start_byte : body.end_byte] = f"{{ return {answer}; }}".encode()
    return source.decode(errors="replace")
