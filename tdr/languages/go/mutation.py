"""What Go's syntax is to the table of mutants."""

from tree_sitter import Node

from tdr.languages.go.platforms import asks_for_the_platform, guard_of
from tdr.languages.go.syntax import GRAMMAR, callee
from tdr.languages.parts.mutator import MutationJob
from tdr.languages.shared.mutation.mutator import TreeSitterMutator
from tdr.languages.shared.mutation.operators import MutationRules

_DECLARATIONS = ("import_declaration", "type_declaration", "array_type")
_MESSAGES = ("errors.New", "fmt.Errorf", "errors.Wrap", "errors.Wrapf", "panic", "make")  # `make` takes a size's hint
_LOGGERS = {"log", "slog", "logger", "klog", "logrus", "zap"}
_LOCKS = ("Lock", "Unlock", "RLock", "RUnlock")  # no ordinary test can tell that one is missing


def _is_exempt(node: Node) -> bool:
    """Tests cannot fairly be asked to pin down messages, logging, the platform, or each row of a table."""
    if node.type == "argument_list" and node.parent:
        return callee(node.parent) in _MESSAGES
    if node.type == "call_expression":
        return _logs(node)
    is_a_row = node.type == "literal_element" and node.children[0].type.endswith("_literal")
    is_a_table = is_a_row and node.children[0].type not in ("func_literal", "composite_literal")
    return is_a_table or node.type in _DECLARATIONS or _chooses_the_platform(node)


def _chooses_the_platform(node: Node) -> bool:
    """The code under such a condition is not spared, where it runs here."""
    return node.parent is not None and node == guard_of(node.parent) and asks_for_the_platform(node)


def _logs(call: Node) -> bool:
    return not _LOGGERS.isdisjoint(callee(call).lower().split(".")[:-1])


def _is_removable(node: Node) -> bool:
    if node.type != "expression_statement":
        return node.type in ("assignment_statement", "break_statement", "continue_statement")
    call = node.children[0]
    return call.type == "call_expression" and not _logs(call) and not callee(call).endswith(_LOCKS)


class _GoMutator(TreeSitterMutator):
    async def tests_of(self, path: str, job: MutationJob) -> tuple[str, ...]:
        """The runner takes a source for the tests that are built with it."""
        return (path,)


MUTATOR = _GoMutator(
    GRAMMAR,
    MutationRules(
        operations=("binary_expression", "assignment_statement", "inc_statement", "dec_statement"),
        integers=("int_literal",),
        strings=("interpreted_string_literal",),
        conditionals=("if_statement",),
        is_removable=_is_removable,
        is_exempt=_is_exempt,
        fatal='panic("must die");',
    ),
)
