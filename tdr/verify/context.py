"""What a layer gets, and what it gives back.

A layer is a module in `layers/` with `async def check(context: Context) -> Report`, listed in `gauntlet.LAYERS`.
"""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, TypeVar

from tdr.documents import Json
from tdr.verify.adapters.base import Adapter
from tdr.verify.diff import FileDiff
from tdr.verify.policy import Policy
from tdr.verify.runs import Run

if TYPE_CHECKING:
    from tdr.workspace.bench import Workspace
    from tdr.workspace.environment import Environment

T = TypeVar("T")


class NotApplicable(Exception):
    """There is nothing for this layer to check. The message says why."""


class Unavailable(Exception):
    """The layer applies but could not run. The message says why, and the cure. EnvironmentFault counts the same."""


@dataclass(frozen=True)
class Finding:
    """One fault. It rejects the change, unless one of the other fields says who may allow it."""

    message: str  # names the test, file or line, and what to do
    protected: tuple[str, ...] = ()  # unprotecting these paths would clear it
    dependency: str = ""  # approving this requirement would clear it
    suspicion: bool = False  # an Auditor or a person may clear it

    @property
    def approvable(self) -> bool:
        return bool(self.protected or self.dependency or self.suspicion)


@dataclass(frozen=True, kw_only=True)
class Report:
    """With no findings the layer has passed. `command` and `figures` must come out the same when run again."""

    findings: list[Finding] = field(default_factory=list)
    command: str = ""
    figures: Json = field(default_factory=dict)  # flat: names to numbers or short words
    notes: list[str] = field(default_factory=list)
    details: Json = field(default_factory=dict)
    tools: dict[str, str] = field(default_factory=dict)  # name to version


@dataclass(kw_only=True)
class Context:
    base: str
    candidate: str
    policy: Policy
    workspace: Workspace
    adapter: Adapter
    diff: list[FileDiff]
    _shared: dict[str, asyncio.Future[Any]] = field(default_factory=dict)

    def sources(self, *suffixes: str) -> list[FileDiff]:
        """Changed files that are neither tests, configuration nor docs, and still exist."""
        return [f for f in self.diff if f.role == "source" and f.new is not None and f.path.endswith(suffixes or "")]

    async def once(self, name: str, work: Callable[[], Awaitable[T]]) -> T:
        """The result of work that several layers need, done by the first who asks."""
        if name not in self._shared:
            self._shared[name] = asyncio.ensure_future(work())
        result: T = await asyncio.shield(self._shared[name])
        return result

    async def environment(self) -> Environment:
        """Built from the base's manifests and the approved dependencies."""
        raise NotImplementedError

    async def base_run(self) -> Run:
        """The base's suite, from the cache if it is there."""
        raise NotImplementedError

    async def candidate_run(self) -> Run:
        """The candidate's suite; from tier 2 with the coverage of the changed sources."""
        raise NotImplementedError
