"""Reading and altering a job's work in the mirror."""

from collections.abc import Mapping, Sequence

from tdr.flow.progress import FileAtBlob
from tdr.flow.run import JobRun
from tdr.workspace.mirror import FileChange, TreeEntry


async def changes(run: JobRun) -> list[FileChange]:
    return await run.mirror.changes(run.work.base, run.work.head)


def version_of(change: FileChange) -> FileAtBlob:
    return FileAtBlob(change.path, change.new.id if change.new else "deleted")


async def changed_code(run: JobRun) -> list[str]:
    """The paths that have changed, less the frozen tests."""
    return [change.path for change in await changes(run) if change.path not in run.tests.frozen]


async def diff_for_review(run: JobRun) -> str:
    """The whole change, with the code before the frozen tests."""
    diff = ""
    for paths in (await changed_code(run), list(run.tests.frozen)):
        if paths:
            diff += await run.mirror.diff(run.work.base, run.work.head, paths=paths)
    return diff


async def freeze(run: JobRun, files: Mapping[str, bytes | str], message: str, *, in_place_of_all: bool = False) -> None:
    """Commit tests on the work so far, beside those that are frozen or in their place. They may then not change."""
    head, kept = run.work.head, list(run.tests.frozen)
    if in_place_of_all:
        head, kept = await _restored(run, kept, {}), []
    head = await run.mirror.amend(head, files, message)
    entries = await run.mirror.files(head)
    run.work.head = head
    run.tests.frozen = {path: entries[path].id for path in (*kept, *files) if path in entries}
    added = [path for path in files if path in entries]
    if added:
        await run.emit("tests_frozen", paths=added)


async def put_back(run: JobRun, paths: Sequence[str]) -> None:
    """Undo the work on these paths: a frozen test is as it was frozen, and any other file as on the base."""
    frozen = {path: TreeEntry("100644", blob) for path, blob in run.tests.frozen.items()}
    run.work.head = await _restored(run, paths, frozen)


async def discard(run: JobRun, paths: Sequence[str]) -> None:
    """Make these paths as on the base, even if they are frozen tests."""
    run.work.head = await _restored(run, paths, {})
    for path in paths:
        run.tests.frozen.pop(path, None)


async def _restored(run: JobRun, paths: Sequence[str], versions: Mapping[str, TreeEntry]) -> str:
    """A commit of the work with each of these paths as in `versions`, or else as on the base."""
    on_base = await run.mirror.files(run.work.base)
    originals = {path: versions.get(path) or on_base.get(path) for path in paths}
    return await run.mirror.amend(run.work.head, originals, "Put back")
