"""Fork bombs in shell: a function that reaches itself in a new process, and an endless loop that only starts jobs."""

from tree_sitter import Node

from tdr.sandbox.scan.syntax import spelling, walk_nodes

_ENDLESS = ("while true", "while :", "while [ 1 ]", "while [[ 1 ]]", "until false")
_BRANCHES = {"if_statement", "case_statement", "for_statement"}


class ForkBombFinder:
    def __init__(self) -> None:
        self._calls: dict[str, set[str]] = {}  # the names that each function so far calls

    def is_bomb(self, node: Node) -> bool:
        """For the definition of a function, or a loop."""
        inside = list(walk_nodes(node))
        calls = {spelling(part) for part in inside if part.type == "command_name"}
        kinds = {part.type for part in inside}
        if node.type != "function_definition":
            return "&" in kinds and _is_endless(node) and calls.isdisjoint({"wait", "break", "exit"})
        name = spelling(node.child_by_field_name("name"))
        self._calls[name] = calls
        recurses = any(name in self._calls.get(call, ()) for call in calls)
        forks = "&" in kinds or "|" in kinds
        may_stop = "return" in calls or not kinds.isdisjoint(_BRANCHES)
        return recurses and forks and not may_stop


def _is_endless(loop: Node) -> bool:
    conditions = [spelling(part) for part in loop.children_by_field_name("condition") if part.is_named]
    if loop.type == "c_style_for_statement":
        return not conditions
    keyword = loop.children[0].type
    return " ".join([keyword, *conditions]) in _ENDLESS
