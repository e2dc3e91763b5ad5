"""What a blocked task asks a person to approve, in the form in which they must see it."""

import asyncio

import msgspec

from tdr import invisible
from tdr.queue import decisions, versions
from tdr.queue.records import TaskRecord
from tdr.redaction import redact
from tdr.sandbox.scratch import async_scratch_folder
from tdr.service.open_home import OpenHome
from tdr.workspace.git import Git

_VERSION_NAMES = {
    versions.ANSWERED: "the version that was last answered",
    versions.REPLACED: "the version that was asked before",
}


class OpenRequest(msgspec.Struct, frozen=True, kw_only=True):
    kind: str
    text: str
    hash: str  # of `text`; an answer that gives it holds for that text alone
    changes: str  # diffs from the earlier versions that the person may have read
    marked_text: str | None  # `text` with its invisible characters written out; None if it has none

    @property
    def is_spec(self) -> bool:
        return self.kind == "spec"


async def open_request(opened: OpenHome, stem: str) -> OpenRequest | None:
    request = await asyncio.to_thread(decisions.request_of, opened.store, stem)
    if not request:
        return None
    kind, text = request.kind, request.text
    earlier = await asyncio.to_thread(_earlier_versions, opened, stem, kind)
    changes = ""
    compared = {text}
    for name, old in earlier.items():
        if old not in compared:
            changes += f"--- {name}\n+++ this version\n{await _hunks(old, text)}"
            compared.add(old)
    marked = invisible.revealed(text)
    marked_text = marked if marked != text else None
    return OpenRequest(kind=kind, text=text, hash=request.hash, changes=changes, marked_text=marked_text)


def _earlier_versions(opened: OpenHome, stem: str, kind: str) -> dict[str, str]:
    """Their texts, by what to call them."""
    stored = versions.earlier(opened.home, stem, kind)
    earlier = {_VERSION_NAMES[fate]: text for fate, text in stored.items()}
    as_asked = TaskRecord.load_or_new(opened.home, stem).request
    if as_asked:
        earlier["SPEC.md before it was edited"] = as_asked.text
    return earlier


async def _hunks(old: str, new: str) -> str:
    async with async_scratch_folder() as folder:
        for name, text in (("old", old), ("new", new)):
            await asyncio.to_thread((folder / name).write_text, invisible.revealed(redact(text)), encoding="utf-8")
        options = ("--no-index", "--text", "--no-color", "--no-ext-diff")
        _, output = await Git(folder, own=True).raw("diff", *options, "old", "new", ok=(0, 1))
    return output.decode().partition("+++ b/new\n")[2]
