"""The one table of faults that are put into source, for every language that tree-sitter reads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from tree_sitter import Node

from tdr.languages.shared.grammar import text_of

_OPERATORS = {
    "+": ("-",),
    "-": ("+",),
    "*": ("/",),
    "/": ("*",),
    "%": ("*",),
    "<": ("<=", ">="),
    "<=": ("<", ">"),
    ">": (">=", "<="),
    ">=": (">", "<"),
    "==": ("!=",),
    "!=": ("==",),
    "===": ("!==",),
    "!==": ("===",),
    "&&": ("||",),
    "||": ("&&",),
    "&": ("|",),
    "|": ("&",),
    "^": ("&",),
    "<<": (">>",),
    ">>": ("<<",),
    "+=": ("-=",),
    "-=": ("+=",),
    "*=": ("/=",),
    "/=": ("*=",),
    "|=": ("&=",),
    "&=": ("|=",),
    "++": ("--",),
    "--": ("++",),
    "..=": ("..",),
}
_SIGNS = ("!", "-")  # these are dropped
_TRUTH_VALUES = {"true": "false", "false": "true"}


def _never(node: Node) -> bool:
    return False


@dataclass(frozen=True, kw_only=True)
class MutationRules:
    """What a grammar's types of node are to the table."""

    operations: tuple[str, ...]  # one of their own tokens is an operator
    signed: tuple[str, ...] = ("unary_expression",)  # these start with `!` or `-`
    integers: tuple[str, ...] = ()
    strings: tuple[str, ...] = ()
    conditionals: tuple[str, ...] = ()  # these have the field `condition`
    is_removable: Callable[[Node], bool] = _never  # a statement that is there only for its effect
    is_exempt: Callable[[Node], bool] = _never  # with all below it: tests, messages, logging
    fatal: str  # a statement that ends a test with an error, and that compiles at the start of any function


@dataclass(frozen=True)
class Replacement:
    node: Node
    text: str


def replacements(node: Node, rules: MutationRules) -> Iterator[Replacement]:
    """The faults that can be put into one node. The compiler decides which of them make sense."""
    if node.type in rules.operations:
        for token in node.children:
            yield from (Replacement(token, other) for other in _OPERATORS.get(token.type, ()))
    if node.type in rules.signed and node.children[0].type in _SIGNS:
        yield Replacement(node.children[0], "")
    if node.type in rules.conditionals:
        yield from _negated(node.child_by_field_name("condition"), rules)
    if rules.is_removable(node):
        yield Replacement(node, "")
    yield from _other_value(node, rules)


def _negated(condition: Node | None, rules: MutationRules) -> Iterator[Replacement]:
    """One with an operator of its own has its faults already."""
    if (
        condition
        and not rules.is_exempt(condition)
        and _without_parentheses(condition).type not in (*rules.operations, *rules.signed)
    ):
        yield Replacement(condition, f"(!({text_of(condition)}))")


def _without_parentheses(node: Node) -> Node:
    return node.named_children[0] if node.type == "parenthesized_expression" else node


def _other_value(node: Node, rules: MutationRules) -> Iterator[Replacement]:
    if node.type in _TRUTH_VALUES:
        yield Replacement(node, _TRUTH_VALUES[node.type])
    elif node.type in rules.integers and text_of(node).isdecimal():
        yield Replacement(node, str(int(text_of(node)) + 1))
    elif node.type in rules.strings:
        is_empty = text_of(node) in ('""', "''")
        yield Replacement(node, '"mutant"' if is_empty else '""')
