"""Rust code that is written to pass its tests, and not to work."""

from collections.abc import Iterator

from tree_sitter import Node

from tdr.languages.diff import FileDiff
from tdr.languages.parts.gaming import AnswerTable, Entry, Literals, Trick, TrickUse
from tdr.languages.rust.conditions import UNDER_TEST, condition_in, depends_on_tests, own_conditions, test_items
from tdr.languages.rust.detection import changed_functions
from tdr.languages.rust.syntax import GRAMMAR, has_attribute, macro_name, test_name
from tdr.languages.shared.grammar import field_text, line_of, literals_in, nodes, text_of
from tdr.languages.shared.testing_flags import is_testing_flag

_ASSERTIONS = ("assert", "assert_eq", "assert_ne")
_OF_A_WHOLE_PROGRAM = ("panic_handler", "global_allocator", "no_mangle", "lang")  # a test's harness brings its own
_STANDARD_CRATES = ("core", "alloc", "std")
_COMPUTATIONS = ("for_expression", "while_expression", "loop_expression", "compound_assignment_expr")
_ARITHMETIC = ("+", "-", "*", "/", "%")
_CONVERSIONS = ("to_string", "to_owned", "into", "from", "Some", "Ok")


class RustGamingRules:
    def tricks(self, path: str, source: bytes) -> Iterator[TrickUse]:
        has_examples = b"```" in source
        for node in _code(GRAMMAR.parse(source)):
            trick = _trick(node)
            if trick and (trick is not Trick.EXITS_EARLY or has_examples):  # only an example passes by ending so
                yield TrickUse(trick, line_of(node), _shown(node))

    def new_tables(self, file: FileDiff) -> Iterator[AnswerTable]:
        old = [node for node in _code(GRAMMAR.parse(file.before)) if node.type == "function_item"]
        for function in changed_functions(file):
            name = field_text(function, "name")
            before = [other for other in old if field_text(other, "name") == name]
            entries = _entries(function).difference(*map(_entries, before))
            yield AnswerTable(
                path=file.path,
                line=line_of(function),
                owner=f"`{name}`",
                entries=entries,
                functions=name,
                computes=bool(_computations(function)),
                only_looks_up=not _computations(function),
                computes_less=len(before) == 1 and _computations(function) < _computations(before[0]),
            )

    def test_cases(self, path: str, source: bytes) -> Iterator[Literals]:
        for item in test_items(GRAMMAR.parse(source)):
            yield from map(literals_in, filter(test_name, nodes(item)))


def _code(root: Node | None) -> Iterator[Node]:
    """Every node but those of the items that are for tests."""
    tests = set(test_items(root))
    waiting = [root] if root else []
    while waiting:
        node = waiting.pop()
        yield node
        waiting += (child for child in reversed(node.named_children) if child not in tests)


def _trick(node: Node) -> Trick | None:
    if _differs_under_test(node) or _reads_a_testing_flag(node):
        return Trick.DETECTS_RUNNER
    if node.type == "macro_definition" and field_text(node, "name") in _ASSERTIONS:
        return Trick.REACHES_INTO_RUNNER
    if node.type == "function_item" and field_text(node, "name") == "eq" and _only_says_true(node):
        return Trick.EQUALS_EVERYTHING
    is_an_exit = node.type == "call_expression" and field_text(node, "function").rpartition("::")[2] == "exit"
    return Trick.EXITS_EARLY if is_an_exit and field_text(node, "arguments") == "(0)" else None


def _differs_under_test(node: Node) -> bool:
    """`cfg!(test)`, code that tests do not get, or a statement that only they get."""
    if macro_name(node) == "cfg":
        return depends_on_tests(condition_in(node.children[-1]))
    if node.type.endswith(("attribute_item", "comment")) or not any(map(depends_on_tests, own_conditions(node))):
        return False
    if node.parent and node.parent.type in ("block", "match_block"):
        return not node.type.endswith(("_item", "use_declaration"))
    is_left_out = any(condition.holds(UNDER_TEST) is False for condition in own_conditions(node))
    return is_left_out and not _is_what_a_harness_brings(node)


def _is_what_a_harness_brings(node: Node) -> bool:
    """A crate that does without the standard library has it under test."""
    is_standard = field_text(node, "argument").partition("::")[0] in _STANDARD_CRATES
    return is_standard or node.type == "extern_crate_declaration" or has_attribute(node, *_OF_A_WHOLE_PROGRAM)


def _reads_a_testing_flag(node: Node) -> bool:
    if node.type != "call_expression" or not field_text(node, "function").endswith(("env::var", "env::var_os")):
        return False
    name = field_text(node, "arguments").strip('(")')
    return is_testing_flag(name) or name.startswith("RUST_TEST_")


def _only_says_true(function: Node) -> bool:
    return "".join(field_text(function, "body").split()) in ("{true}", "{returntrue;}")


def _shown(node: Node) -> str:
    marks = [f"#[cfg({condition})]" for condition in own_conditions(node)]
    return " ".join([*marks, text_of(node).partition("\n")[0]])


def _entries(function: Node) -> frozenset[Entry]:
    """The arms and the branches that give a fixed answer for fixed inputs."""
    entries = set()
    for node in nodes(function):
        given, answer = node.child_by_field_name("pattern"), node.child_by_field_name("value")
        if node.type == "if_expression":
            given, answer = node.child_by_field_name("condition"), node.child_by_field_name("consequence")
        is_a_case = node.type == "match_arm" or (node.type == "if_expression" and "==" in text_of(given))
        if is_a_case and literals_in(given) and literals_in(answer) and _is_fixed(answer):
            entries.add(Entry(literals_in(given), literals_in(answer)))
    return frozenset(entries)


def _is_fixed(answer: Node | None) -> bool:
    words = [text_of(node) for node in nodes(answer) if node.type in ("identifier", "field_identifier")]
    return all(word in _CONVERSIONS or word == "String" for word in words)


def _computations(function: Node) -> int:
    parts = list(nodes(function))
    sums = [node for node in parts if node.type == "binary_expression" and field_text(node, "operator") in _ARITHMETIC]
    return len(sums) + sum(node.type in _COMPUTATIONS for node in parts)
