"""Declaring a test tool that TDR supplies, which is the one edit to a manifest that never needs approval."""

import configparser
import json
import tomllib
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator
from typing import ClassVar, NamedTuple

from tdr.documents import Json
from tdr.languages.diff import FileDiff
from tdr.languages.environments.lock_files import Pin

_UNREADABLE = (ValueError, SyntaxError, RecursionError, configparser.Error)


class Leaf(NamedTuple):
    """One value in a manifest."""

    place: str  # the keys that lead to it, joined by "/"
    value: str


class ToolDeclarations(ABC):
    """Compares the leaves of a manifest before and after. A language says how to read them, and which are tools."""

    locked_with_tools: ClassVar[frozenset[str]]  # the tools, and what a lock file gains with them

    @abstractmethod
    def leaves(self, file: FileDiff, text: str) -> list[Leaf]:
        """Of one version of the file. Raises ValueError if it is not a manifest that declares test tools."""

    @abstractmethod
    def tool_in(self, leaf: Leaf) -> str:
        """The test tool that the leaf declares for development, from the registry; "" if it declares none."""

    @abstractmethod
    def pins(self, path: str, text: str) -> frozenset[Pin] | None:
        """None if it is not a lock file."""

    def may_accompany(self, leaf: Leaf, file: FileDiff) -> bool:
        """Whether the leaf may be added along with a tool."""
        return False

    def declares_only_tools(self, file: FileDiff) -> bool:
        try:
            pins = self.pins(file.path, file.new_text)
            if pins is not None:
                return self._locks_only_tools(file, pins)
            old, new = self.leaves(file, file.old_text), self.leaves(file, file.new_text)
        except _UNREADABLE:
            return False
        added = Counter(new) - Counter(old)
        for leaf in added:
            if self.tool_in(leaf) or self.may_accompany(leaf, file):
                new.remove(leaf)
        return new == old and any(map(self.tool_in, added))

    def added_tools(self, file: FileDiff) -> set[str]:
        """Not those whose version changes."""
        try:
            old, new = set(self.leaves(file, file.old_text)), set(self.leaves(file, file.new_text))
        except _UNREADABLE:
            return set()
        added = set(map(self.tool_in, new - old))
        removed = set(map(self.tool_in, old - new))
        return added - removed - {""}

    def _locks_only_tools(self, file: FileDiff, new: frozenset[Pin]) -> bool:
        if not file.old:
            return False
        old = self.pins(file.path, file.old_text) or frozenset()
        return old < new and {pin.name for pin in new - old} <= self.locked_with_tools


def leaves_of(data: object) -> list[Leaf]:
    """In the order of their places, which is all that order means in a table. A list keeps its own."""
    return sorted(_flatten(data, ""), key=lambda leaf: leaf.place)


def _flatten(data: object, place: str) -> Iterator[Leaf]:
    if isinstance(data, dict):
        for key, value in data.items():
            yield from _flatten(value, f"{place}/{key}".removeprefix("/"))
    elif isinstance(data, list):
        yield from (Leaf(place, str(item)) for item in data)
    else:
        yield Leaf(place, str(data))


def settings_in(path: str, content: bytes | None) -> Json | None:
    """What a configuration file says. None if its format is not known, or it is broken."""
    try:
        data = _parse(path, content or b"")
    except _UNREADABLE:
        return None
    if not isinstance(data, dict):
        return None
    return data


def _parse(path: str, content: bytes) -> object:
    text = content.decode().removeprefix("\N{BYTE ORDER MARK}")  # strictly, or two different files could read alike
    if path.endswith((".ini", ".cfg")):
        parser = configparser.RawConfigParser()
        parser.read_string(text)
        return {name: dict(parser[name]) for name in parser}
    if path.endswith(".toml"):
        return tomllib.loads(text)
    if path.endswith(".json"):
        return json.loads(text)
    return None
