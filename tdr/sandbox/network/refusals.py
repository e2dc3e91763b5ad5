"""Connections that a policy refused, and how they get to whoever tells the user."""

import logging
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import asdict, dataclass, field

from tdr.concurrency import finish_in_thread
from tdr.documents import Json
from tdr.hosts import Endpoint
from tdr.redaction import redact

EVENT = "network_refused"
MOST_KEPT = 50  # of one run, or of one block of work
_MOST_DESCRIBED = 5


@dataclass(frozen=True)
class RefusalEvent:
    """The fields that `EVENT` has in the log."""

    host: str
    port: int
    reason: str


@dataclass(frozen=True)
class RefusedConnection:
    endpoint: Endpoint
    setting: str  # the policy's

    @property
    def fields(self) -> Json:
        return asdict(RefusalEvent(self.endpoint.host, self.endpoint.port, str(self)))

    def __str__(self) -> str:
        return _describe([self.endpoint], self.setting)


@dataclass(eq=False)
class RefusalLog:
    """Keeps each refusal once, and tells of it the first time."""

    tell: Callable[[RefusedConnection], Awaitable[None]]
    found: list[RefusedConnection] = field(default_factory=list)
    blamed: set[RefusedConnection] = field(default_factory=set)  # those that an error gave as its cause

    async def add(self, refusal: RefusedConnection) -> None:
        if refusal not in self.found and len(self.found) < MOST_KEPT:
            self.found.append(refusal)
            await self.tell(refusal)


async def _warn(refusal: RefusedConnection) -> None:
    logging.getLogger("tdr").warning(redact(str(refusal)))


ON_STANDARD_ERROR = RefusalLog(_warn)
_current: ContextVar[RefusalLog] = ContextVar("refusals")


def logged_with(emit: Callable[..., None]) -> RefusalLog:
    """For a command that has a home and no task: each is an event, and goes to standard error too."""

    async def tell(refusal: RefusedConnection) -> None:
        await finish_in_thread(emit, EVENT, **refusal.fields)
        await _warn(refusal)

    return RefusalLog(tell)


@contextmanager
def reported_to(tell: Callable[[RefusedConnection], Awaitable[None]]) -> Iterator[RefusalLog]:
    """Hear of the refusals of every run in this block, however deep. Outside one they go where the sandbox says."""
    refusals = RefusalLog(tell)
    token = _current.set(refusals)
    try:
        yield refusals
    finally:
        _current.reset(token)


def current_log(otherwise: RefusalLog) -> RefusalLog:
    """The log of the `reported_to` block in which this runs, if there is one."""
    return _current.get(otherwise)


def note_blamed(refusals: Iterable[RefusedConnection]) -> None:
    """Say that an error's message names these, so that whoever reports the error need not add them."""
    log = _current.get(None)
    if log:
        log.blamed.update(refusals)


def describe_refusals(refusals: Iterable[RefusedConnection]) -> str:
    """One line for each setting, so that its cure is whole."""
    by_setting = defaultdict(list)
    for refusal in refusals:
        by_setting[refusal.setting].append(refusal.endpoint)
    return "\n".join(_describe(endpoints, setting) for setting, endpoints in by_setting.items())


def _describe(endpoints: Sequence[Endpoint], setting: str) -> str:
    named, others = endpoints[:_MOST_DESCRIBED], endpoints[_MOST_DESCRIBED:]
    places = ", and to ".join(map(str, named))
    entries = ", ".join(f'"{endpoint}"' for endpoint in named)
    them = "it" if len(named) == 1 else "them"
    more = f" It refused {len(others)} more." if others else ""
    return f"The sandbox refused a connection to {places}. To allow {them}, add {entries} to {setting}.{more}"
