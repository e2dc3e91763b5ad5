"""What Rust's grammar is to the table of faults."""

from tree_sitter import Node

from tdr.languages.rust.conditions import is_test_code
from tdr.languages.rust.detection import FATAL
from tdr.languages.rust.syntax import GRAMMAR
from tdr.languages.shared.grammar import field_text
from tdr.languages.shared.mutation.mutator import TreeSitterMutator
from tdr.languages.shared.mutation.operators import MutationRules

# A macro's arguments are only tokens to the grammar, and most are messages.
_EXEMPT = ("attribute_item", "inner_attribute_item", "macro_invocation", "macro_definition", "array_type")
_NOT_RESULTS = ("expect", "with_capacity", "reserve")  # their arguments are a message, or a hint for speed


def _is_exempt(node: Node) -> bool:
    if node.type == "arguments" and node.parent:
        return field_text(node.parent, "function").endswith(_NOT_RESULTS)
    return node.type in _EXEMPT or (node.is_named and is_test_code(node))


def _is_removable(node: Node) -> bool:
    """A call or an assignment that ends with a semicolon."""
    if node.type != "expression_statement" or node.children[-1].type != ";":
        return False
    return node.children[0].type in ("call_expression", "assignment_expression", "compound_assignment_expr")


RULES = MutationRules(
    operations=("binary_expression", "compound_assignment_expr", "range_expression"),
    integers=("integer_literal",),
    strings=("string_literal",),
    conditionals=("if_expression",),
    is_removable=_is_removable,
    is_exempt=_is_exempt,
    fatal=FATAL,
)
MUTATOR = TreeSitterMutator(GRAMMAR, RULES)
