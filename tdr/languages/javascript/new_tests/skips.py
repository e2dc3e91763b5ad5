"""What decides the skip of a JavaScript test."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from tdr.languages.javascript.calls import (
    FUNCTION_VALUES,
    STRINGS,
    ancestors,
    arguments_of,
    callee_of,
    calls_in,
    chain_of,
    title_of,
)
from tdr.languages.javascript.expressions import names_of
from tdr.languages.parts.new_tests import SkipReason
from tdr.languages.results import TestResult
from tdr.languages.shared import grammar
from tdr.languages.shared.grammar import is_comment, nodes, text_of

Condition = Node | None  # under which a test is skipped. None stands for always

_SKIPPING_MODIFIERS = {"skip", "todo", "fails", "failing"}  # as in test.skip(...)
_SKIPPING_FUNCTIONS = ("xit", "xtest", "xdescribe")
_SKIPPING_OPTIONS = ("skip", "todo", "fails", "expectFailure")
_LITERALS = ("true", "false", "number", *STRINGS)
_PLATFORM_FACTS = ("os.", "process.version", "process.features")
_PLATFORM_WORDS = ("platform", "iswin", "ismac", "isdarwin", "islinux", "isposix")  # parts of names
_PLACEHOLDER = re.compile(r"\$\{|\$\w|%\w")  # in a title


def why_skipped(test: str, result: TestResult, old: bytes, new: bytes) -> SkipReason:
    """`old` and `new` are the contents of the test's file."""
    root = grammar.read(result.file, new)
    if result.conditional and root and any(map(_names_the_platform, nodes(root))):
        return SkipReason.OTHER_PLATFORM
    title = test.partition("::")[2].rpartition(" > ")[2]
    conditions = _all_conditions(_calls_that_define(title, calls_in(root)))
    if not conditions:
        return SkipReason.CONDITIONAL  # something that the file does not show has skipped it
    if any(not condition or condition.type in _LITERALS for condition in conditions):
        return SkipReason.ALWAYS
    old_tests = list(filter(title_of, calls_in(grammar.read(result.file, old))))
    known = set(map(text_of, _all_conditions(old_tests)))
    return SkipReason.AS_ON_BASE if known.issuperset(map(text_of, conditions)) else SkipReason.CONDITIONAL


def _names_the_platform(node: Node) -> bool:
    if node.type == "member_expression":
        return ".".join(names_of(node)[-2:]).startswith(_PLATFORM_FACTS)
    if node.child_count or is_comment(node):
        return False
    name = text_of(node).lower().replace("_", "")
    return name == "arch" or any(word in name for word in _PLATFORM_WORDS)


def _calls_that_define(title: str, calls: list[Node]) -> list[Node]:
    exact = [call for call in calls if title_of(call) == title]
    return exact or [call for call in calls if _could_stand_for(call, title)]


def _could_stand_for(call: Node, title: str) -> bool:
    """Whether the call's own title, which may have placeholders, could become this one."""
    fixed_start = _PLACEHOLDER.split(title_of(call))[0]
    return bool(fixed_start and title.startswith(fixed_start) and _bodies(call))


def _bodies(call: Node) -> list[Node]:
    return [argument for argument in arguments_of(call) if argument.type in FUNCTION_VALUES]


def _all_conditions(tests: list[Node]) -> list[Condition]:
    """Of these tests, and of the suites around them."""
    conditions: list[Condition] = []
    for test in tests:
        conditions += _conditions_in_body(test)
        for call in (test, *ancestors(test)):
            if call.type == "call_expression":
                conditions += _conditions_in_callee(call)
                conditions += _conditions_in_options(call)
    return conditions


def _conditions_in_callee(call: Node) -> Iterator[Condition]:
    """As in `test.skip(...)`, `test.skipIf(a)(...)` and `(a ? test.skip : test)(...)`."""
    function, *modifiers = chain_of(call)
    if function in _SKIPPING_FUNCTIONS or _SKIPPING_MODIFIERS.intersection(modifiers):
        yield _guard(call, None)
    for node in nodes(call.children[0]):
        if node.type == "ternary_expression":
            yield node.child_by_field_name("condition")
        elif node.type == "call_expression" and chain_of(node)[-1] in ("skipIf", "runIf"):
            yield from arguments_of(node)[:1]


def _conditions_in_options(call: Node) -> Iterator[Condition]:
    """As in `test("title", { skip: a }, ...)`."""
    for argument in arguments_of(call):
        if argument.type != "object":
            continue
        for option in argument.named_children:
            key = option.child_by_field_name("key") or option
            value = option.child_by_field_name("value") or option
            if text_of(key).strip("\"'") in _SKIPPING_OPTIONS and value.type != "false":
                yield value


def _conditions_in_body(test: Node) -> Iterator[Condition]:
    """As in `if (a) t.skip()` and `context.skip(a)`."""
    for body in _bodies(test):
        for call in filter(_skips_the_running_test, calls_in(body)):
            condition = _guard(call, body)
            arguments = arguments_of(call)
            if not condition and arguments and arguments[0].type not in _LITERALS:
                condition = arguments[0]
            yield condition


def _skips_the_running_test(call: Node) -> bool:
    match text_of(callee_of(call)).split("."):
        case ["skip" | "todo"]:
            return True
        case [context, "skip" | "todo"]:
            return context.isidentifier() and context not in ("it", "test")
    return False


def _guard(node: Node, limit: Node | None) -> Condition:
    """That of the nearest `if` around a node, within the limit."""
    for outer in ancestors(node):
        if outer == limit:
            break
        if outer.type in ("if_statement", "ternary_expression"):
            return outer.child_by_field_name("condition")
    return None
