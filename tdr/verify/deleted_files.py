"""Files that are deleted while a manifest, a script or the code still names their path."""

import posixpath
import re
from collections.abc import Iterator

from tdr.findings import Finding
from tdr.languages.paths import is_sample, role_of
from tdr.languages.shared import grammar
from tdr.verify.context import Context

_LISTS_OF_WHAT_TO_SKIP = re.compile(r"\.\w*ignore|\.gitattributes|CODEOWNERS|\.secrets\.baseline|.*lock.*")
_COPY_OF_THE_README = "PKG-INFO"


async def still_named(context: Context) -> list[Finding]:
    gone = [file for file in context.diff if file.new is None and file.old is not None and file.role == "source"]
    deleted = {file.path for file in gone if not context.unprotected(file.path)}
    readers = await context.mentions(set(map(posixpath.basename, deleted)))
    contents = await context.workspace.mirror.read_many(context.candidate, readers)
    ignored = b"\n".join(text for path, text in contents.items() if path.endswith(".gitignore")).decode(
        errors="replace"
    )
    made_now = {path for path in deleted if posixpath.basename(path) in ignored}
    return [
        Finding(
            f"{reader}:{line} names {path}, which is gone. Put it back, or mend that line.",
            suspicion=role_of(reader) != "manifest",  # elsewhere it may be a file that the code makes, or leaves out
        )
        for reader, content in contents.items()
        if _may_need_files(reader)
        for line, path in _paths_in(reader, content)
        if path in deleted - made_now
    ]


def _may_need_files(path: str) -> bool:
    name = posixpath.basename(path)
    is_list = _LISTS_OF_WHAT_TO_SKIP.fullmatch(name)
    return not (is_list or name == _COPY_OF_THE_README or is_sample(path) or role_of(path) == "test")


def _paths_in(reader: str, content: bytes) -> Iterator[tuple[int, str]]:
    """Each word that may be a path, read from the root and from the reader's folder."""
    for line, row in enumerate(grammar.uncommented(reader, content).split("\n"), 1):
        if row.lstrip().startswith("#") or (reader.endswith(".py") and not re.search("[\"']", row)):
            continue
        for word in re.findall(r"[\w./-]+", row):
            places = (word, posixpath.join(posixpath.dirname(reader), word))
            yield from ((line, path) for path in set(map(posixpath.normpath, places)))
