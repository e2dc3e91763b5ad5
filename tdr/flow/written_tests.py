"""Taking the tests that a model has written out of its tree. All else that it touched there is dropped."""

import asyncio
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from tdr.concurrency import finish_in_thread
from tdr.encoding import read_text
from tdr.flow import file_remarks
from tdr.flow.paths_of_tests import is_marked_held_out, new_test_path, runnable, unused
from tdr.flow.run import JobRun
from tdr.flow.work_stacks import stacks_of
from tdr.languages.defined_tests import defined_tests
from tdr.languages.guidance import guidance_for_file
from tdr.languages.paths import role_of
from tdr.task import Flow
from tdr.workspace.mirror import FileChange
from tdr.workspace.secret_edits import without_new_secrets
from tdr.workspace.tree import Tree

_SAYS_HELD_OUT = re.compile(r"(?i)h[oe]ld[-_ ]?out")


@dataclass(frozen=True)
class DraftTests:
    """Test files, by path."""

    visible: dict[str, bytes]
    held_out: dict[str, str]  # these never reach the mirror, so the Executor cannot see them

    @property
    def files(self) -> dict[str, bytes | str]:
        return {**self.visible, **self.held_out}


async def new_path(run: JobRun, subject: str) -> str:
    stack, *_ = await stacks_of(run)
    return new_test_path(subject, stack.guidance, await run.mirror.files(run.work.head))


async def take_draft(run: JobRun, tree: Tree, since: str) -> DraftTests:
    """The test files that were written since a commit."""
    held_out = await _take_held_out(run, tree)
    remarks = await file_remarks.commit_edits(run, tree, "Tests")
    about_tests = [remark for remark in remarks if "test" in map(role_of, remark.paths)]
    file_remarks.record_remarks(run, about_tests)
    file_remarks.stop_on_fault(about_tests)
    paths = [change.path for change in await run.mirror.changes(since, tree.commit) if _writes_a_test(change)]
    return DraftTests(await run.mirror.read_many(tree.commit, paths), held_out)


async def take_new_files(run: JobRun, tree: Tree) -> dict[str, bytes]:
    """The tests that were added to the work. One that would replace a file is kept beside it, where it can be."""
    written = (await take_draft(run, tree, since=run.work.head)).visible
    existing = await run.mirror.files(run.work.head)
    added = {path: content for path, content in written.items() if path not in existing}
    for path, old in (await run.mirror.read_many(run.work.head, runnable(written))).items():
        if await asyncio.to_thread(must_grow_in_place, path, old, written[path]):
            added[path] = written[path]
        else:
            added[unused(path, {*existing, *added})] = written[path]
    return added


def must_grow_in_place(path: str, old: bytes, new: bytes) -> bool:
    """Whether a copy would not compile, and the file keeps each of its lines, and each of its tests as it is."""
    guidance = guidance_for_file(path)
    if not guidance or not guidance.copies_collide:
        return False
    keeps_lines = not Counter(old.splitlines()) - Counter(new.splitlines())
    return keeps_lines and set(defined_tests(path, old)) <= set(defined_tests(path, new))


def _writes_a_test(change: FileChange) -> bool:
    is_regular_file = change.new is not None and change.new.mode.startswith("100")
    return is_regular_file and role_of(change.path) == "test"


async def _take_held_out(run: JobRun, tree: Tree) -> dict[str, str]:
    on_base = await run.mirror.files(run.work.base)
    paths = [path for path in await tree.paths() if path not in on_base and _is_held_out(run, path)]
    texts = await finish_in_thread(_read_and_remove, tree, paths)
    return {path: await without_new_secrets(text, run.mirror.git, run.work.base) for path, text in texts.items()}


def _is_held_out(run: JobRun, path: str) -> bool:
    """A looser spelling than the prompt asks for counts too, unless it is what the task is about."""
    if path in run.holdout:
        return True
    if run.flow != Flow.ADVANCED or role_of(path) != "test":
        return False
    return is_marked_held_out(path) or bool(_SAYS_HELD_OUT.search(path) and not _SAYS_HELD_OUT.search(run.task.title))


def _read_and_remove(tree: Tree, paths: Iterable[str]) -> dict[str, str]:
    texts = {}
    for path in paths:
        file = tree.locate(path)
        if file.is_file():
            texts[path] = read_text(file)
            (tree.path / path).unlink()
    return texts
