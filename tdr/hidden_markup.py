"""Taking out of Markdown what its rendered page does not show. All else stays as it was typed.

A pattern finds what could hide text. The parser then says which of those places are code, where a reader sees them.
"""

import html
import re
import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from tdr import invisible

if TYPE_CHECKING:
    from markdown_it.token import Token

COMMENT = "an HTML comment"
DEFINITION = "a link definition"
ATTRIBUTE = "an HTML attribute"
LABEL = "the hidden label of an image, link or code block"
CELL = "a table's spare cell"
NESTED = "text that is nested too deep to read"
CHARACTERS = "invisible characters"

_ANY_MARKUP = re.compile(r"[<\[|]|&#|```|~~~")
_TITLE = r"""(?:"(?:\\.|[^"\\])*+"|'(?:\\.|[^'\\])*+'|\((?:\\.|[^()\\])*+\))"""
_TARGET = r"(?:<[^<>\n]*+>|(?:\\.|[^\s()\\]|\([^\s()]*+\))++)"
_OPENING = re.compile(
    r"(?P<comment><!--)|(?P<declaration><!\[CDATA\[|<![A-Za-z]?|<\?)"
    r"|(?P<tag></?[A-Za-z][A-Za-z0-9-]*+(?=[\s/]))|(?P<image>!\[)|(?P<entity>&#[xX]?[0-9a-fA-F]{1,8};)"
    rf"|(?P<link>(?=\]\(\s*+{_TARGET}(?P<title>\s[\s>]*+{_TITLE})\s*+\)))"
)
_REST_OF_TAG = re.compile(r"""(?:=\s*+"[^"]*+"|=\s*+'[^']*+'|[^>])*+(?:>|\Z)""")
_SHOWN_ATTRIBUTE = re.compile(r"""\s+(?:(?:href|src|width|height|align)=["']?[^\s"'<>]+["']?|open\b|alt="[Ii]mage")""")
_BRACKET = re.compile(r"\\.|``.{0,200}?``|`[^`]*+`|[\[\]]")
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_FOOTNOTE = re.compile(r"^[ >]*\[\^([^\]\s]+)\]:", re.MULTILINE)
_FOOTNOTE_USE = re.compile(r"\[\^([^\[\]\s]+)\](?!:)")
_DEEPEST = 20  # the parser reads nothing below this level
_CODE = ("fence", "code_block", "code_inline")
_HTML = ("html_block", "html_inline")


@dataclass(frozen=True)
class _Cut:
    start: int
    end: int
    kind: str
    replacement: str = ""


def visible(text: str) -> tuple[str, list[str]]:
    """The text that a reader sees, and the kinds of thing that were left out of it."""
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    kinds: list[str] = []
    if _ANY_MARKUP.search(text):
        text, kinds = _apply(text, sorted(_cuts(text), key=lambda cut: cut.start))
    shown = invisible.removed(text)
    if shown != text:
        kinds.append(CHARACTERS)
    return shown, list(dict.fromkeys(kinds))


def _apply(text: str, cuts: Sequence[_Cut]) -> tuple[str, list[str]]:
    pieces, kinds, done = [], [], 0
    for cut in cuts:
        if cut.start >= done:
            pieces += [text[done : cut.start], cut.replacement]
            kinds.append(cut.kind)
        done = max(done, cut.end)
    return "".join([*pieces, text[done:]]), kinds


def _parse(text: str, found: dict[str, Any]) -> list["Token"]:
    """Blocks and what they hold, in one list. `found` gets the link definitions."""
    from markdown_it import MarkdownIt

    parser = MarkdownIt("commonmark", {"store_labels": True, "maxNesting": _DEEPEST}).enable("table")
    parser.validateLink = lambda url: True  # type: ignore[method-assign]
    return [token for block in parser.parse(text, found) for token in (block, *(block.children or ()))]


def _cuts(text: str) -> Iterator[_Cut]:
    definitions: dict[str, Any] = {}
    tokens = _parse(text, definitions)
    starts = [0, *(found.end() for found in re.finditer("\n", text)), len(text)]
    yield from _definition_cuts(text, starts, tokens, definitions)
    yield from _block_cuts(text, starts, tokens)
    yield from _inline_cuts(text)


def _definition_cuts(text: str, starts: list[int], tokens: list["Token"], found: dict[str, Any]) -> Iterator[_Cut]:
    """Of a definition that a link uses, the address stays."""
    used = {token.meta.get("label") for token in tokens}
    for label, definition in found.get("references", {}).items():
        start, end = (starts[line] for line in definition["map"])
        if label not in used:
            yield _Cut(start, end, DEFINITION)
        elif definition["title"] and not label.startswith("^"):
            name = text[start:end].partition("]:")[0]
            yield _Cut(start, end, LABEL, f"{name}]: {definition['href']}\n")
    for duplicate in found.get("duplicate_refs", ()):
        yield _Cut(starts[duplicate["map"][0]], starts[duplicate["map"][1]], DEFINITION)


def _block_cuts(text: str, starts: list[int], tokens: list["Token"]) -> Iterator[_Cut]:
    footnotes, columns = set(_FOOTNOTE_USE.findall(text)), 0
    for token in tokens:
        if token.type == "table_open":
            columns = 0
        elif token.type == "th_open":
            columns += 1
        if token.map:
            yield from _cuts_in_block(text, starts, token, columns, footnotes)


def _cuts_in_block(text: str, starts: list[int], token: "Token", columns: int, footnotes: set[str]) -> Iterator[_Cut]:
    """`columns` is the width of the table that it may lie in, and `footnotes` are those that the text uses."""
    first, last = token.map or (0, 0)
    start, end = starts[first], starts[last]
    line = text[start : starts[first + 1]].rstrip()
    if token.level >= _DEEPEST - 1 and token.type in ("blockquote_open", "list_item_open"):
        yield _Cut(start, end, NESTED)
    elif token.type == "fence" and len(token.info.split()) > 1:
        after_language = token.info.split(maxsplit=1)[1].rstrip()
        yield _Cut(start + len(line) - len(after_language), start + len(line), LABEL)
    elif token.type == "tr_open":
        yield from _spare_cells(line, start, columns)
    elif token.type == "paragraph_open":
        notes = _FOOTNOTE.finditer(text, start, end)
        yield from (_Cut(note.start(), end, DEFINITION) for note in notes if note[1] not in footnotes)


def _spare_cells(row: str, start: int, columns: int) -> Iterator[_Cut]:
    borders = [border.end() for border in _CELL_BORDER.finditer(row)]
    if row.lstrip("> \t").startswith("|"):
        borders = borders[1:]
    if len(borders) >= columns and row[borders[columns - 1] :].strip("| \t"):
        yield _Cut(start + borders[columns - 1], start + len(row), CELL)


def _inline_cuts(text: str) -> Iterator[_Cut]:
    openings = list(_OPENING.finditer(text))
    places, done = _places(text, openings), 0
    for number, opening in enumerate(openings):
        place = places.get(number, "")
        escaped = place == "text" and text[opening.start() - 1 : opening.start()] == "\\"
        if opening.start() < done or place in _CODE or escaped:
            continue
        cut = _cut_at(text, opening, place)
        if cut:
            done = cut.end
        if cut and text[cut.start : cut.end] != cut.replacement:
            yield cut


def _places(text: str, openings: Sequence[re.Match[str]]) -> dict[int, str]:
    """The type of the token that holds each opening, by its number. A mark is put after each, and looked for."""
    if not openings:
        return {}
    mark, pieces, done = f"m{secrets.token_hex(4)}x", [], 0
    for number, opening in enumerate(openings):
        space = " " if opening["tag"] else ""
        pieces += [text[done : opening.end()], f"{space}{mark}{number}x"]
        done = opening.end()
    places = {}
    for token in _parse("".join([*pieces, text[done:]]), {}):
        for number in re.findall(rf"{mark}(\d+)x", token.content):
            places[int(number)] = token.type  # a block comes before what it holds
    return places


def _cut_at(text: str, opening: re.Match[str], place: str) -> _Cut | None:
    start, end = opening.span()
    if opening["comment"]:
        return _Cut(start, _end_of(text, "-->", start + 2), COMMENT)
    if opening["declaration"] and place in _HTML:
        closing = {"<?": "?>", "<![CDATA[": "]]>"}.get(opening[0], ">")
        return _Cut(start, _end_of(text, closing, end), COMMENT)
    if opening["tag"] and place in _HTML:
        return _attributes(text, end)
    if opening["image"] and place == "image":
        return _image_label(text, end)
    if opening["title"]:
        return _Cut(*opening.span("title"), LABEL)
    if opening["entity"] and not invisible.removed(html.unescape(opening[0])):
        return _Cut(start, end, CHARACTERS)
    return None


def _end_of(text: str, closing: str, start: int) -> int:
    """What is never closed hides all that follows."""
    at = text.find(closing, start)
    return len(text) if at < 0 else at + len(closing)


def _attributes(text: str, start: int) -> _Cut | None:
    rest = _REST_OF_TAG.match(text, start)
    if not rest:
        return None
    kept = "".join(_SHOWN_ATTRIBUTE.findall(rest[0]))
    nothing_else = not _SHOWN_ATTRIBUTE.sub("", rest[0]).strip("/> \t\n")
    return _Cut(start, rest.end(), ATTRIBUTE, rest[0] if nothing_else else f"{kept}>")


def _image_label(text: str, start: int) -> _Cut:
    depth = 1
    for bracket in _BRACKET.finditer(text, start):
        depth += {"[": 1, "]": -1}.get(bracket[0], 0)
        if not depth:
            label = text[start : bracket.start()]
            return _Cut(start, bracket.start(), LABEL, label if label.lower() == "image" else "")
    return _Cut(start, len(text), LABEL)
