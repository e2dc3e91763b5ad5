"""Files that are deleted while a manifest, a script or the code still names their path."""

import asyncio
import posixpath
import re
from collections.abc import Collection, Iterator, Mapping

from tdr.encoding import decode
from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.identify import language_of
from tdr.languages.paths import is_file_list, is_sample, role_of

_PATH = re.compile(r"[\w./-]+")


async def still_named(change: Change) -> list[Finding]:
    gone = [file for file in change.files if file.new is None and file.old is not None and file.role == "source"]
    deleted = {file.path for file in gone if not change.unprotected(file.path)}
    readers = await change.mentions(set(map(posixpath.basename, deleted)))
    contents = await change.mirror.read_many(change.candidate, readers)
    return await asyncio.to_thread(list, mentions_of(deleted, contents))


def mentions_of(deleted: Collection[str], contents: Mapping[str, bytes]) -> Iterator[Finding]:
    """A deleted file that git now ignores is taken to be made by the build."""
    ignored = "\n".join(decode(text) for path, text in contents.items() if path.endswith(".gitignore"))
    missing = {path for path in deleted if posixpath.basename(path) not in ignored}
    for reader in filter(_may_need_files, contents):
        is_certain = role_of(reader) == "manifest"  # elsewhere it may be a file that the code makes, or leaves out
        for line, path in _paths_in(reader, contents[reader]):
            if path in missing:
                message = f"{reader}:{line} names {path}, which is gone. Put it back, or mend that line."
                yield Finding(message, "deleted_file_named", reader, line, path, suspicion=not is_certain)


def _may_need_files(path: str) -> bool:
    return not (is_sample(path) or is_file_list(path) or role_of(path) == "test")


def _paths_in(reader: str, content: bytes) -> Iterator[tuple[int, str]]:
    """Each word that may be a path, read from the root and from the reader's folder."""
    folder = posixpath.dirname(reader)
    for line, row in _rows_of_code(reader, content):
        for word in _PATH.findall(row):
            for path in {posixpath.normpath(word), posixpath.normpath(posixpath.join(folder, word))}:
                yield line, path


def _rows_of_code(path: str, content: bytes) -> Iterator[tuple[int, str]]:
    language = language_of(path, content)
    syntax = language.syntax if language else None
    text = syntax.without_comments(path, content) if syntax else decode(content)
    needs_quotes = syntax is not None and syntax.quotes_paths
    for line, row in enumerate(text.split("\n"), 1):
        has_quotes = '"' in row or "'" in row
        if not row.lstrip().startswith("#") and (has_quotes or not needs_quotes):
            yield line, row
