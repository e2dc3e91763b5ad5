"""Having a role's model carry out an assignment on one tree, in whichever style that model works.

files: it is shown files, and replies once with whole files (`SingleReply`).
tools: it calls TDR's tools until it is done (`Conversation`).
agent: it is another program, with tools of its own (`Model.work`).
"""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from tdr.concurrency import finish_in_thread, uninterrupted
from tdr.errors import OverBudget
from tdr.models.caller import Caller
from tdr.models.faults import ModelFailed
from tdr.models.model import Model
from tdr.redaction import conceal_known
from tdr.roles.assignment import Assignment, Brief, Opening
from tdr.roles.conversation import Conversation
from tdr.roles.edits import TurnEdits
from tdr.roles.file_choice import read_small_text
from tdr.roles.prompts import Prompts
from tdr.roles.replies import refuse_if_blocked
from tdr.roles.shell import ScannedShell
from tdr.roles.single_reply import SingleReply
from tdr.roles.tools import Toolbox
from tdr.roles.transcript import log
from tdr.roles.turn import Turn
from tdr.sandbox.kills import retry_if_killed
from tdr.workspace.tree import Tree

T = TypeVar("T")


async def _save_nothing() -> None:
    """For a turn that belongs to no task."""


@dataclass
class RoleRunner:
    caller: Caller
    prompts: Prompts
    shell: ScannedShell
    brief: Brief
    turn: Turn = field(default_factory=Turn)
    save: Callable[[], Awaitable[None]] = _save_nothing  # stores the turn durably

    @property
    def tree(self) -> Tree:
        return self.shell.tree

    async def do(self, assignment: Assignment[T]) -> T:
        """Raises Blocked or Exhausted, and what a Caller raises. Edits are in the tree whatever happens."""
        turn = self.turn
        edits = TurnEdits(self.tree, turn)
        if assignment.may_write:
            await edits.restore()
        if turn.words is not None:
            return assignment.read(turn.words)

        toolbox = Toolbox(self.shell, assignment.may_write, self.brief.request)
        conversation = Conversation(toolbox, turn, edits, self.save, self.brief.notes, lost=turn.not_kept)
        words = await self.caller.use(partial(self._work, assignment, edits, conversation))
        return assignment.read(words)

    async def _finish(self, words: str) -> None:
        turn = self.turn
        if not turn.not_kept:  # else a later process could not rebuild the tree from the turn
            turn.words = conceal_known(words)
            turn.messages, turn.steps, turn.notes = [], 0, len(self.brief.notes)
            await self.save()

    async def _keep_edits_and_finish(self, assignment: Assignment[T], edits: TurnEdits, words: str) -> None:
        if assignment.may_write:
            await retry_if_killed(edits.keep)
        await self._finish(words)

    async def _work(self, assignment: Assignment[T], edits: TurnEdits, conversation: Conversation, model: Model) -> str:
        """Finish the turn, and give the model's last words. A fallback model is given the same conversation."""
        opening = Opening(
            assignment=assignment,
            brief=self.brief,
            model=model,
            prompts=self.prompts,
            turn=self.turn,
            paths=await self.tree.paths(),
            guide=await asyncio.to_thread(self._guide),
        )
        if model.style == "tools":
            if not self.turn.steps:
                self.turn.messages = await finish_in_thread(opening.messages, {})
            words = await conversation.run(model, assignment.step, partial(_checked, assignment))
            await self._finish(words)
            return words
        finish = partial(self._keep_edits_and_finish, assignment, edits)
        if model.style == "files":
            return await SingleReply(opening, self.tree, edits, self.save).run(finish)
        words = await self._by_agent(opening, edits)
        await uninterrupted(finish(words))
        return words

    async def _by_agent(self, opening: Opening[T], edits: TurnEdits) -> str:
        """Its conversation is its own, so of a run that is interrupted only the edits are kept."""
        assignment = opening.assignment

        def read(text: str) -> str:
            log(self.turn, "Reply", text)
            return _checked(assignment, text)

        messages = await finish_in_thread(opening.messages, {})
        try:
            return await opening.model.work(
                "\n\n".join(message["content"] for message in messages),
                step=assignment.step,
                read=read,
                environment=self.shell.environment,
                tree=self.tree,
                readonly=not assignment.may_write,
                network=self.shell.network,
            )
        except (ModelFailed, OverBudget, asyncio.CancelledError):
            if assignment.may_write:
                await edits.keep()
            raise

    def _guide(self) -> str | None:
        return read_small_text(self.tree, "AGENTS.md") or read_small_text(self.tree, "CLAUDE.md")


def _checked(assignment: Assignment[T], words: str) -> str:
    """Raises Blocked, or UnreadableReply so that the model is asked again."""
    refuse_if_blocked(words)
    assignment.read(words)
    return words
