"""What decides the skip of a JavaScript test."""

from collections.abc import Iterator

from tree_sitter import Node

from tdr.languages.diff import FileDiff
from tdr.languages.javascript.calls import (
    STRINGS,
    ancestors,
    arguments_of,
    bodies_of,
    callee_of,
    calls_in,
    calls_that_define,
    chain_of,
    is_test,
    title_of,
)
from tdr.languages.javascript.expressions import names_of
from tdr.languages.javascript.platforms import Variables, asks_only_platform, variables_in
from tdr.languages.parts.new_tests import SkippedTest, SkipReason
from tdr.languages.results import TestResult, TestRun
from tdr.languages.shared import grammar
from tdr.languages.shared.grammar import is_comment, line_of, nodes, text_of

Condition = Node | None  # under which a test is skipped. None stands for always

_SKIPPING_MODIFIERS = {"skip", "todo", "fails", "failing"}  # as in test.skip(...)
_SKIPPING_FUNCTIONS = ("xit", "xtest", "xdescribe")
_FOCUSING_FUNCTIONS = ("fit", "fdescribe")
_SKIPPING_OPTIONS = ("skip", "todo", "fails", "expectFailure")
_LITERALS = ("true", "false", "number", *STRINGS)
_PLATFORM_FACTS = ("os.", "process.version", "process.features")
_PLATFORM_WORDS = ("platform", "iswin", "ismac", "isdarwin", "islinux", "isposix")  # parts of names


def why_skipped(test: str, result: TestResult, old: bytes, new: bytes) -> SkipReason:
    """`old` and `new` are the contents of the test's file."""
    root = grammar.read(result.file, new)
    if result.conditional and root and any(map(_names_the_platform, nodes(root))):
        return SkipReason.OTHER_PLATFORM
    conditions = _all_conditions(calls_that_define(_title_in(test), calls_in(root)))
    if not conditions:
        return SkipReason.CONDITIONAL  # something that the file does not show has skipped it
    if any(not condition or condition.type in _LITERALS for condition in conditions):
        return SkipReason.ALWAYS
    old_tests = list(filter(title_of, calls_in(grammar.read(result.file, old))))
    known = set(map(text_of, _all_conditions(old_tests)))
    return SkipReason.AS_ON_BASE if known.issuperset(map(text_of, conditions)) else SkipReason.CONDITIONAL


def new_for_other_platforms(file: FileDiff, run: TestRun) -> list[SkippedTest]:
    """New tests that the run does not list, as they are only declared under a condition on the platform."""
    root = grammar.read(file.path, file.new or b"")
    variables = variables_in(root)
    new = [call for call in calls_in(root) if line_of(call) in file.lines and is_test(call)]
    guarded = [call for call in new if _is_under_platform_condition(call, variables)]
    titles = {_title_in(test) for test, result in run.tests.items() if result.file == file.path}
    listed = {call for title in titles for call in calls_that_define(title, guarded)}
    absent = [call for call in guarded if call not in listed]
    return [SkippedTest(f"{file.path}::{title_of(call)}", SkipReason.OTHER_PLATFORM) for call in absent]


def _is_under_platform_condition(call: Node, variables: Variables) -> bool:
    condition = _guard(call, None)
    return condition is not None and asks_only_platform(condition, variables)


def _title_in(test: str) -> str:
    return test.partition("::")[2].rpartition(" > ")[2]


def new_focused_lines(file: FileDiff) -> list[int]:
    """Those with `test.only(...)` or its like."""
    calls = filter(title_of, calls_in(grammar.read(file.path, file.new or b"")))
    return [line_of(call) for call in calls if line_of(call) in file.lines and _is_focused(call)]


def _is_focused(call: Node) -> bool:
    function, *modifiers = chain_of(call)
    is_marked = function in _FOCUSING_FUNCTIONS or "only" in modifiers
    return is_marked and bool(bodies_of(call))


def _names_the_platform(node: Node) -> bool:
    if node.type == "member_expression":
        return ".".join(names_of(node)[-2:]).startswith(_PLATFORM_FACTS)
    if node.child_count or is_comment(node):
        return False
    name = text_of(node).lower().replace("_", "")
    return name == "arch" or any(word in name for word in _PLATFORM_WORDS)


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
    for body in bodies_of(test):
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
