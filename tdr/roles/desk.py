"""Where a role works: one assignment, on one tree, with whichever style of model the role has."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Generic, Literal, TypeVar

from tdr.documents import Json
from tdr.errors import InputError, OverBudget
from tdr.languages.results import file_of
from tdr.models.caller import Caller, Model, Reply, UnreadableReply
from tdr.models.faults import ModelFailed
from tdr.redaction import conceal_known, redact
from tdr.roles.agent import Conversation
from tdr.roles.blocks import Files, read_files
from tdr.roles.context import fitting, rank_files, read_text
from tdr.roles.prompts import Prompts, fenced
from tdr.roles.replies import refuse_if_blocked
from tdr.roles.shell import Shell
from tdr.roles.tools import Toolbox, outline, write_file
from tdr.roles.turn import Edits, Turn
from tdr.sandbox import disk
from tdr.sandbox.kills import again
from tdr.text import one_line

T = TypeVar("T")
Writes = Literal["never", "may", "must"]

_SHOWN_CHARACTERS = 60_000
_SMALL_CHARACTERS = 1_500
_SMALL_REPLY_TOKENS = 500


@dataclass(frozen=True, kw_only=True)
class Assignment(Generic[T]):
    template: str
    step: str  # for the X-TDR-Step header
    read: Callable[[str], T]  # makes the result of the model's last words, or raises Unreadable
    variables: Json = field(default_factory=dict)
    writes: Writes = "never"
    schema: Json | None = None  # holds a small model to the reply's form
    focus: Sequence[str] = ()  # files or test ids to show first to a model without tools
    temperature: float | None = None  # for a small model, which otherwise repeats itself
    target: str | None = None  # the one file that a bare block means


def brief_of(task: str, kind: str, **known: object) -> Json:
    """What every template may use."""
    lists: Json = {"scenarios": (), "notes": (), "dependencies": (), "skills": {}, "references": {}}
    return lists | {"task": task, "kind": kind, "spec": "", "test_command": ""} | known


async def _keep_nothing() -> None:
    """For a turn that belongs to no task."""


@dataclass
class Desk:
    caller: Caller
    prompts: Prompts
    shell: Shell
    brief: Json
    turn: Turn = field(default_factory=Turn)
    save: Callable[[], Awaitable[None]] = _keep_nothing  # stores the turn durably

    @property
    def mishaps(self) -> list[str]:
        """Files of a reply that could not be written."""
        return self.turn.mishaps

    @property
    def _request(self) -> str:
        return "\n".join([self.brief["task"], *self.brief["notes"]])

    async def do(self, assignment: Assignment[T]) -> T:
        """Raises Blocked or Exhausted, and what a Caller raises. Edits are in the tree whatever happens."""
        turn, writes = self.turn, assignment.writes != "never"
        edits = Edits(self.shell.tree, turn)
        if writes:
            await edits.restore()
        if turn.words is not None:
            return assignment.read(turn.words)
        toolbox = Toolbox(self.shell, writes, self._request)
        conversation = Conversation(toolbox, self._log, turn, edits, self.save, self.brief["notes"], turn.not_kept)

        by_tools = False

        def read(text: str) -> tuple[str, T]:
            refuse_if_blocked(text)
            return text, assignment.read(text)

        async def work(model: Model) -> tuple[str, T]:
            nonlocal by_tools
            paths, by_tools = await self.shell.tree.paths(), model.style == "tools"
            if model.style == "files":
                return await self._in_one_reply(model, assignment, paths, edits)
            if model.style == "agent":
                return await self._by_agent(model, assignment, paths, edits, read)
            if not turn.steps:
                turn.messages = self._messages(model, assignment, paths, {})
            return await conversation.run(model, assignment.step, read)

        words, result = await self.caller.use(work)
        if writes and not by_tools:  # whose edits are kept as they are made
            await again(edits.keep)
        if not turn.not_kept:
            turn.words, turn.messages, turn.steps, turn.notes = conceal_known(words), [], 0, len(self.brief["notes"])
            await self.save()
        return result

    async def _by_agent(
        self,
        model: Model,
        assignment: Assignment[T],
        paths: list[str],
        edits: Edits,
        read: Callable[[str], tuple[str, T]],
    ) -> tuple[str, T]:
        """Its conversation is its own, so of a run that is interrupted only the edits are kept."""
        readonly = assignment.writes == "never"
        try:
            return await model.work(
                "\n\n".join(message["content"] for message in self._messages(model, assignment, paths, {})),
                step=assignment.step,
                read=lambda text: read(self._log("Reply", text)),
                environment=self.shell.environment,
                tree=self.shell.tree,
                readonly=readonly,
                network=self.shell.network,
            )
        except (ModelFailed, OverBudget, asyncio.CancelledError):
            if not readonly:
                await edits.keep()
            raise

    async def _in_one_reply(
        self, model: Model, assignment: Assignment[T], paths: list[str], edits: Edits
    ) -> tuple[str, T]:
        about = f"{self.brief['task']} {self.brief['spec']} {assignment.variables}"
        focus = list(map(file_of, assignment.focus))
        ranked = rank_files(self.shell.tree, paths, about, focus)
        room = min(_SHOWN_CHARACTERS, model.context_tokens * 2)
        if model.small:
            ranked, room = {path: ranked[path] for path in focus if path in ranked}, _SMALL_CHARACTERS
        shown = fitting(ranked, room)

        def with_unseen() -> dict[str, str]:
            unseen = {path: read_text(self.shell.tree, path) or "" for path in self.turn.unseen}
            return unseen | fitting(shown, room - sum(map(len, unseen.values())))

        if self.turn.unseen:
            shown = with_unseen()
        messages = self._messages(model, assignment, paths, shown)

        def shrink() -> bool:
            nonlocal shown
            before = len(str(messages))
            shown = fitting(shown, sum(map(len, shown.values())) // 2)
            messages[:] = self._messages(model, assignment, paths if shown else [], shown)
            return len(str(messages)) < before

        def take(reply: Reply) -> tuple[Files, T]:
            refuse_if_blocked(self._log("Reply", reply.text))
            writes = assignment.writes != "never"
            files = read_files(reply.text, set(paths), assignment.target) if writes else Files({}, reply.text)
            if assignment.writes == "must" and not files.contents:
                raise UnreadableReply(f"the reply holds no file: {one_line(reply.text, 300)}")
            return files, assignment.read(files.prose)

        async def ask() -> tuple[Files, T]:
            return await model.chat(
                messages,
                step=assignment.step,
                read=take,
                shrink=shrink,
                schema=assignment.schema,
                temperature=assignment.temperature,
                max_tokens=_SMALL_REPLY_TOKENS if model.small else None,
            )

        files, result = await ask()
        # A file that the model has not seen, and would mostly wipe out, is shown to it, and it is asked again.
        existing = {path: read_text(self.shell.tree, path) for path in files.contents.keys() & set(paths) - set(shown)}
        unseen = [path for path, old in existing.items() if old and _wipes_out(old, files.contents[path])]
        if unseen and not (model.small or self.turn.unseen):
            self.turn.unseen = unseen
            await self.save()
            shown = with_unseen()
            messages[:] = self._messages(model, assignment, paths, shown)
            files, result = await ask()
        for path, content in files.contents.items():
            self._apply(path, content)
        edits.watch(files.contents)
        return files.prose, result

    def _apply(self, path: str, content: str | None) -> None:
        try:
            if content is None:
                self.shell.tree.locate(path)
                (self.shell.tree.path / path).unlink()
            else:
                write_file(self.shell.tree, path, content, self._request)
        except (InputError, OSError) as error:
            if isinstance(error, OSError) and error.errno in disk.FULL:
                raise
            cause = error.strerror if isinstance(error, OSError) else error
            self.mishaps.append(self._log("Not written", f"{path} was not written: {cause}"))

    def _messages(self, model: Model, work: Assignment[T], paths: list[str], files: Mapping[str, str]) -> list[Json]:
        variables = self.brief | work.variables | {"style": model.style, "writes": work.writes != "never"}
        variables |= {"files": files, "target": work.target, "template": work.template}
        if model.small:
            return [{"role": "user", "content": self._log("Prompt", self.prompts.render("small", **variables))}]
        variables["outline"] = outline(paths, 200 if model.style == "files" else 40)
        variables["guide"] = read_text(self.shell.tree, "AGENTS.md") or read_text(self.shell.tree, "CLAUDE.md")
        return [
            {"role": "system", "content": self._log("System", self.prompts.render("system", **variables))},
            {"role": "user", "content": self._log("Prompt", self.prompts.render(work.template, **variables))},
        ]

    def _log(self, heading: str, text: str) -> str:
        if text:
            self.turn.transcript.append(f"## {one_line(heading)}\n\n{fenced(redact(text))}\n")
        return text


def _wipes_out(old: str, new: str | None) -> bool:
    lines = set(old.splitlines())
    return new is not None and len(lines & set(new.splitlines())) * 2 < len(lines)
