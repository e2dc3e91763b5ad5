"""Reading, editing and writing one file of a tree for a model, which sees marks in place of secrets."""

import difflib
from pathlib import Path

from tdr.encoding import decode, encode, is_wide
from tdr.errors import InputError
from tdr.languages.identify import is_binary
from tdr.redaction import conceal, reveal
from tdr.text import clip
from tdr.workspace import file_format
from tdr.workspace.tree import Tree

PAGE_LINES = 300
PAGE_CHARACTERS = 16_000
MAX_FILE_BYTES = 20_000_000
_LINE_CHARACTERS = 2000
_COMPARED_LINES = 20_000  # in the search for the nearest line
_COMPARED_CHARACTERS = 200  # of each of those; the work grows with their square


def read_page(file: Path, start: int, end: int) -> str:
    """The lines from `start` to `end`, counted from 1, or a page of them if `end` is before `start`."""
    content = _content(file)
    if is_binary(content):
        return f"A binary file of {len(content)} bytes."
    concealed = conceal(decode(content))  # whole, as a page may start inside a secret
    lines = [line.decode() for line in encode(concealed).splitlines()]  # text has more kinds of line break than bytes
    start = max(start, 1)
    if end < start:
        end = start - 1 + PAGE_LINES
    page = _as_far_as_fits(lines[start - 1 : end])
    if len(page) < len(lines):
        page.append(f"[lines {start}-{start + len(page) - 1} of {len(lines)}; give start and end for others]")
    return "\n".join(page) or "Empty."


def edit_file(tree: Tree, path: str, old: str, new: str) -> None:
    """Replace text that occurs exactly once. Raises InputError, in words for the model, if that cannot be done."""
    file = tree.locate(path)
    content = _content(file)
    text = decode(content)
    old, new = reveal(old, text), reveal(new, text)
    if is_wide(content) or not ((old + new).isascii() or file_format.is_utf8(content)):
        raise InputError(f"{path} is not UTF-8. Edit only plain ASCII in it, or use a command that keeps its encoding.")
    wanted = _with_endings_of(content, old)
    count = content.count(wanted) if old else 0
    if count > 1:
        raise InputError(f"that text occurs {count} times. Include more of the lines around it.")
    if count == 0:
        raise InputError(f"that text is not in the file. Copy it exactly, indentation included.{_nearest(old, text)}")
    file.write_bytes(content.replace(wanted, _with_endings_of(content, new)))


def write_file(tree: Tree, path: str, text: str, request: str) -> None:
    """Write text in the encoding and line endings of the file that it replaces, unless `request` asks for others."""
    file = tree.locate(path)
    if not file.exists():
        tree.write(path, encode(reveal(text)))
        return
    old = _content(file)
    if is_binary(old) and not is_wide(old):
        raise InputError(f"{path} is not UTF-8 text, so text cannot be written over it. Use a command.")
    new = encode(reveal(text, decode(old)))
    tree.write(path, file_format.keep_format(path, old, new, request).content)


def _content(file: Path) -> bytes:
    if not file.is_file():
        raise InputError(f"{file.name} is no file here. List its folder with read, or use search.")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{file.name} is too large to open. Use search.")
    return file.read_bytes()


def _as_far_as_fits(lines: list[str]) -> list[str]:
    page, room = [], PAGE_CHARACTERS
    for line in lines:
        page.append(clip(line, _LINE_CHARACTERS))
        room -= len(page[-1]) + 1
        if room < 0:
            break
    return page


def _with_endings_of(existing: bytes, text: str) -> bytes:
    mostly_crlf = existing.count(b"\r\n") * 2 > existing.count(b"\n")
    if mostly_crlf:
        text = text.replace("\r\n", "\n").replace("\n", "\r\n")
    return encode(text)


def _nearest(wanted: str, text: str) -> str:
    """A hint at the line that is most like the first one wanted, if any is."""
    lines = [line[:_COMPARED_CHARACTERS] for line in conceal(text).splitlines()[:_COMPARED_LINES]]
    first = conceal(wanted).strip("\n").partition("\n")[0]
    near = difflib.get_close_matches(first[:_COMPARED_CHARACTERS], lines, n=1)
    return f" The nearest line is {lines.index(near[0]) + 1}: {near[0]!r}" if near else ""
