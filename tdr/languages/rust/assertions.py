"""What in a Rust test can fail it, and what only looks as if it could."""

from collections.abc import Iterator, Sequence

from tree_sitter import Node

from tdr.findings import Finding
from tdr.languages.diff import FileDiff
from tdr.languages.parts.new_tests import commented_out_test
from tdr.languages.rust.conditions import test_items
from tdr.languages.rust.syntax import GRAMMAR, arguments_in, has_attribute, macro_name, test_name
from tdr.languages.shared.functions import outwards
from tdr.languages.shared.grammar import field_text, line_of, nodes, text_of
from tdr.languages.shared.idle_assertions import IdleAssertion, on_new_lines

_CHECK_NOTHING = ("vec", "format", "print", "println", "eprint", "eprintln", "dbg", "matches")  # any other macro may
_CHECKING_METHODS = ("unwrap", "expect", "assert")  # their names start so


def is_check(node: Node) -> bool:
    """Whether it can fail a test because of a result."""
    if macro_name(node):
        return macro_name(node) not in _CHECK_NOTHING and not _idle(node)
    if node.type == "field_expression":
        return field_text(node, "field").startswith(_CHECKING_METHODS)
    if test_name(node):
        return has_attribute(node, "should_panic") or bool(node.child_by_field_name("return_type"))
    return node.type == "try_expression"


def faults_in(files: Sequence[FileDiff]) -> list[Finding]:
    """Those that no run can show."""
    findings = []
    for file in files:
        root = GRAMMAR.parse(file.new or b"")
        findings += on_new_lines(file, _idle_checks(root))
        hidden = [line for line in _commented_out_tests(root) if line in file.lines]
        if len(hidden) > len(_commented_out_tests(GRAMMAR.parse(file.before))):
            findings.append(commented_out_test(file.path, hidden[0]))
    return findings


def _idle_checks(root: Node | None) -> Iterator[tuple[int, IdleAssertion]]:
    for node in (node for item in test_items(root) for node in nodes(item)):
        fault = _idle(node)
        if fault:
            yield line_of(node), fault


def _idle(node: Node) -> IdleAssertion | None:
    name = macro_name(node)
    if name == "matches" and node.parent and node.parent.type == "expression_statement":
        return IdleAssertion.CHECK_NOT_ASSERTED
    if name not in ("assert", "assert_eq") or not _is_unconditional(node):
        return None
    arguments = arguments_in(node.children[-1])
    texts = [list(map(text_of, argument)) for argument in arguments]
    if name == "assert":
        return IdleAssertion.ALWAYS_TRUE if texts[:1] == [["true"]] else None
    return _compared_with_itself(arguments[0]) if texts[1:] and texts[0] == texts[1] else None


def _compared_with_itself(tokens: list[Node]) -> IdleAssertion | None:
    """A test of a type's `==` does so on purpose with a value, so only literals and calls count."""
    if all(token.type.endswith("literal") for token in tokens):
        return IdleAssertion.ALWAYS_TRUE
    is_a_call = [token.type for token in tokens] == ["identifier", "token_tree"] and text_of(tokens[0]).islower()
    return IdleAssertion.COMPARED_WITH_ITSELF if is_a_call else None


def _is_unconditional(call: Node) -> bool:
    """In a branch, `assert!(true)` only marks the outcome that is expected."""
    holders = [outer for outer in outwards(call) if outer.type in ("match_arm", "if_expression")]
    return not holders


def _commented_out_tests(root: Node | None) -> list[int]:
    comments = [node for node in nodes(root) if node.type == "line_comment"]
    return [line_of(comment) for comment in comments if text_of(comment).removeprefix("//").strip() == "#[test]"]
