"""Which programs a piece of shell text starts."""

import posixpath
from collections.abc import Iterator
from itertools import pairwise

from tdr.encoding import encode
from tdr.languages.identify import is_interpreter
from tdr.languages.shared.grammar import field_text, nodes, text_of
from tdr.languages.shell import GRAMMAR

_QUOTED = ("string", "raw_string")
_SEPARATORS = frozenset(" ;&|")  # quoted text with none of these is one word
_MAX_NESTING = 3


def commands_in(text: str, depth: int = _MAX_NESTING) -> Iterator[list[str]]:
    """The words of each command. An assignment comes as an `export` of its own.

    A quoted argument is read as shell text too, as `sh -c` would read it.
    """
    for node in nodes(GRAMMAR.parse(encode(text))):
        if node.type == "command":
            parts = node.children_by_field_name("name") + node.children_by_field_name("argument")
            yield [text_of(part).strip("\"'") for part in parts]
        elif node.type == "variable_assignment":
            yield ["export", text_of(node)]
        elif node.type in _QUOTED and depth and not _SEPARATORS.isdisjoint(text_of(node)):
            yield from commands_in(text_of(node)[1:-1], depth - 1)


def only_program(text: str) -> str:
    """The program of a text that is one command with nothing to expand; empty for any other text."""
    root = GRAMMAR.parse(encode(text))
    if not root or root.has_error or root.child_count != 1 or "$" in text or "`" in text:
        return ""
    command = root.children[0]
    return field_text(command, "name") if command.type == "command" else ""


def programs_in(text: str) -> set[str]:
    """The paths that it gives to an interpreter, or starts by themselves."""
    paths = []
    for words in commands_in(text):
        paths += [word for word in words[:1] if "/" in word]
        for word, following in pairwise(words):
            if is_interpreter(posixpath.basename(word)):
                paths.append(following)
    return {posixpath.normpath(path) for path in paths if not path.startswith(("-", "/"))}
