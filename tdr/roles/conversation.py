"""The turn of a `tools`-style model: it calls tools until it replies without one.

Messages are only ever appended, so each request starts with the whole of the last and provider caches hit. The one
exception is a full context, which is relieved in a large step so that it is rare.
"""

from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from functools import partial

from tdr.models.model import Model
from tdr.models.reply import Reply, ToolCall, count_tokens
from tdr.redaction import redact
from tdr.roles import shrinking
from tdr.roles.edits import TurnEdits
from tdr.roles.tools import READING, WRITING, Toolbox, paths_written
from tdr.roles.transcript import log
from tdr.roles.turn import Turn
from tdr.sandbox.kills import retry_if_killed

MAX_STEPS = 80
MAX_TOKENS = 4_000_000  # sent in one conversation, counted generously; it holds for a model that is free
MAX_REPEATS = 4  # of one call with one result, with no edit between
_LAST_STEPS = "\n[Five steps are left. Finish now.]"

_Exchange = tuple[str, str, str]  # a tool's name, its arguments and its answer


class Exhausted(Exception):
    """A cap ended the conversation before the model did."""


@dataclass
class Conversation:
    """Its state is the Turn's. So a fallback goes on where the primary stopped, and a new process where one died."""

    toolbox: Toolbox
    turn: Turn
    edits: TurnEdits
    save: Callable[[], Awaitable[None]]
    notes: Sequence[str]  # from people
    lost: Sequence[str] = ()  # edited files that an interruption did not keep
    _writes: Counter[_Exchange] = field(default_factory=Counter)
    _others: Counter[_Exchange] = field(default_factory=Counter)  # since the last new write

    async def run(self, model: Model, step: str, check: Callable[[str], object]) -> str:
        """Answer tool calls until a reply has none, and return that reply. `check` raises if it will not do."""
        turn = self.turn
        await self._answer_calls()
        self._tell_news()
        while turn.steps < MAX_STEPS and turn.tokens < MAX_TOKENS:
            reply = await self._ask(model, step, check)
            if not reply.tool_calls:
                return reply.text
            turn.steps += 1
            turn.tokens += count_tokens(turn.messages)
            turn.messages.append(reply.message)
            turn.unanswered = list(reply.tool_calls)
            await self.save()
            await self._answer_calls()
        raise Exhausted(f"The model was stopped at the limit of {MAX_STEPS} steps or {MAX_TOKENS:,} tokens.")

    async def _ask(self, model: Model, step: str, check: Callable[[str], object]) -> Reply:
        def read(reply: Reply) -> Reply:
            log(self.turn, "Reply", reply.text)
            if not reply.tool_calls:
                check(reply.text)
            return reply

        messages = self.turn.messages
        shrink = partial(shrinking.shrink, messages)
        while count_tokens(messages) > model.context_tokens:
            if not shrink():
                break
        return await model.chat(messages, step=step, read=read, tools=self.toolbox.definitions, shrink=shrink)

    async def _answer_calls(self) -> None:
        """Run the last reply's tool calls. Each answer enters the turn together with the edits that it made."""
        turn = self.turn
        while turn.unanswered:
            call = turn.unanswered[0]
            answer = await retry_if_killed(partial(self.toolbox.call, call.name, call.arguments))
            if call.name in WRITING:
                self.edits.watch(paths_written(call.arguments))
            if call.name not in READING and self.toolbox.writes:
                await retry_if_killed(self.edits.keep)
            log(turn, f"Tool {call.name}", f"{call.arguments}\n\n{answer}")
            warning = _LAST_STEPS if turn.steps == MAX_STEPS - 5 else ""
            turn.messages.append({"role": "tool", "tool_call_id": call.id, "content": answer + warning})
            turn.unanswered.pop(0)
            self._stop_if_looping(call, answer)

    def _stop_if_looping(self, call: ToolCall, answer: str) -> None:
        exchange = (call.name, call.arguments, answer)
        seen = self._others
        if call.name in WRITING:
            seen = self._writes
            if exchange not in seen:
                self._others.clear()
        seen[exchange] += 1
        if seen[exchange] > MAX_REPEATS:
            raise Exhausted(f"The model was stopped: it made the same call {MAX_REPEATS + 1} times.")

    def _tell_news(self) -> None:
        """What has happened since the conversation was interrupted."""
        news = [f"A person adds: {note}" for note in self.notes[self.turn.notes :]]
        if self.lost:
            names = ", ".join(self.lost[:20])
            news.append(f"The work was interrupted, and your edits of these files may be lost: {names}")
        if news and self.turn.steps:
            text = redact("\n\n".join(news))
            log(self.turn, "Prompt", text)
            self.turn.messages.append({"role": "user", "content": text})
        self.turn.notes = len(self.notes)
        self.lost = ()
