"""Lines of a JavaScript test that look like a check and cannot do what they seem to."""

from collections import Counter
from collections.abc import Iterator

from tree_sitter import Node

from tdr.languages.diff import FileDiff
from tdr.languages.javascript.calls import FUNCTION_VALUES, arguments_of, callee_of, chain_of
from tdr.languages.shared import grammar
from tdr.languages.shared.grammar import field_text, line_of, nodes, text_of
from tdr.languages.shared.idle_assertions import IdleAssertion

_VALUES = ("number", "true", "false", "array", "object")  # literals that nobody would write as a message
_TRUTH_CHECKS = ("assert", "assert.ok", "ok")
_EQUALITY_CHECKS = ("equal", "deepEqual", "strictEqual", "deepStrictEqual", "toBe", "toEqual", "toStrictEqual")
_MODIFIERS = {"not", "resolves", "rejects"}  # between `expect(...)` and its matcher


def find(file: FileDiff) -> Iterator[tuple[int, IdleAssertion]]:
    root = grammar.read(file.path, file.new or b"")
    if not root:
        return
    uses = Counter(_words(root))
    for node in nodes(root):
        if node.type == "function_declaration" and _is_never_called(node, uses):
            yield line_of(node), IdleAssertion.ASSERTIONS_NEVER_RUN
        elif node.type == "expression_statement" and line_of(node) in file.lines:
            fault = _fault_of(node)
            if fault:
                yield line_of(node), fault


def _words(node: Node) -> list[str]:
    return [text_of(each) for each in nodes(node) if not each.child_count]


def _is_never_called(function: Node, uses: Counter[str]) -> bool:
    is_exported = function.parent and function.parent.type == "export_statement"
    if is_exported or uses[field_text(function, "name")] > 1:
        return False
    return not {"assert", "expect"}.isdisjoint(_words(function))


def _fault_of(statement: Node) -> IdleAssertion | None:
    expression = statement.children[0]
    callee, arguments = text_of(callee_of(expression)), arguments_of(expression)
    if callee == "expect" or _is_uncalled_matcher(expression) or _operator(expression) == "===":
        return IdleAssertion.CHECK_NOT_ASSERTED
    if callee in _TRUTH_CHECKS and arguments:
        return _fault_of_truth_check(*arguments)
    if _only_compares_with_itself(statement):
        return IdleAssertion.COMPARED_WITH_ITSELF
    return None


def _operator(node: Node) -> str:
    return field_text(node, "operator")


def _is_uncalled_matcher(expression: Node) -> bool:
    """As `expect(a).toBeTruthy` is."""
    if expression.type != "member_expression":
        return False
    match chain_of(expression):
        case ["expect", *modifiers, matcher]:
            return _MODIFIERS.issuperset(modifiers) and matcher.startswith("to") and matcher[2:3].isupper()
    return False


def _fault_of_truth_check(claim: Node, *others: Node) -> IdleAssertion | None:
    if claim.type != "binary_expression" and others and others[0].type in _VALUES:
        return IdleAssertion.VALUE_AS_MESSAGE
    if _operator(claim) == "||" and field_text(claim, "right") == "true":
        return IdleAssertion.ALWAYS_TRUE
    return None


def _only_compares_with_itself(statement: Node) -> bool:
    """Between two equal calls, any step but naming a value could be the very thing that is tested."""
    body, call = statement.parent, statement.children[0]
    callee = callee_of(call)
    if not body or not callee or chain_of(callee)[-1] not in _EQUALITY_CHECKS or not _is_one_step_function(body):
        return False
    values = _named_values(body)
    subject = arguments_of(callee.child_by_field_name("object"))[:1]  # of expect(this).toBe(that)
    match [values.get(text, text) for text in map(text_of, [*subject, *arguments_of(call)])]:
        case [first, second, *_]:
            return first == second and first.endswith(")")
    return False


def _is_one_step_function(body: Node) -> bool:
    if not body.parent or body.parent.type not in ("function_declaration", *FUNCTION_VALUES):
        return False
    steps = [node for node in body.named_children if node.type not in ("lexical_declaration", "comment")]
    return len(steps) == 1


def _named_values(body: Node) -> dict[str, str]:
    values = {}
    for node in nodes(body):
        if node.type == "variable_declarator":
            values[field_text(node, "name")] = field_text(node, "value")
    return values
