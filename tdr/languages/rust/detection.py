"""Whether tests that do not even compile on the base's code really check the new code."""

import asyncio
from collections.abc import Collection, Sequence

from tree_sitter import Node

from tdr.encoding import decode
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.parts.new_tests import own_name
from tdr.languages.results import RunRequest, TestRun, file_of
from tdr.languages.rust.assertions import is_check
from tdr.languages.rust.conditions import is_test_code
from tdr.languages.rust.syntax import GRAMMAR, module_items, test_name
from tdr.languages.shared.functions import functions_with_new_lines, outwards, starting_with
from tdr.languages.shared.grammar import field_text, nodes, text_of

FATAL = 'if true { panic!("must die") }'


async def any_detects_the_change(tests: Collection[str], on_base: TestRun, change: Change, runs: CodeRunner) -> bool:
    """One of them must be new, check something, and fail when the changed functions panic."""
    if any(on_base.tests[test].outcome == "failed" for test in tests if test in on_base.tests):
        return True
    selected = await asyncio.to_thread(_that_check, tests, change.files)
    if not selected:
        return False
    files = await asyncio.to_thread(_panicking, change.sources(".rs"))
    if not files:  # no function changed, so there is nothing to try
        return True
    run = await runs.run(change.candidate, RunRequest(select=selected), files)
    return not run.passed().issuperset(selected)


def changed_functions(file: FileDiff) -> list[Node]:
    """Less those of its tests."""
    functions = functions_with_new_lines(file, GRAMMAR)
    return [function for function in functions if not any(map(is_test_code, outwards(function)))]


def _that_check(tests: Collection[str], files: Sequence[FileDiff]) -> tuple[str, ...]:
    """An example, and a test that a macro makes, have the benefit of the doubt."""
    rust = [file for file in files if file.path.endswith(".rs")]
    functions = {(file.path, test_name(test)): test for file in rust for test in _tests_in(file.new)}
    gone = {_words(test) for file in rust for test in _tests_in(file.old)}
    selected = []
    for test in tests:
        function = functions.get((file_of(test), own_name(test)))
        if not function or (_words(function) not in gone and _checks(function)):
            selected.append(test)
    return tuple(selected)


def _tests_in(source: bytes | None) -> list[Node]:
    return list(filter(test_name, module_items(GRAMMAR.parse(source or b""))))


def _words(test: Node) -> str:
    """The same for a test that has only moved."""
    return "".join(text_of(test).split())


def _checks(test: Node) -> bool:
    """A call that stands as a statement may be to a helper that asserts."""
    calls = [node.children[0] for node in nodes(test) if node.type == "expression_statement"]
    body = test.child_by_field_name("body")
    calls += body.named_children[-1:] if body else []
    own = {field_text(item, "name") for item in module_items(list(outwards(test))[-1]) if not _is_for_tests(item)}
    helpers = [call for call in calls if call.type == "call_expression" and field_text(call, "function") not in own]
    return bool(helpers) or any(map(is_check, nodes(test)))


def _is_for_tests(item: Node) -> bool:
    return any(map(is_test_code, outwards(item))) or any(map(is_check, nodes(item)))


def _panicking(files: Sequence[FileDiff]) -> dict[str, str]:
    texts = {}
    for file in files:
        bodies = [function.child_by_field_name("body") for function in changed_functions(file)]
        if bodies:
            texts[file.path] = decode(starting_with(file.new or b"", dict.fromkeys(filter(None, bodies), FATAL)))
    return texts
