"""What a test's source says and its runner does not: what it loads, whether it is a property, why it is skipped."""

import os
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from tree_sitter import Node

from tdr.languages.javascript.calls import (
    FUNCTION_VALUES,
    STRINGS,
    ancestors,
    arguments_of,
    calls_in,
    calls_that_define,
    chain_of,
    title_of,
)
from tdr.languages.javascript.platforms import Variables, asks_platform, variables_in
from tdr.languages.parts.runner import read_report
from tdr.languages.shared import grammar
from tdr.languages.shared.grammar import field_text, text_of

_Place = int | str  # of a test: its line, or its full name where the runner gives no line


class TestSources:
    """The files of one tree, each read once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._files: dict[str, _File] = {}

    def quotes(self, path: str, *words: str) -> bool:
        """Whether a string in the file, such as the name of a module, holds one of these words."""
        file = self._file(path)
        present = [word for word in words if word.encode() in file.content]  # so that most files are not parsed
        return any(word in text for word in present for text in file.strings)

    def is_property(self, path: str, place: _Place) -> bool:
        if not self.quotes(path, "fast-check"):
            return False
        return self._file(path).line_at(place) in self._file(path).properties

    def skips_by_platform(self, path: str, place: _Place) -> bool:
        file = self._file(path)
        return file.skips_by_platform(file.line_at(place))

    def _file(self, path: str) -> "_File":
        if path not in self._files:
            inside = Path(os.path.realpath(self._root / path)).is_relative_to(self._root)
            self._files[path] = _File(path, read_report(self._root / path) if inside else b"")
        return self._files[path]


class _File:
    def __init__(self, path: str, content: bytes) -> None:
        self.path = path
        self.content = content
        self._skips: dict[int, bool] = {}

    @cached_property
    def root(self) -> Node | None:
        return grammar.read(self.path, self.content)

    @cached_property
    def nodes(self) -> list[Node]:
        return list(grammar.nodes(self.root))

    @cached_property
    def strings(self) -> list[str]:
        return [text_of(node) for node in self.nodes if node.type == "string_fragment"]

    @cached_property
    def calls(self) -> dict[int, Node]:
        """For each line of a call's head, the outermost such call. A runner gives that line as the test's."""
        calls: dict[int, Node] = {}
        for node in filter(_is_call, self.nodes):
            for row in range(node.start_point.row, node.children[-1].start_point.row + 1):
                calls.setdefault(row + 1, node)
        return calls

    @cached_property
    def properties(self) -> set[int]:
        return {line for line, call in self.calls.items() if any(map(_makes_a_property, calls_in(call)))}

    @cached_property
    def variables(self) -> Variables:
        return variables_in(self.root)

    @cached_property
    def titled(self) -> list[Node]:
        return [call for call in self.nodes if _is_call(call) and title_of(call)]

    def line_at(self, place: _Place) -> int:
        """Of several tests with that title, the first whose suites have theirs. 0 if there is none."""
        if isinstance(place, int):
            return place
        *suites, title = place.split(" > ")
        calls = calls_that_define(title, self.titled)
        in_place = [call for call in calls if set(suites) <= set(map(title_of, filter(_is_call, ancestors(call))))]
        return next((call.children[-1].start_point.row + 1 for call in in_place or calls), 0)

    def skips_by_platform(self, line: int) -> bool:
        if line not in self._skips:
            call = self.calls.get(line)
            self._skips[line] = call is not None and self._has_platform_skip(call)
        return self._skips[line]

    def _has_platform_skip(self, test: Node) -> bool:
        heads = [part for call in filter(_is_call, [test, *ancestors(test)]) for part in _head(call)]
        if any(map(_always_skips, heads)):
            return False
        conditions = [condition for call in [test, *_hooks_around(test)] for condition in _skip_conditions(call)]
        return any(asks_platform(node, self.variables) for node in [*heads, *conditions])


def _is_call(node: Node) -> bool:
    return node.type == "call_expression"


def _makes_a_property(call: Node) -> bool:
    """As `test.prop(...)` and `fc.property(...)` do. `fc.assert` runs one that may have been made elsewhere."""
    names, arguments = chain_of(call), arguments_of(call)
    if not arguments or arguments[0].type in STRINGS:  # it looks up a property of an object
        return False
    if names == ["fc", "assert"] or (len(names) > 1 and names[-1] == "prop"):
        return True
    is_an_assertion = not {"assert", "expect", "should"}.isdisjoint(names)  # Chai has one that is called `property`
    return names[-1] in ("property", "asyncProperty") and not is_an_assertion


def _hooks_around(test: Node) -> Iterator[Node]:
    """In Mocha, a hook can skip the tests of its suite."""
    for block in ancestors(test):
        calls = [
            statement.children[0] for statement in block.named_children if statement.type == "expression_statement"
        ]
        yield from (call for call in calls if _is_call(call) and chain_of(call)[0] in ("before", "beforeEach"))


def _head(call: Node) -> list[Node]:
    """What is called, as in `test.skipIf(x)`, and the options. Not the title, the body or a table of cases."""
    callee = call.children[0]
    options = [node for node in arguments_of(call)[1:] if node.type not in FUNCTION_VALUES]
    members = chain_of(callee)[1:]
    has_a_table = "each" in members or "for" in members
    has_a_condition = any(member.endswith("If") for member in members)
    if has_a_table and not has_a_condition:
        return options
    return [callee, *options]


def _always_skips(head: Node) -> bool:
    if not {"skip", "todo", "fails", "failing"}.isdisjoint(chain_of(head)[1:]):
        return True
    return any(map(_is_unconditional_option, grammar.nodes(head)))


def _is_unconditional_option(node: Node) -> bool:
    if node.type not in ("pair", "shorthand_property_identifier"):
        return False
    key = text_of(node.child_by_field_name("key") or node).strip("'\"")
    value = node.child_by_field_name("value")
    if key == "skip":
        return value is not None and _is_always_true(value)
    return key in ("todo", "expectFailure", "fails")


def _is_always_true(value: Node) -> bool:
    """`true` or a reason, whatever is joined to it by `||`, `??` or `+`."""
    waiting = [value]
    while waiting:
        node = waiting.pop()
        if node.type in ("true", *STRINGS):
            return True
        if node.type == "parenthesized_expression" or field_text(node, "operator") in ("||", "??", "+"):
            waiting += node.named_children
    return False


def _skip_conditions(test: Node) -> Iterator[Node]:
    """Of `if (condition) t.skip()` and Vitest's `skip(condition)`, in the test's body."""
    for node in grammar.nodes(test.children[-1]):
        if node.type == "if_statement" and any(map(_is_skip, calls_in(node))):
            yield node.children[1]
        elif _is_call(node) and _is_skip(node):
            yield from (argument for argument in arguments_of(node)[:1] if argument.type not in STRINGS)


def _is_skip(call: Node) -> bool:
    return chain_of(call)[-1] == "skip"
