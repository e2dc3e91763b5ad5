"""The ways in which a model fails. `retries` says what follows each."""

from dataclasses import dataclass
from typing import Literal

from tdr.errors import TdrError
from tdr.redaction import redact
from tdr.text import clip, plain

FaultKind = Literal[
    "transient",  # a timeout, a 5xx or a dropped connection: two more tries, the fallback, a back-off, a pause
    "unreadable",  # empty, truncated or not what was asked for: two more tries
    "overflow",  # too large a request: shrink it
    "limited",  # a rate or usage limit: a short wait, the fallback, a pause
    "unavailable",  # 401, 403, 404 or not set up: the fallback at once
    "rejected",  # something is wrong with this request, and no wait would mend it: the fallback at once
    "refused",  # the model or a content filter declined to answer: the fallback, else two more tries
]


class UnreadableReply(Exception):
    """Raised by a reader of replies: this one is useless, for the reason given, so ask again."""


@dataclass(frozen=True)
class Size:
    """What a provider's error says of a request's size, in tokens. 0 stands for nothing said."""

    limit: int = 0
    requested: int = 0
    affordable: int = 0  # the longest reply that the account's credit buys


class ModelFailed(Exception):
    """One model could not answer. `until` is the Unix time that its server asked us to wait for."""

    def __init__(self, kind: FaultKind, reason: str, until: float | None = None) -> None:
        super().__init__(clip(plain(redact(reason)), 1500).strip())
        self.kind = kind
        self.until = until
        self.guessed = False  # the server named no time, and `until` is TDR's own
        self.brief = False  # a limit by the second or the minute
        self.down = False  # the provider is overloaded or out of reach, as against an agent that crashed
        self.size = Size()
        self.http_status = 0  # of a provider that turned the request away

    def add_advice(self, advice: str) -> None:
        """Add a sentence to the message."""
        self.args = (f"{self} {advice}".strip(),)

    @property
    def named_time(self) -> float | None:
        """`until`, if the server itself named it."""
        return None if self.guessed else self.until

    @property
    def is_temporary(self) -> bool:
        """Whether waiting may mend it."""
        return self.down or self.kind == "limited"


class AllLimited(TdrError):
    """No model can answer before `until` (Unix time)."""

    exit_status = 3

    def __init__(self, until: float, cause: str) -> None:
        super().__init__(cause)
        self.until = until


class Outage(AllLimited):
    """These models are down, and the role has no other that answers. `until` is 0 unless a server named a time."""

    def __init__(self, until: float, cause: str, models: list[str], since: float, alone: bool) -> None:
        super().__init__(until, cause)
        self.models = models
        self.since = since
        self.alone = alone  # another of its models is up, and could not do this one job


class NoModelLeft(TdrError):
    """Every model failed. In an `outage` any other task would meet the same."""

    def __init__(self, cause: str, outage: bool = False) -> None:
        super().__init__(cause)
        self.outage = outage


def fault_of_role(role: str, faults: list[tuple[str, ModelFailed]], since: float) -> TdrError:
    """The error for a role whose models have all failed. `faults` has their names, and `since` is when it began."""
    cause = "; ".join(f"{name}: {fault}" for name, fault in faults)
    kinds = {fault.kind for _, fault in faults}
    down = {name: fault.until or 0 for name, fault in faults if fault.down}
    if down:
        another_is_up = not kinds.isdisjoint(("unreadable", "refused", "overflow"))
        reason = f"No model of the {role} answers. {cause}"
        return Outage(min(down.values()), reason, list(down), since, another_is_up)
    resets = [fault.until for _, fault in faults if fault.kind == "limited" and fault.until]
    if resets:
        return AllLimited(min(resets), f"The {role} is at a rate or usage limit. {cause}")
    outage = kinds <= {"transient", "unavailable"}
    return NoModelLeft(f"No model is left for the {role}. {cause or 'None is set.'}", outage)
