"""The conditions of a shell script that a fresh tree and the `env` setting decide, such as `[ -d venv ]`."""

from tree_sitter import Node

from tdr.languages.python.project_command.shell_words import WordExpander
from tdr.languages.python.project_command.steps import Scope, Unreadable
from tdr.languages.shared.grammar import text_of

_ENVIRONMENTS = ("venv", ".venv", "env")  # no tree has one. Any other path may be made by an earlier step


def holds(condition: Node, expander: WordExpander, scope: Scope) -> bool:
    """Unreadable if only running the script can tell."""
    if condition.type != "test_command" or len(condition.named_children) != 1:
        raise Unreadable
    match condition.named_children[0].children:
        case [operator, operand]:
            return _holds_of(text_of(operator), expander.expand(operand), scope)
        case [left, operator, right] if text_of(operator) in ("=", "!=") and text_of(condition.children[0]) == "[":
            is_equal = expander.expand(left) == expander.expand(right)
            return is_equal == (text_of(operator) == "=")
    raise Unreadable


def _holds_of(operator: str, value: str, scope: Scope) -> bool:
    if operator == "-z":
        return not value
    if operator == "-n":
        return bool(value)
    if operator in ("-d", "-e", "-f") and scope.locate(value).partition("/")[0] in _ENVIRONMENTS:
        return scope.has(value)
    raise Unreadable
