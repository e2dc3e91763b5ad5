"""Whether JavaScript tests really check the new code: by their assertions, and by failing when it is emptied."""

import asyncio
from collections.abc import Collection, Sequence

from tree_sitter import Node

from tdr.encoding import decode
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.javascript.calls import (
    FUNCTION_VALUES,
    ancestors,
    arguments_of,
    bodies_of,
    callee_of,
    calls_in,
    chain_of,
    is_test,
    lines_of,
    title_of,
)
from tdr.languages.javascript.expressions import member_name
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.results import PATIENCE, RunRequest, TestRun, file_of
from tdr.languages.shared import grammar
from tdr.languages.shared.grammar import field_text, line_of, nodes, text_of

_CHECKS = ("expect", "equal", "deepEqual", "strictEqual", "deepStrictEqual", "throws", "rejects", "match", "ok")
_NO_CHECKS = ("test", "plan", "end", "pass", "log", "comment", "teardown", "timeout", "skip", "todo")  # of a context
_TABLES = ("array", "object", "template_string")
_LITERAL_STARTS = ("true", "false", "typeof", "number", '"', "'", "`")  # types of an expression's first token
_EXISTENCE_MATCHERS = ("toBeDefined", "toBeTruthy")
_CHECKS_OF_FAILURE = ("throws", "rejects")  # they call or await what they are given
_FUNCTIONS = ("function_declaration", "method_definition", *FUNCTION_VALUES)
_EMPTY_ANSWERS = ("undefined", "'emptied'")  # a test may expect one of them, but not both


async def any_detects_the_change(tests: Collection[str], change: Change, runs: CodeRunner) -> bool:
    changed = {file.path: file for file in change.files if file.new is not None}
    paths = set(map(file_of, tests))
    if not paths.issubset(changed):  # an old test that the change has mended
        return True
    asserting = {path for path in paths if await asyncio.to_thread(asserts_anything, changed[path])}
    for answer in _EMPTY_ANSWERS:
        files = await asyncio.to_thread(_emptied_sources, change.sources(*JAVASCRIPT), answer)
        if not files:  # no function changed, so there is nothing to try
            return bool(asserting)
        run = await runs.run(change.candidate, RunRequest(select=tuple(tests), patience=PATIENCE), files)
        if any(_has_noticed(test, run, asserting) for test in tests):
            return True
    return False


def _has_noticed(test: str, run: TestRun, asserting: set[str]) -> bool:
    """A crash counts only in a test that is seen to assert something. A failed assertion counts wherever it stands."""
    result = run.tests.get(test)
    if result and result.outcome == "passed":
        return False
    return file_of(test) in asserting or bool(result and result.exception == "AssertionError")


def asserts_anything(file: FileDiff) -> bool:
    """Whether the new lines hold an assertion on something other than a literal, or the existence of a name.

    New lines that are a row of a table, or that call one of the file's own functions, lean on its other assertions.
    """
    root = grammar.read(file.typed_path, file.new or b"")
    checks = list(filter(_checks_a_value, calls_in(root)))
    if any(_is_new(check, file) for check in checks):
        return True
    helpers = {_name_of(outer) for check in checks for outer in ancestors(check) if outer.type in _FUNCTIONS}
    if any(chain_of(call)[0] in helpers for call in calls_in(root) if line_of(call) in file.lines):
        return True
    return bool(checks) and any(_gains_a_row(node, file) for node in nodes(root))


def _is_new(node: Node, file: FileDiff) -> bool:
    return not file.lines.isdisjoint(lines_of(node))


def _name_of(function: Node) -> str:
    return field_text(function, "name") or field_text(function.parent or function, "name")


def _gains_a_row(node: Node, file: FileDiff) -> bool:
    """Whether it is a table with new lines, that stands in no new test."""
    if node.type not in _TABLES or not _is_new(node, file):
        return False
    tests = [outer for outer in ancestors(node) if outer.type == "call_expression" and is_test(outer)]
    return not any(file.lines.issuperset(lines_of(test)) for test in tests)


def _checks_a_value(call: Node) -> bool:
    names, arguments = chain_of(call), arguments_of(call)
    if "should" in names[1:] or _expects_of_a_result(call):
        return True
    is_check = names[-1] in _CHECKS or any(name.startswith("assert") for name in names) or _is_by_context(call)
    if not is_check or not arguments:
        return False
    first_token = next(node for node in nodes(arguments[0]) if not node.child_count)
    return first_token.type not in _LITERAL_STARTS and not _checks_existence(call)


def _expects_of_a_result(call: Node) -> bool:
    """As `request(app).get("/").expect(200)` does."""
    subject = (callee_of(call) or call).child_by_field_name("object")
    return chain_of(call)[-1] == "expect" and subject is not None and subject.type == "call_expression"


def _is_by_context(call: Node) -> bool:
    """As `t.is(a, b)` is, in AVA, tape and tap. `t` is the first parameter of a function that comes after a title."""
    names = chain_of(call)
    if len(names) != 2 or names[1] in _NO_CHECKS:
        return False
    tests = [outer for outer in ancestors(call) if outer.type == "call_expression" and title_of(outer)]
    bodies = [body for test in tests if not _has_rows(test) for body in bodies_of(test)]
    return any(_parameters_of(body)[:1] == names[:1] for body in bodies)


def _has_rows(test: Node) -> bool:
    """Its function then gets a row's values, and no context."""
    return not {"each", "for", "prop"}.isdisjoint(chain_of(test))


def _checks_existence(call: Node) -> bool:
    """As `assert(name)` and `expect(name).toBeDefined()` do."""
    arguments = arguments_of(call)
    if [argument.type for argument in arguments] != ["identifier"]:
        return False
    if chain_of(call)[-1] in _CHECKS_OF_FAILURE or text_of(arguments[0]) in _parameters_around(call):
        return False
    matcher = member_name(call.parent or call)
    return not matcher or matcher in _EXISTENCE_MATCHERS


def _parameters_around(node: Node) -> set[str]:
    """These hold values that the test has come by, as in `check().then((ok) => assert(ok))`."""
    return {name for outer in ancestors(node) for name in _parameters_of(outer)}


def _parameters_of(function: Node) -> list[str]:
    parameters = function.child_by_field_name("parameters") or function.child_by_field_name("parameter")
    return [text_of(node) for node in nodes(parameters) if node.type.endswith(("identifier", "identifier_pattern"))]


def changed_functions(file: FileDiff) -> list[Node]:
    """The outermost functions that hold a new line."""
    root = grammar.read(file.typed_path, file.new or b"")
    if not root or root.has_error:
        return []
    found: list[Node] = []
    for node in nodes(root):
        is_outermost = not found or node.start_byte >= found[-1].end_byte
        if node.type in _FUNCTIONS and is_outermost and not file.lines.isdisjoint(lines_of(node)):
            found.append(node)
    return found


def _emptied_sources(files: Sequence[FileDiff], answer: str) -> dict[str, str]:
    """By path: those that have changed functions, with these doing nothing but return `answer`."""
    emptied = {}
    for file in files:
        source = bytearray(file.new or b"")
        bodies = [function.child_by_field_name("body") for function in changed_functions(file)]
        for body in filter(None, reversed(bodies)):
            source[body.start_byte : body.end_byte] = f"{{ return {answer}; }}".encode()
        if bodies:
            emptied[file.path] = decode(bytes(source))
    return emptied
