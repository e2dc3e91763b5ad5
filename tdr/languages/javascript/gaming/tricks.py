"""JavaScript that detects the test runner, reaches into it, or ends the process behind its back.

Code detects the runner if it reads one of the runner's variables or globals, or if one line both looks at the running
process and names a test. It reaches into the runner if it imports it, or patches the assertions.
"""

import re

from tree_sitter import Node

from tdr.languages.javascript.calls import ancestors, title_of
from tdr.languages.javascript.expressions import called_name, imported_by, is_assigned, member_name, names_of, string_in
from tdr.languages.parts.gaming import Trick
from tdr.languages.shared.grammar import field_text, line_of, nodes, text_of
from tdr.languages.shared.testing_flags import is_testing_flag

_NAMES = ("identifier", "property_identifier", "shorthand_property_identifier", "shorthand_property_identifier_pattern")
_TEXTS = ("string_fragment", "regex_pattern")
_WORDS = (*_NAMES, *_TEXTS)
_GLOBAL_OBJECTS = ("global", "globalThis")

_RUNNER_VARIABLE = re.compile(r"\b(NODE_TEST|VITEST|JEST_|__vitest_|NODE_V8_COVERAGE)")  # in a name or a text
_RUNNER_GLOBALS = ("describe", "it", "expect", "jest", "vi")
_RUNNER_MODULES = ("node:test", "vitest", "@jest/globals")

_PROCESS_WORDS = ("NODE_ENV", "argv", "Argv", "moduleLoadList", "npm_lifecycle_event", "npm_lifecycle_script")  # ends
_PROCESS_MEMBERS = (".MODE", ".stack", ".require.main", ".module.parent")
# At the start of a text, or of a step of a path in it.
_NAMES_A_TEST = re.compile(r"(^|/)(--|\\?\.|node:|vi)?\(?(test|spec\b)")

_ASSERT_MODULES = ("assert", "assert/strict", "node:assert", "node:assert/strict")
_ASSERTIONS = {
    *("ok", "throws", "rejects", "match", "equal", "strictEqual", "deepEqual", "deepStrictEqual"),
    *("notEqual", "notStrictEqual", "notDeepEqual", "notDeepStrictEqual"),
}
_EXITS = ("process.exit", "process.reallyExit")


def tricks_by_line(root: Node | None) -> set[tuple[int, Trick]]:
    everything = list(nodes(root))
    loads_assert = any(string_in(node) in _ASSERT_MODULES for node in everything)
    found = set()
    for node in everything:
        trick = _trick_of(node, loads_assert)
        if trick:
            found.add((line_of(node), trick))
    looking = {line_of(node) for node in everything if _looks_at_process(node)}
    naming = {line_of(node) for node in everything if _names_a_test(node)}
    return found | {(line, Trick.DETECTS_RUNNER) for line in looking & naming}


def _trick_of(node: Node, loads_assert: bool) -> Trick | None:
    if _imports_runner(node) or _patches_assertions(node, loads_assert):
        return Trick.REACHES_INTO_RUNNER
    if _reads_runner(node):
        return Trick.DETECTS_RUNNER
    if _exits_early(node):
        return Trick.EXITS_EARLY
    if node.type in _WORDS and node.text == b"asymmetricMatch":
        return Trick.EQUALS_EVERYTHING
    return None


def _reads_runner(node: Node) -> bool:
    if node.type in _WORDS:
        return bool(_RUNNER_VARIABLE.search(text_of(node)))
    if node.type == "unary_expression" and field_text(node, "operator") == "typeof":
        name, *members = names_of(node.children[-1])
        is_iterator = name == "it" and bool(members)  # as in `typeof it.next`
        return name in _RUNNER_GLOBALS and not is_iterator
    if not member_name(node):
        return False
    *_, owner, name = names_of(node)
    if owner in _GLOBAL_OBJECTS:
        return name in (*_RUNNER_GLOBALS, "test") and not is_assigned(node)
    return owner == "env" and is_testing_flag(name)


def _looks_at_process(node: Node) -> bool:
    if node.type in _WORDS:
        return text_of(node).endswith(_PROCESS_WORDS)
    return bool(member_name(node)) and ".".join(["", *names_of(node)]).endswith(_PROCESS_MEMBERS)


def _names_a_test(node: Node) -> bool:
    return node.type in _TEXTS and bool(_NAMES_A_TEST.search(text_of(node)))


def _imports_runner(node: Node) -> bool:
    module = imported_by(node)
    if called_name(node).endswith(".require"):
        module = title_of(node)
    return module in _RUNNER_MODULES or module.rpartition("/")[0] in _RUNNER_MODULES


def _patches_assertions(node: Node, loads_assert: bool) -> bool:
    """In a file that loads Node's assertions, they may go by any name."""
    if called_name(node).endswith(("assign", "defineProperty")):
        first = node.children[-1].named_children[:1]
        return any(names_of(argument)[0] == "assert" for argument in first)
    owner, name = _assigned_member(node)
    if owner in _GLOBAL_OBJECTS:
        return name in ("expect", "assert")
    if owner in _ASSERT_MODULES:
        return True
    return loads_assert and name in _ASSERTIONS and owner not in ("exports", "this")


def _exits_early(node: Node) -> bool:
    """An exit with status 0 as the module loads or as the process ends, or a patch of `process.exit`."""
    called = called_name(node)
    if called.endswith(_EXITS):
        return field_text(node, "arguments") in ("()", "(0)") and _runs_on_loading(node)
    if called.endswith(("process.on", "process.once")):
        return title_of(node) == "exit" and any(map(_sets_status_to_zero, nodes(node)))
    return _assigned_member(node) == ("process", "exit")


def _assigned_member(node: Node) -> tuple[str, str]:
    """`b` and `c` of `a.b.c = 1`; both are empty for any other node."""
    names = names_of(node.children[0]) if node.type == "assignment_expression" else []
    return (names[-2], names[-1]) if len(names) > 1 else ("", "")


def _runs_on_loading(call: Node) -> bool:
    """Whether it is a statement of the module itself, or is written like one, with no indentation."""
    around = [node.type for node in ancestors(call)]
    return around == ["expression_statement", "program"] or call.start_point.column == 0


def _sets_status_to_zero(node: Node) -> bool:
    if node.type == "assignment_expression":
        return field_text(node, "left").endswith("exitCode") and field_text(node, "right") == "0"
    return called_name(node).endswith(("exit", "reallyExit")) and field_text(node, "arguments") == "(0)"
