"""What decides the skip of a JavaScript test, and tests that are commented out."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from tdr.languages.diff import FileDiff
from tdr.languages.parts.new_tests import SkipReason as Why
from tdr.languages.results import TestResult
from tdr.languages.shared import grammar
from tdr.languages.shared.grammar import text_of

_PLATFORM = re.compile(r"platform|\barch\b|process\.(versions?|features)|\bos\.|is_?(win|mac|darwin|linux|posix)", re.I)
_ALWAYS = re.compile(r"[\w$.]*\.(skip|todo|fails|failing)\b[\w.]*|x(it|test|describe)")
_LITERALS = ("true", "false", "string", "number", "template_string")
_FUNCTIONS = ("arrow_function", "function_expression")
_COMMENTED = re.compile(
    r"""[\s/*]*((it|test)\(\s*["'`].*(=>|function)|(await )?(expect|assert(\.\w+)?)\(.*\(.*\);?\s*$)"""
)


def why_skipped(test: str, case: TestResult, old: bytes, new: bytes) -> Why:
    """`old` and `new` are the contents of the test's file."""
    root = grammar.read(case.file, new)
    calls = [node for node in grammar.nodes(root) if node.type == "call_expression"] if root else []
    title = test.partition("::")[2].rpartition(" > ")[2]
    own = [call for call in calls if _title(call) == title] or [call for call in calls if _could_be(call, title)]
    conditions = [condition for call in own for condition in _conditions(call)]
    if case.conditional and _PLATFORM.search(new.decode(errors="replace")):
        return Why.OTHER_PLATFORM
    if not conditions:
        return Why.CONDITIONAL  # something that the file does not show has skipped it
    if None in conditions or any(condition and condition.type in _LITERALS for condition in conditions):
        return Why.ALWAYS
    old_root = grammar.read(case.file, old)
    old_calls = [node for node in grammar.nodes(old_root) if node.type == "call_expression"] if old_root else []
    known = {text_of(condition) for call in old_calls if _title(call) for condition in _conditions(call)}
    return Why.AS_ON_BASE if known.issuperset(map(text_of, conditions)) else Why.CONDITIONAL


def _arguments(call: Node) -> list[Node]:
    arguments = call.child_by_field_name("arguments")
    return arguments.named_children if arguments else []


def _title(call: Node) -> str:
    first = next(iter(_arguments(call)), None)
    return text_of(first)[1:-1] if first and first.type in ("string", "template_string") else ""


def _could_be(call: Node, title: str) -> bool:
    """Whether the call's title, which may have placeholders, stands for this one."""
    fixed = re.split(r"\$\{[^}]*\}|\$\w+|%\w", _title(call))[0]
    return bool(fixed) and title.startswith(fixed) and any(each.type in _FUNCTIONS for each in _arguments(call))


def _conditions(call: Node) -> Iterator[Node | None]:
    """Of a test and the suites around it. None stands for a skip with no condition."""
    yield from _conditions_in_body(call)
    node: Node | None = call
    while node:
        if node.type == "call_expression":
            yield from _conditions_in_head(node)
        node = node.parent


def _conditions_in_head(call: Node) -> Iterator[Node | None]:
    callee = call.child_by_field_name("function")
    if _ALWAYS.fullmatch(text_of(callee).partition("(")[0]):
        yield _guard(call, None)
    for node in grammar.nodes(callee) if callee else ():
        if node.type == "ternary_expression":
            yield node.child_by_field_name("condition")
        elif node.type == "call_expression" and text_of(node.children[0]).endswith((".skipIf", ".runIf")):
            yield from _arguments(node)[:1]
    for option in (part for each in _arguments(call) if each.type == "object" for part in each.named_children):
        key, value = option.child_by_field_name("key") or option, option.child_by_field_name("value") or option
        if text_of(key).strip("\"'") in ("skip", "todo", "fails", "expectFailure") and value.type != "false":
            yield value


def _conditions_in_body(call: Node) -> Iterator[Node | None]:
    for body in (each for each in _arguments(call) if each.type in _FUNCTIONS):
        for node in grammar.nodes(body):
            if node.type == "call_expression" and re.fullmatch(
                r"((?!it\b|test\b)\w+\.)?(skip|todo)", text_of(node.children[0])
            ):
                given = [each for each in _arguments(node)[:1] if each.type not in _LITERALS]
                yield _guard(node, body) or next(iter(given), None)


def _guard(node: Node, limit: Node | None) -> Node | None:
    """The condition of the nearest `if` around a node."""
    parent = node.parent
    while parent and parent != limit:
        if parent.type in ("if_statement", "ternary_expression"):
            return parent.child_by_field_name("condition")
        parent = parent.parent
    return None


def commented_out(file: FileDiff) -> list[int]:
    """The new comment lines that hold the head of a test, or an assertion about a call."""
    root = grammar.read(file.path, file.new or b"")
    old = {line.strip().lstrip("/* ") for line in file.old_text.split("\n")}
    return [
        number
        for comment in filter(grammar.is_comment, grammar.nodes(root) if root else ())
        for number, line in enumerate(text_of(comment).split("\n"), comment.start_point.row + 1)
        if _COMMENTED.match(line) and line.strip().lstrip("/* ") not in old
    ]
