"""Putting back what an edit changed in passing: a file's encoding, its line endings and its executable bit."""

import codecs
import re
from collections import Counter, defaultdict, deque
from dataclasses import dataclass
from pathlib import PurePosixPath

from tdr.encoding import has_byte_order_mark, is_wide
from tdr.errors import InputError

# These search the words of a task, to tell what it asks for.
_ENDINGS = re.compile(r"(?i)\b(line[- ]?(ending|break|terminator)s?|newlines|crlf|lf|eol|dos2unix|unix2dos)\b|换行")
_ENCODING = re.compile(r"(?i)\b(utf-?(8|16|32)|(re-?)?encod(e|ing)|iconv)\b|编码")
_BOM = re.compile(r"(?i)\b(bom|byte[- ]order mark)s?\b")
_CONVERT = re.compile(
    r"(?i)\b(convert|normali[sz]e|change|switch|turn|re-?(encode|save|write)|save|strip|remove|drop|replace|use|give"
    r"|iconv|dos2unix|unix2dos)|转|改"
)
_NOT_EXECUTABLE = re.compile(
    r"(?i)chmod\s+(-R\s+)?(\w*-\w*x|0?[46][046]{2})\b|\b0?644\b|non-?executable|(\bnot|n't|no longer) (be )?executable"
    r"|\b(remove|drop|clear|unset|strip|take)\w* .{0,60}(\bexec(ut\w+)? (bit|flag|perm|mode)|\+x)|取消.{0,20}执行"
)

_LINE = re.compile(rb"(?m)^(.*?)(\r?\n)")
_REPLACEMENT_CHARACTER = "\ufffd".encode()
_UNREADABLE = bytes(range(128, 256)) + b"?"  # what stands in a line where its own characters were not understood


@dataclass(frozen=True)
class KeptFormat:
    content: bytes
    put_back: list[str]  # such as "line endings"


def may_lose_executable_bit(request: str) -> bool:
    return bool(_NOT_EXECUTABLE.search(request))


def is_utf8(content: bytes) -> bool:
    try:
        content.decode()
    except UnicodeDecodeError:
        return False
    return True


def keep_format(path: str, old: bytes, new: bytes, request: str) -> KeptFormat:
    """The new content in the old one's form, except for what `request`, the task's words, asks to convert.

    Raises InputError if the bytes of lines that were not meant to change cannot be kept.
    """
    content, put_back = new, []
    if not new or _is_binary(old):
        return KeptFormat(new, [])
    only_form = _lines_without_form(old) == _lines_without_form(new)
    steps = (
        ("encoding", _ENCODING, _keep_encoding),
        ("BOM", _BOM, _keep_bom),
        ("line endings", _ENDINGS, _keep_endings),
    )
    has_new_replacement_characters = new.count(_REPLACEMENT_CHARACTER) > old.count(_REPLACEMENT_CHARACTER)
    for what, subject, keep in steps:
        loses_characters = subject is _ENCODING and has_new_replacement_characters
        if _asks(request, subject, path, only_form or is_wide(old)) and not loses_characters:
            continue
        kept = keep(old, content)
        if kept is None:
            raise InputError(
                f"{path} is not UTF-8, and this edit would spoil its characters. Change only lines in plain ASCII, or "
                "edit it with a command that keeps its encoding."
            )
        if kept != content:
            content = kept
            put_back.append(what)
    return KeptFormat(content, put_back)


def _is_binary(content: bytes) -> bool:
    return b"\0" in content[:8000] and not is_wide(content)


def _asks(request: str, subject: re.Pattern[str], path: str, only_form: bool) -> bool:
    """A task about code that handles line endings does not ask to convert that code, so a mention is not enough."""
    if only_form and subject.search(request):
        return True
    name = PurePosixPath(path).name
    sentences = re.split(r"[.;!?]\s|\n", request)
    return any(subject.search(text) and _CONVERT.search(text) and name in text for text in sentences)


def _lines_without_form(content: bytes) -> list[bytes]:
    return content.translate(None, _UNREADABLE).splitlines()


def _keep_encoding(old: bytes, new: bytes) -> bytes | None:
    """Give each line that went through UTF-8 its own bytes again. None if that cannot be done for sure."""
    if is_wide(old):
        return new if new[:2] == old[:2] else None
    if is_utf8(old) or not is_utf8(new):
        return new
    return _with_original_lines(old.splitlines(), new.splitlines(keepends=True))


def _with_original_lines(old: list[bytes], new: list[bytes]) -> bytes | None:
    """A spoiled line is matched to its original by its ASCII characters, and in order where several are alike."""
    unharmed = set(old)
    originals = _by_ascii_part(old)
    lines, used = [], set()
    for line in new:
        text = line.rstrip(b"\r\n")
        ascii_part = text.translate(None, _UNREADABLE)
        is_untouched = text.isascii() and text in unharmed
        if originals.get(ascii_part) and not is_untouched:
            lines.append(originals[ascii_part].popleft() + line[len(text) :])
            used.add(ascii_part)
        elif text.isascii() or text in unharmed:
            lines.append(line)
        else:
            return None
    one_of_several_is_gone = any(originals[ascii_part] for ascii_part in used)
    return None if one_of_several_is_gone else b"".join(lines)


def _by_ascii_part(lines: list[bytes]) -> dict[bytes, deque[bytes]]:
    """Those lines that have other characters too."""
    found: dict[bytes, deque[bytes]] = defaultdict(deque)
    for line in lines:
        if not line.isascii():
            found[line.translate(None, _UNREADABLE)].append(line)
    return found


def _keep_bom(old: bytes, new: bytes) -> bytes:
    if has_byte_order_mark(old) and not has_byte_order_mark(new):
        return codecs.BOM_UTF8 + new
    return new


def _keep_endings(old: bytes, new: bytes) -> bytes:
    """Where all lines end alike and did not before: an old line gets its own ending, and a new one the usual."""
    before, after = _endings(old), _endings(new)
    if is_wide(old) or is_wide(new) or len(after) != 1 or before.keys() <= after.keys():
        return new
    usual = before.most_common(1)[0][0]
    if len(before) == 1:
        return new.replace(next(iter(after)), usual)
    own: dict[bytes, deque[bytes]] = defaultdict(deque)
    for text, ending in _LINE.findall(old):
        own[text].append(ending)

    def restore(line: re.Match[bytes]) -> bytes:
        text = line[1]
        endings = own.get(text)
        return text + (endings.popleft() if endings else usual)

    return _LINE.sub(restore, new)


def _endings(content: bytes) -> Counter[bytes]:
    crlf = content.count(b"\r\n")
    return +Counter({b"\n": content.count(b"\n") - crlf, b"\r\n": crlf})
