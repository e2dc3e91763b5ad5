"""Whether JavaScript tests really check the new code: by their assertions, and by failing when it is emptied."""

import asyncio
from collections.abc import Collection, Sequence

from tree_sitter import Node

from tdr.encoding import decode
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.javascript.calls import FUNCTION_VALUES, ancestors, arguments_of, calls_in, chain_of, lines_of
from tdr.languages.javascript.expressions import member_name
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.results import RunRequest, file_of
from tdr.languages.shared import grammar
from tdr.languages.shared.grammar import nodes, text_of

_CHECKS = ("expect", "equal", "deepEqual", "strictEqual", "deepStrictEqual", "throws", "rejects", "match", "ok")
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
    selected = tuple(test for test in tests if file_of(test) in asserting)
    if not selected:
        return False
    for answer in _EMPTY_ANSWERS:
        files = await asyncio.to_thread(_emptied_sources, change.sources(*JAVASCRIPT), answer)
        if not files:  # no function changed, so there is nothing to try
            return True
        run = await runs.run(change.candidate, RunRequest(select=selected), files)
        if not run.passed().issuperset(selected):
            return True
    return False


def asserts_anything(file: FileDiff) -> bool:
    """Whether the new lines hold an assertion on something other than a literal, or the existence of a name."""
    calls = calls_in(grammar.read(file.typed_path, file.new or b""))
    return any(_checks_a_value(call) for call in calls if not file.lines.isdisjoint(lines_of(call)))


def _checks_a_value(call: Node) -> bool:
    names, arguments = chain_of(call), arguments_of(call)
    is_check = names[-1] in _CHECKS or any(name.startswith("assert") for name in names)
    if not is_check or not arguments:
        return False
    first_token = next(node for node in nodes(arguments[0]) if not node.child_count)
    return first_token.type not in _LITERAL_STARTS and not _checks_existence(call)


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
    names: set[str] = set()
    for outer in ancestors(node):
        parameters = outer.child_by_field_name("parameters") or outer.child_by_field_name("parameter")
        names.update(map(text_of, nodes(parameters)))
    return names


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
