"""The loop of a `tools`-style model.

Messages are only ever appended, so each request starts with the whole of the last and provider caches hit. The one
exception is a full context, which is relieved in a large step so that it is rare.
"""

import json
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import asdict, dataclass, field
from functools import partial
from typing import TypeVar

from tdr.models.caller import Model, Reply
from tdr.models.wire import count_tokens
from tdr.redaction import redact
from tdr.roles import history
from tdr.roles.tools import Toolbox
from tdr.roles.turn import Edits, Turn
from tdr.sandbox.kills import again

T = TypeVar("T")

MAX_STEPS = 80
MAX_TOKENS = 4_000_000  # sent in one conversation, counted generously; it holds for a model that is free
MAX_REPEATS = 4  # of one call with one result, with no edit between
_READING, _WRITING = ("read", "search"), ("edit", "write")
_LAST_STEPS = "\n[Five steps are left. Finish now.]"

Exchange = tuple[str, str, str]  # a tool's name, its arguments and its answer


class Exhausted(Exception):
    """A cap ended the conversation before the model did."""


@dataclass
class Conversation:
    """Its state is the Turn's. So a fallback goes on where the primary stopped, and a new process where one died."""

    toolbox: Toolbox
    log: Callable[[str, str], object]
    turn: Turn
    edits: Edits
    save: Callable[[], Awaitable[None]]
    notes: Sequence[str]  # from people
    lost: Sequence[str] = ()  # edited files that an interruption did not keep
    _writes: Counter[Exchange] = field(default_factory=Counter)
    _others: Counter[Exchange] = field(default_factory=Counter)  # since the last new write

    async def run(self, model: Model, step: str, read: Callable[[str], T]) -> T:
        """Answer tool calls until a reply has none, and return what `read` makes of that reply."""
        turn = self.turn

        def take(reply: Reply) -> tuple[Reply, list[T]]:
            self.log("Reply", reply.text)
            return reply, [] if reply.tool_calls else [read(reply.text)]

        await self._answer()
        self._tell_news()
        while turn.steps < MAX_STEPS and turn.tokens < MAX_TOKENS:
            while count_tokens(turn.messages) > model.context_tokens and self.shrink():
                pass
            tools = self.toolbox.definitions
            reply, final = await model.chat(turn.messages, step=step, read=take, tools=tools, shrink=self.shrink)
            if final:
                return final[0]
            turn.steps += 1
            turn.tokens += count_tokens(turn.messages)
            turn.messages.append(reply.message)
            turn.unanswered = [asdict(call) for call in reply.tool_calls]
            await self.save()
            await self._answer()
        raise Exhausted(f"The model was stopped at the limit of {MAX_STEPS} steps or {MAX_TOKENS:,} tokens.")

    def shrink(self) -> bool:
        return history.shrink(self.turn.messages)

    async def _answer(self) -> None:
        """Run the last reply's tool calls. Each answer enters the turn together with the edits that it made."""
        turn = self.turn
        while turn.unanswered:
            call = turn.unanswered[0]
            name, arguments = call["name"], call["arguments"]
            answer = await again(partial(self.toolbox.call, name, arguments))
            if name in _WRITING:
                self.edits.watch(_paths_in(arguments))
            if name not in _READING and self.toolbox.writes:
                await again(self.edits.keep)
            self.log(f"Tool {name}", f"{arguments}\n\n{answer}")
            warning = _LAST_STEPS if turn.steps == MAX_STEPS - 5 else ""
            turn.messages.append({"role": "tool", "tool_call_id": call["id"], "content": answer + warning})
            turn.unanswered.pop(0)
            self._count((name, arguments, answer))

    def _count(self, exchange: Exchange) -> None:
        seen = self._writes if exchange[0] in _WRITING else self._others
        if seen is self._writes and exchange not in seen:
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
            self.log("Prompt", text)
            self.turn.messages.append({"role": "user", "content": text})
        self.turn.notes, self.lost = len(self.notes), ()


def _paths_in(arguments: str) -> list[str]:
    try:
        given = json.loads(arguments, strict=False)
        return [given[key] for key in ("path", "file_path", "file") if key in given and isinstance(given[key], str)]
    except (ValueError, TypeError, RecursionError):
        return []
