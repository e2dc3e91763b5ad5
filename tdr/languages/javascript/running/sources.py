"""What a test's source says and its runner does not: whether it is a property, and why it is skipped."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from tree_sitter import Node

from tdr.languages.parts.runner import read_report
from tdr.languages.shared import grammar
from tdr.languages.shared.grammar import text_of

_PROPERTY = re.compile(r"\.prop\(|roperty\(\s*(fc\.|\w+\()")
_PLATFORM = re.compile(r"\bprocess\.(platform|arch|versions?|features|get[ue]+id)\b|\b(os\.\w+|platform|arch)\(\)")
_PLATFORM_NAME = re.compile(r"is_?(win(dows|32)?|mac(os)?|darwin|linux|posix|unix)|platform|arch", re.IGNORECASE)
_FUNCTIONS = ("arrow_function", "function_expression")


class TestSources:
    """The files of one tree, each read once."""

    def __init__(self, root: Path) -> None:
        self._root = root
        self._files: dict[str, _File] = {}

    def text(self, path: str) -> str:
        return self._file(path).text

    def is_property(self, path: str, line: int) -> bool:
        file = self._file(path)
        return "fast-check" in file.text and line in file.properties

    def skips_by_platform(self, path: str, line: int) -> bool:
        return self._file(path).skips_by_platform(line)

    def _file(self, path: str) -> "_File":
        if path not in self._files:
            inside = Path(os.path.realpath(self._root / path)).is_relative_to(self._root)
            self._files[path] = _File(path, read_report(self._root / path) if inside else b"")
        return self._files[path]


class _File:
    def __init__(self, path: str, content: bytes) -> None:
        self.path, self.content = path, content
        self.text = content.decode(errors="replace")
        self._skips: dict[int, bool] = {}

    @cached_property
    def nodes(self) -> list[Node]:
        root = grammar.read(self.path, self.content)
        return list(grammar.nodes(root)) if root else []

    @cached_property
    def calls(self) -> dict[int, Node]:
        """For each line of a call's head, the outermost such call. A runner gives that line as the test's."""
        calls: dict[int, Node] = {}
        for node in self.nodes:
            if node.type == "call_expression":
                for row in range(node.start_point.row, node.children[-1].start_point.row + 1):
                    calls.setdefault(row + 1, node)
        return calls

    @cached_property
    def properties(self) -> set[int]:
        return {line for line, call in self.calls.items() if _PROPERTY.search(text_of(call))}

    @cached_property
    def values(self) -> dict[str, Node | None]:
        """What each variable is declared as."""
        declared = (node for node in self.nodes if node.type == "variable_declarator")
        return {text_of(node.child_by_field_name("name")): node.child_by_field_name("value") for node in declared}

    def skips_by_platform(self, line: int) -> bool:
        if line not in self._skips:
            call = self.calls.get(line)
            self._skips[line] = call is not None and self._has_platform_skip(call)
        return self._skips[line]

    def _has_platform_skip(self, call: Node) -> bool:
        calls = [node for node in _upwards(call) if node.type == "call_expression"]
        heads = [part for each in calls for part in _head(each)]
        if any(map(_always_skips, heads)):
            return False
        return any(self._asks_platform(node, depth=3) for node in [*heads, *_skip_conditions(call)])

    def _asks_platform(self, node: Node, depth: int) -> bool:
        if _PLATFORM.search(text_of(node)):
            return True
        kinds = ("identifier", "shorthand_property_identifier")
        for name in {text_of(each) for each in grammar.nodes(node) if each.type in kinds}:
            value = self.values.get(name)
            if value is None and _PLATFORM_NAME.fullmatch(name):  # imported
                return True
            if value is not None and depth and self._asks_platform(value, depth - 1):
                return True
        return False


def _upwards(node: Node | None) -> Iterator[Node]:
    while node:
        yield node
        node = node.parent


def _head(call: Node) -> list[Node]:
    """What is called, as in `test.skipIf(x)`, and the options. Not the title, the body or a table of cases."""
    callee, arguments = call.children[0], call.children[-1].named_children
    options = [node for node in arguments[1:] if node.type not in _FUNCTIONS]
    return (
        options
        if re.search(r"\.(each|for)\b", text_of(callee)) and "If(" not in text_of(callee)
        else [callee, *options]
    )


def _always_skips(head: Node) -> bool:
    always = r"""^\w+(\.\w+)*\.(skip|todo|fails)\b|\b(todo|expectFailure|fails)\b\s*[:,}]|\bskip\s*:\s*(true\b|["'`])"""
    return bool(re.search(always, text_of(head)))


def _skip_conditions(call: Node) -> Iterator[Node]:
    """Of `if (condition) t.skip()` and Vitest's `skip(condition)`, in the test's body."""
    for node in grammar.nodes(call.children[-1]):
        if node.type == "if_statement" and re.search(r"\bskip\(", text_of(node)):
            yield node.children[1]
        elif node.type == "call_expression" and text_of(node.children[0]).endswith("skip"):
            yield from (each for each in node.children[-1].named_children[:1] if "string" not in each.type)
