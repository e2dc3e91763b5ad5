"""Where a source has syntax that came after Python 3.11, whose parser and tokenizer cannot be asked.

That is type parameters, `type` statements, f-strings that nest freely, t-strings, and `except A, B`.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, auto

_OPENING = rb"""(?P<prefix>(?i:\b(?:[bft]r|r[bft]|[bftru]))?)(?P<quote>'''|\"\"\"|'|")"""
_COMMENT = rb"#[^\n]*"
_IN_CODE = re.compile(
    b"|".join(
        [
            _COMMENT,
            _OPENING,
            rb"\b(?:def|class) +(?P<generic>\w+) *\[",
            rb"(?m:^)[ \t]*(?P<alias>type +(?!(?:in|is|if|and|or|else|for)\b)\w+) *(?P<alias_end>[\[=])",
            rb"\bexcept\b *\*? *(?P<handler>)",
        ]
    )
)
_IN_EXPRESSION = re.compile(b"|".join([_COMMENT, _OPENING, rb"[][(){}:]"]))
_IN_STRING = re.compile(rb"""\\[^{]|\{\{?|['"]""")
_OPENERS, _CLOSERS = (b"(", b"[", b"{"), (b")", b"]", b"}")


class Construct(Enum):
    STRING = auto()  # any f-string or t-string
    GENERIC = auto()  # the name of a function or a class, with its type parameters
    ALIAS = auto()  # what stands before the `=` of a `type` statement
    HANDLER = auto()  # what any `except` catches


@dataclass(frozen=True)
class SyntaxUse:
    construct: Construct
    start: int
    end: int
    fields: tuple[bytes, ...] = ()  # of a string: what its braces hold, less any format


def syntax_uses(source: bytes) -> Iterator[SyntaxUse]:
    """In order, and none within another. Raises ValueError if a string or a bracket is never closed."""
    match = _IN_CODE.search(source)
    while match:
        found = _use(match, source)
        if found and (found.fields or found.construct is not Construct.STRING or b"t" in match["prefix"].lower()):
            yield found
        match = _IN_CODE.search(source, found.end if found else match.end())


def _use(match: re.Match[bytes], source: bytes) -> SyntaxUse | None:
    """None for a comment."""
    if match["quote"]:
        return _string(match, source)
    if match["generic"]:
        return SyntaxUse(Construct.GENERIC, match.start("generic"), _end_of_code(source, match.end(), b"]") + 1)
    if match["alias_end"] == b"[":
        return SyntaxUse(Construct.ALIAS, match.start("alias"), _end_of_code(source, match.end(), b"]") + 1)
    if match["alias"]:
        return SyntaxUse(Construct.ALIAS, *match.span("alias"))
    if match["handler"] is not None:
        return SyntaxUse(Construct.HANDLER, match.end(), _end_of_code(source, match.end(), b":"))
    return None


def _string(opening: re.Match[bytes], source: bytes) -> SyntaxUse:
    quote, prefix = opening["quote"], opening["prefix"].lower()
    has_fields = b"f" in prefix or b"t" in prefix
    fields = []
    sign = _next(_IN_STRING, source, opening.end())
    while not source.startswith(quote, sign.start()):
        at = sign.end()
        if has_fields and sign[0] == b"{":
            at = _end_of_code(source, at, b":}")
            fields.append(source[sign.end() : at])
        sign = _next(_IN_STRING, source, at)
    return SyntaxUse(Construct.STRING, opening.start(), sign.start() + len(quote), tuple(fields))


def _end_of_code(source: bytes, at: int, stops: bytes) -> int:
    """The place of the first of the stops that is in no string, comment or further bracket."""
    depth = 0
    sign = _next(_IN_EXPRESSION, source, at)
    while depth or sign[0] not in stops:
        if sign[0] in _OPENERS:
            depth += 1
        elif sign[0] in _CLOSERS:
            depth -= 1
        end = _string(sign, source).end if sign["quote"] else sign.end()
        sign = _next(_IN_EXPRESSION, source, end)
    return sign.start()


def _next(pattern: re.Pattern[bytes], source: bytes, at: int) -> re.Match[bytes]:
    match = pattern.search(source, at)
    if not match:
        raise ValueError("a string or a bracket is never closed")
    return match
