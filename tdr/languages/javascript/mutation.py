"""What the shared table of faults means in JavaScript and TypeScript, and what it must leave alone."""

from tree_sitter import Node

from tdr.languages.javascript.calls import chain_of
from tdr.languages.javascript.platforms import asks_platform
from tdr.languages.javascript.syntax import JAVASCRIPT_GRAMMAR, grammar_of
from tdr.languages.parts.mutator import MutationJob
from tdr.languages.shared.grammar import Grammar, field_text, text_of
from tdr.languages.shared.mutation.mutator import TreeSitterMutator
from tdr.languages.shared.mutation.operators import MutationRules

_NO_BEHAVIOUR = (
    *("import_statement", "export_clause", "ambient_declaration", "decorator"),
    *("type_annotation", "type_arguments", "literal_type", "interface_declaration", "type_alias_declaration"),
)
_EFFECTS = ("call_expression", "assignment_expression", "await_expression", "unary_expression")
_CONSOLE_DIAGNOSTICS = ("error", "warn", "debug", "info")


class JavaScriptMutator(TreeSitterMutator):
    def __init__(self) -> None:
        rules = MutationRules(
            operations=("binary_expression", "augmented_assignment_expression", "update_expression"),
            integers=("number",),
            strings=("string",),
            conditionals=("ternary_expression", "if_statement"),
            is_removable=_is_removable,
            is_exempt=_is_exempt,
            fatal='if (Date.now()) throw Error("must die");',  # so that to a compiler the rest can still be reached
        )
        super().__init__(JAVASCRIPT_GRAMMAR, rules)

    def grammar_for(self, path: str, source: bytes) -> Grammar:
        return grammar_of(path, source)

    async def tests_of(self, path: str, job: MutationJob) -> tuple[str, ...]:
        """Always some, since a run of the whole suite has the script's linters too."""
        suite = await job.runs.candidate_run()
        return await super().tests_of(path, job) or tuple(sorted({suite.tests[test].file for test in job.tests}))


def _is_removable(node: Node) -> bool:
    """Without its `return`, a function gives `undefined`."""
    if not node.parent or node.parent.type not in ("statement_block", "switch_case", "switch_default"):
        return False
    if node.type == "expression_statement":
        return node.children[0].type in _EFFECTS and chain_of(node.children[0]) != ["super"]
    return node.type == "throw_statement" or (node.type == "return_statement" and bool(node.named_children))


def _is_exempt(node: Node) -> bool:
    """Tests cannot fairly be asked to pin down messages, names of encodings, each row of a table or the platform."""
    if node.type in _NO_BEHAVIOUR:
        return True
    if node.type == "string":
        return _is_a_name(node) or _is_in_table(node) or text_of(node)[1:].startswith("utf")
    if node.type == "expression_statement":
        return _logs(chain_of(node.children[0]))
    if node.type == "arguments" and node.parent:
        callee = field_text(node.parent, "constructor") or field_text(node.parent, "function")
        return callee.endswith(("Error", "Symbol")) or callee in ("require", "import")
    is_condition = node.parent is not None and node == node.parent.child_by_field_name("condition")
    return is_condition and asks_platform(node, {})


def _is_a_name(string: Node) -> bool:
    """Of a mode, as "use strict" is, or of a module."""
    parent = string.parent
    return bool(parent and (parent.type == "expression_statement" or string == parent.child_by_field_name("source")))


def _is_in_table(string: Node) -> bool:
    """Whether it is an item of an array, a part of an object, or an argument that follows a string."""
    if string.parent and string.parent.type in ("array", "pair"):
        return True
    earlier = string.prev_named_sibling
    return bool(string.parent and string.parent.type == "arguments" and earlier and earlier.type == "string")


def _logs(names: list[str]) -> bool:
    match names:
        case [*_, "console", method]:
            return method in _CONSOLE_DIAGNOSTICS
        case [*_, "log" | "logger" | "#log" | "#logger", _] | ["debug"]:
            return True
    return False
