"""The turn of a `files`-style model: it is shown the files that bear on the task, and replies with whole files."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Generic, TypeVar

from tdr.concurrency import finish_in_thread, uninterrupted
from tdr.documents import Json
from tdr.errors import InputError
from tdr.languages.results import file_of
from tdr.models.faults import UnreadableReply
from tdr.models.reply import Reply
from tdr.roles.assignment import Opening
from tdr.roles.blocks import ReplyFiles, read_files
from tdr.roles.edits import TurnEdits
from tdr.roles.file_choice import fitting, rank_files, read_small_text
from tdr.roles.file_tools import write_file
from tdr.roles.replies import refuse_if_blocked
from tdr.roles.transcript import log
from tdr.sandbox import disk
from tdr.text import one_line
from tdr.workspace.tree import Tree

T = TypeVar("T")

_SHOWN_CHARACTERS = 60_000
_SMALL_CHARACTERS = 1_500
_SMALL_REPLY_TOKENS = 500


class SingleReply(Generic[T]):
    def __init__(self, opening: Opening[T], tree: Tree, edits: TurnEdits, save: Callable[[], Awaitable[None]]) -> None:
        self._opening, self._tree, self._edits, self._save = opening, tree, edits, save
        self._assignment, self._model, self._turn = opening.assignment, opening.model, opening.turn
        self._shown: dict[str, str] = {}
        self._messages: list[Json] = []

    @property
    def _room(self) -> int:
        """For the files that are shown, in characters."""
        if self._model.small:
            return _SMALL_CHARACTERS
        return min(_SHOWN_CHARACTERS, self._model.context_tokens * 2)

    async def run(self, finish: Callable[[str], Awaitable[None]]) -> str:
        """Write the reply's files into the tree, and return the rest of the reply.

        `finish` is given that rest, and stores the turn. A stop that comes after a reply waits for it.
        """
        self._shown = await asyncio.to_thread(self._choose_files)
        while True:  # at most twice
            files = await self._ask()
            if await uninterrupted(self._take(files, finish)):
                return files.prose

    async def _take(self, files: ReplyFiles, finish: Callable[[str], Awaitable[None]]) -> bool:
        """False if the model must first be shown files that it would wipe out, and be asked once more."""
        if not (self._model.small or self._turn.unseen):
            self._turn.unseen = await asyncio.to_thread(self._wiped_out_unseen, files)
            if self._turn.unseen:
                await self._save()
                return False
        for mishap in await finish_in_thread(self._write, files):
            self._turn.mishaps.append(mishap)
            log(self._turn, "Not written", mishap)
        self._edits.watch(files.contents)
        await finish(files.prose)
        return True

    def _choose_files(self) -> dict[str, str]:
        brief = self._opening.brief
        about = f"{brief.task} {brief.spec} {self._assignment.variables}"
        focus = list(map(file_of, self._assignment.focus))
        ranked = rank_files(self._tree, self._opening.paths, about, focus, self._conventions())
        if self._model.small:
            ranked = {path: ranked[path] for path in focus if path in ranked}
        return fitting(ranked, self._room)

    def _conventions(self) -> list[str]:
        """The files that show how the project is named, built and tested."""
        stacks = self._opening.brief.stacks[:1] if self._assignment.may_write else ()
        return [path for stack in stacks for path in (stack.manifest, stack.example) if path]

    async def _ask(self) -> ReplyFiles:
        if self._turn.unseen:
            self._shown = await asyncio.to_thread(self._with_unseen)
        self._messages = await finish_in_thread(self._opening.messages, self._shown)
        return await self._model.chat(
            self._messages,
            step=self._assignment.step,
            read=self._read,
            shrink=self._shrink,
            schema=self._assignment.schema,
            temperature=self._assignment.temperature,
            max_tokens=_SMALL_REPLY_TOKENS if self._model.small else None,
        )

    def _with_unseen(self) -> dict[str, str]:
        unseen = {path: read_small_text(self._tree, path) or "" for path in self._turn.unseen}
        return unseen | fitting(self._shown, self._room - _size(unseen))

    def _shrink(self) -> bool:
        """Show half as much. False if the messages are no shorter for it."""
        before = len(str(self._messages))
        self._shown = fitting(self._shown, _size(self._shown) // 2)
        self._messages[:] = self._opening.messages(self._shown, with_outline=bool(self._shown))
        return len(str(self._messages)) < before

    def _read(self, reply: Reply) -> ReplyFiles:
        """Raises Blocked, or UnreadableReply so that the model is asked again."""
        log(self._turn, "Reply", reply.text)
        refuse_if_blocked(reply.text)
        files = ReplyFiles({}, reply.text)
        if self._assignment.may_write:
            files = read_files(reply.text, set(self._opening.paths), self._assignment.target)
        if self._assignment.writes == "must" and not files.contents:
            raise UnreadableReply(f"the reply holds no file: {one_line(reply.text, 300)}")
        self._assignment.read(files.prose)
        return files

    def _wiped_out_unseen(self, files: ReplyFiles) -> list[str]:
        """The files that the model has not seen, and most of whose lines it would remove."""
        unseen = set(self._opening.paths) - self._shown.keys()
        wiped_out = []
        for path, new in files.contents.items():
            if path in unseen and new is not None and _wipes_out(read_small_text(self._tree, path) or "", new):
                wiped_out.append(path)
        return wiped_out

    def _write(self, files: ReplyFiles) -> list[str]:
        """Says of each file that could not be written why not."""
        mishaps = []
        for path, content in files.contents.items():
            try:
                self._write_one(path, content)
            except InputError as error:
                mishaps.append(f"{path} was not written: {error}")
            except OSError as error:
                if error.errno in disk.FULL:
                    raise
                mishaps.append(f"{path} was not written: {error.strerror}")
        return mishaps

    def _write_one(self, path: str, content: str | None) -> None:
        if content is None:
            self._tree.locate(path)  # refuses a path that leads out of the tree
            (self._tree.path / path).unlink()
        else:
            write_file(self._tree, path, content, self._opening.brief.request)


def _size(files: dict[str, str]) -> int:
    return sum(map(len, files.values()))


def _wipes_out(old: str, new: str) -> bool:
    lines = set(old.splitlines())
    kept = lines & set(new.splitlines())
    return len(kept) * 2 < len(lines)
