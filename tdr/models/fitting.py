"""Making a request fit a limit on its size that no wait would lift."""

import sys
from collections.abc import Callable
from dataclasses import dataclass

from tdr.documents import Json
from tdr.models import reply_length
from tdr.models.faults import ModelFailed
from tdr.models.reply import count_tokens

SHRINKS = 4  # requests that are sent with a shorter prompt
SHORTEST_REPLY = 1024


@dataclass
class RequestFitter:
    """One request. A provider may count the longest reply that it allows as a part of its size."""

    messages: list[Json]
    shrink: Callable[[], bool] | None
    reply_tokens: int | None = None  # a limit on the reply, once the provider has refused a higher one
    sent: Json | None = None
    _shrinks: int = 0
    _waits: int = 0

    def make_room(self, fault: ModelFailed) -> bool:
        """Shorten the reply or the prompt, and say whether that is worth another try."""
        size = fault.size
        asked = reply_length.asked(self.sent or {}) or 0
        if size.affordable:
            return self._lower(size.affordable, asked or sys.maxsize)
        if fault.kind == "limited":
            if not self._outgrew(size.limit):
                return False
            return self._shrink_by(0.8 * size.limit / count_tokens(self.messages))
        if size.limit and size.requested > size.limit:
            return self._fit(size.limit, size.requested, asked)
        return fault.kind == "overflow" and self._shrink_by(1)

    def _outgrew(self, tokens_per_minute: int) -> bool:
        """A prompt above a whole minute's allowance that has been waited for once will never be let in."""
        self._waits += 1
        return self._waits > 1 and 0 < tokens_per_minute < count_tokens(self.messages)

    def _fit(self, limit: int, requested: int, asked: int) -> bool:
        """Get under the provider's `limit`. It counted `requested` tokens, which may include the reply `asked` for."""
        counted = asked if asked <= requested else 0
        prompt = requested - counted
        left_by_prompt = int(limit * 0.9) - prompt
        reply = max(min(limit // 2, left_by_prompt), limit // 4, SHORTEST_REPLY)
        lowered = self._lower(reply, counted)
        if lowered and prompt + reply <= limit:
            return True
        return self._shrink_by(0.7 * limit / max(prompt, 1)) or lowered

    def _lower(self, tokens: int, asked: int) -> bool:
        if not SHORTEST_REPLY <= tokens < min(asked, self.reply_tokens or asked):
            return False
        self.reply_tokens = tokens
        return True

    def _shrink_by(self, fraction: float) -> bool:
        """Shrink the prompt once, and then again until it is that fraction of its size. False if it cannot shrink."""
        target = count_tokens(self.messages) * fraction
        if not (self.shrink and self._shrinks < SHRINKS and self.shrink()):
            return False
        self._shrinks += 1
        for _ in range(SHRINKS):
            if count_tokens(self.messages) <= target or not self.shrink():
                break
        return True
