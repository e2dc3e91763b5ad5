"""Code that a command gives to an interpreter, cut into tokens.

It may be in any of seven languages, and parts of it may be unknown, so no one parser would read it. Names, string
literals and calls look much the same in all of them, and the scan needs no more.
"""

import fnmatch
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import dropwhile, takewhile

from tdr.sandbox.scan import syntax
from tdr.sandbox.scan.marks import UNKNOWN

# No possessive group here: Debian 12's Python 3.11.2 matches those wrongly.
_TOKEN = re.compile(
    r"""(?P<quote> '{3} | "{3} | ['"`] ) (?P<literal> (?: \\. | (?!(?P=quote))[^\\] )* ) (?: (?P=quote) | \\?\Z )
    | (?P<comment> (?<!\S) (?:\#|//) [^\n]* )
    | (?P<name> \w+ | <> )
    | :: | == | => | \n | \S""",
    re.DOTALL | re.VERBOSE,
)
_INTERPOLATION = re.compile(r"\$?\{\w+\}|%s")
_MOST_ARGUMENT_TOKENS = 400


@dataclass(frozen=True)
class SnippetToken:
    text: str = ""  # empty for a string literal
    literal: str | None = None  # its value
    reference: str = ""  # for a name: "owner.name", as in "os.system", ").run" or, with no owner, ".eval"


Tokens = list[SnippetToken]


class Snippet:
    """The methods take space-separated globs. One with a dot must match the owner too: see `SnippetToken.reference`."""

    def __init__(self, source: str, *, backticks_run: bool) -> None:
        self.tokens = _with_concatenations(_tokenize(source, backticks_run))

    def mentions(self, globs: str) -> bool:
        return any(matches_reference(reference, globs) for reference in self._references)

    def calls(self, globs: str, but_not: str = "") -> Iterator[Tokens]:
        """The arguments of each call of those functions, up to the first closing bracket or the end of the line."""
        wanted = {
            name for name in self._references if matches_reference(name, globs) and not matches_reference(name, but_not)
        }
        end_of_last = 0
        for at, token in enumerate(self.tokens):
            if at < end_of_last or token.reference not in wanted:
                continue
            arguments = _arguments(self.tokens[at + 1 : at + 1 + _MOST_ARGUMENT_TOKENS])
            if arguments is not None:
                end_of_last = at + 1 + len(arguments)
                yield arguments

    def has_call(self, globs: str) -> bool:
        return any(True for _ in self.calls(globs))

    @cached_property
    def _references(self) -> set[str]:
        return {token.reference for token in self.tokens if token.reference}


def string_literals(tokens: Tokens) -> list[str]:
    return [token.literal for token in tokens if token.literal is not None]


def up_to(tokens: Tokens, *ends: str) -> Tokens:
    return list(takewhile(lambda token: token.text not in ends, tokens))


def matches_reference(reference: str, globs: str) -> bool:
    return bool(globs and _compiled(globs).match(reference))


@cache
def _compiled(globs: str) -> re.Pattern[str]:
    whole = [glob if "." in glob else f"*.{glob}" for glob in globs.split()]
    return re.compile("|".join(map(fnmatch.translate, whole)))


def _arguments(after_name: Tokens) -> Tokens | None:
    """None if the name is not called. A string after it is a call without brackets."""
    after_name = list(dropwhile(_is_line_break, after_name))
    if not after_name:
        return None
    if after_name[0].text == "(":
        return up_to(list(dropwhile(_is_line_break, after_name[1:])), ")", ";", "\n")
    if after_name[0].literal is not None:
        return up_to(after_name, ")", ";", "\n")
    return None


def _is_line_break(token: SnippetToken) -> bool:
    return token.text == "\n"


def _tokenize(source: str, backticks_run: bool) -> Tokens:
    tokens: Tokens = []
    for found in _TOKEN.finditer(source):
        if found["quote"]:
            string = SnippetToken(literal=_INTERPOLATION.sub(UNKNOWN, syntax.unescape(found["literal"])))
            if found["quote"] == "`" and backticks_run:
                tokens += [SnippetToken("system", reference=".system"), SnippetToken("("), string, SnippetToken(")")]
            else:
                tokens.append(string)
        elif found["name"]:
            tokens.append(SnippetToken(found[0], reference=f"{_owner(tokens)}.{found[0]}"))
        elif not found["comment"]:
            tokens.append(SnippetToken(found[0]))
    return tokens


def _owner(before: Tokens) -> str:
    if len(before) >= 2 and before[-1].text in (".", "::"):
        return before[-2].text or "string"
    return ""


def _with_concatenations(tokens: Tokens) -> Tokens:
    """A literal to which a variable is added has an unknown end."""
    for at in range(len(tokens) - 2):
        string, operator, added = tokens[at : at + 3]
        if string.literal is not None and operator.text == "+" and added.text.isidentifier():
            tokens[at] = SnippetToken(literal=string.literal + UNKNOWN)
    return tokens
