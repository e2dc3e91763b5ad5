"""Which programs a piece of shell text starts."""

import posixpath
from collections.abc import Iterator
from itertools import pairwise

from tdr.encoding import encode
from tdr.languages.identify import is_interpreter
from tdr.languages.shared.grammar import nodes, text_of
from tdr.languages.shell import GRAMMAR

_QUOTED = ("string", "raw_string")
_MAX_NESTING = 3


def commands_in(text: str, depth: int = _MAX_NESTING) -> Iterator[list[str]]:
    """The words of each command. A quoted argument is read as shell text too, as `sh -c` would read it."""
    for node in nodes(GRAMMAR.parse(encode(text))):
        if node.type == "command":
            parts = node.children_by_field_name("name") + node.children_by_field_name("argument")
            yield [text_of(part).strip("\"'") for part in parts]
        elif node.type in _QUOTED and depth and " " in text_of(node):
            yield from commands_in(text_of(node)[1:-1], depth - 1)


def programs_in(text: str) -> set[str]:
    """The paths that it gives to an interpreter, or starts by themselves."""
    paths = []
    for words in commands_in(text):
        paths += [word for word in words[:1] if "/" in word]
        for word, following in pairwise(words):
            if is_interpreter(posixpath.basename(word)):
                paths.append(following)
    return {posixpath.normpath(path) for path in paths if not path.startswith(("-", "/"))}
