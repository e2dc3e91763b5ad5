"""Conditions on the platform or the version of Node, and the code that they keep from running here."""

from collections.abc import Iterator, Mapping

from tree_sitter import Node

from tdr.languages.javascript.calls import arguments_of, chain_of, lines_of
from tdr.languages.shared.grammar import field_text, line_of, nodes, text_of

Variables = Mapping[str, Node | None]  # what each is declared as

_PROCESS_FACTS = {"platform", "arch", "version", "versions", "features", "getuid", "geteuid"}
_SYSTEMS = ("win", "windows", "win32", "mac", "macos", "darwin", "linux", "posix", "unix")
_PLATFORM_NAMES = {"platform", "arch", *(f"is{system}" for system in _SYSTEMS)}  # in lower case, with no underscores
_CONVERSIONS = ("Number", "parseInt", "parseFloat", "semver")
_MAX_STEPS = 3  # from a condition, through the variables that it uses, to the platform
_LEAVING = ("return_statement", "throw_statement", "continue_statement")


def variables_in(root: Node | None) -> Variables:
    declared = (node for node in nodes(root) if node.type == "variable_declarator")
    return {field_text(node, "name"): node.child_by_field_name("value") for node in declared}


def asks_platform(condition: Node, variables: Variables, steps: int = _MAX_STEPS) -> bool:
    parts = list(nodes(condition))
    if any(map(_reads_platform, parts)):
        return True
    return any(_stands_for_platform(name, variables, steps) for name in _names(parts))


def lines_for_elsewhere(root: Node, ran: frozenset[int]) -> frozenset[int]:
    """Those that did not run, though the test of a condition did that rests on nothing but the platform."""
    variables = variables_in(root)
    lines: set[int] = set()
    for node in nodes(root):
        condition = node.child_by_field_name("condition") if node.type == "if_statement" else None
        if not condition or line_of(node) not in ran or not asks_only_platform(condition, variables):
            continue
        for branch in _branches(node):
            own = {line for part in branch for line in lines_of(part)} - {line_of(node)}
            if own.isdisjoint(ran):
                lines |= own
    return frozenset(lines)


def _branches(statement: Node) -> Iterator[list[Node]]:
    """What follows an `if` that always leaves is its `else`."""
    consequence, alternative = (statement.child_by_field_name(name) for name in ("consequence", "alternative"))
    yield from ([branch] for branch in (consequence, alternative) if branch)
    if consequence and statement.parent and _always_leaves(consequence):
        following = [node for node in statement.parent.named_children if node.start_byte > statement.start_byte]
        yield following


def _always_leaves(branch: Node) -> bool:
    last = branch.named_children[-1:] if branch.type == "statement_block" else [branch]
    return any(node.type in _LEAVING for node in last)


def asks_only_platform(condition: Node, variables: Variables) -> bool:
    names = _names(list(nodes(condition))) - {"process", "os", *_CONVERSIONS}
    are_facts = all(_stands_for_platform(name, variables, _MAX_STEPS) for name in names)
    return are_facts and asks_platform(condition, variables) and not any(map(_reads_other_state, nodes(condition)))


def _reads_other_state(node: Node) -> bool:
    if node.type == "member_expression" and field_text(node, "object") == "process":
        return field_text(node, "property") not in _PROCESS_FACTS
    return node.type == "this"


def _names(parts: list[Node]) -> set[str]:
    return {text_of(part) for part in parts if part.type in ("identifier", "shorthand_property_identifier")}


def _stands_for_platform(name: str, variables: Variables, steps: int) -> bool:
    value = variables.get(name)
    if value is None:  # it is imported, so its name is all that there is to go by
        return name.lower().replace("_", "") in _PLATFORM_NAMES
    return steps > 0 and asks_platform(value, variables, steps - 1)


def _reads_platform(node: Node) -> bool:
    if node.type == "member_expression":
        *_, owner, member = chain_of(node)
        return owner == "process" and member in _PROCESS_FACTS
    if node.type == "call_expression" and not arguments_of(node):
        names = chain_of(node)
        return names[-1] in ("platform", "arch") or names[-2:-1] == ["os"]
    return False
