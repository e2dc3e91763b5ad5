"""Calling a role's models: the primary, then each fallback."""

import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, TypeVar

from tdr.documents import Json
from tdr.errors import TdrError
from tdr.models import config, limits, local, reply_length, request, retries
from tdr.models.config import Models, ModelSpec
from tdr.models.faults import AllLimited, ModelFailed, NoModelLeft, Outage, UnreadableReply
from tdr.models.meter import Call, Meter
from tdr.models.money import Account
from tdr.models.room import Room
from tdr.models.wire import Reply, preload

if TYPE_CHECKING:
    from tdr.languages.environments.environment import Environment
    from tdr.workspace.tree import Tree

__all__ = ["AllLimited", "Caller", "Meter", "Model", "NoModelLeft", "Reply", "UnreadableReply", "preload"]

T = TypeVar("T")


@dataclass(frozen=True)
class Caller:
    role: str
    flow: str | None
    models: Models
    meter: Meter
    task_id: str | int
    record: Callable[[Call], None] = lambda call: None
    patient: bool = True  # whether to wait for models that are down or limited

    async def use(self, work: Callable[["Model"], Awaitable[T]]) -> T:
        """Run `work` with the primary model, and afresh with each fallback while they fail.

        If all have failed, those whose fault may pass are tried again in rounds, with a growing wait between.
        """
        chain = self.models.chain(self.role, self.flow)
        faults: dict[int, ModelFailed] = {}  # the latest, by place in the chain
        places, patience = list(range(len(chain))), retries.Patience()
        while True:
            for place in places:
                model, later = None, [other for other in places if other > place]
                try:
                    model = await self._open(chain[place], has_fallback=bool(later), probing=place in faults)
                    return await work(model)
                except ModelFailed as fault:
                    fault.down |= fault.kind == "transient" and _is_served(chain[place])
                    faults[place] = fault
                if model and model.answered:
                    patience = retries.Patience()
                if later:
                    await self._tell_of_fallback(chain[place], chain[later[0]], faults[place])
            passing = {place: fault for place, fault in faults.items() if fault.passes}
            seconds = patience.next_wait(passing.values()) if self.patient else None
            if seconds is None:
                raise self._verdict([(chain[place].name, fault) for place, fault in faults.items()], patience.began)
            places = [place for place, fault in passing.items() if (fault.until or 0) <= time.time() + seconds + 1]
            await self._wait(seconds, chain[places[0]], faults[places[0]])

    async def _open(self, spec: ModelSpec, has_fallback: bool, probing: bool) -> "Model":
        if problem := config.fault(spec):
            raise ModelFailed("unavailable", f'{self.models.source}: "{spec.at}" {problem}')
        return Model(spec, self, await limits.of(spec), has_fallback, probing)

    async def _tell_of_fallback(self, failed: ModelSpec, following: ModelSpec, fault: ModelFailed) -> None:
        names = {"model": failed.name, "from": failed.name, "to": following.name}
        await self.meter.emit("model_fallback", role=self.role, **names, fault=fault.kind, reason=str(fault))

    async def _wait(self, seconds: float, spec: ModelSpec, fault: ModelFailed) -> None:
        about = {"role": self.role, "model": spec.name, "seconds": round(seconds)}
        await self.meter.emit("model_waiting", **about, fault=fault.kind, reason=str(fault))
        await retries.sleep(seconds)

    def _verdict(self, faults: list[tuple[str, ModelFailed]], since: float) -> TdrError:
        cause = "; ".join(f"{name}: {fault}" for name, fault in faults)
        if down := {name: fault.until or 0 for name, fault in faults if fault.down}:
            alone = any(fault.kind in ("unreadable", "refused", "overflow") for _, fault in faults)
            reason = f"No model of the {self.role} answers. {cause}"
            return Outage(min(down.values()), reason, list(down), since, alone)
        if resets := [fault.until for _, fault in faults if fault.kind == "limited" and fault.until]:
            return AllLimited(min(resets), f"The {self.role} is at a rate or usage limit. {cause}")
        outage = all(fault.kind in ("transient", "unavailable") for _, fault in faults)
        return NoModelLeft(f"No model is left for the {self.role}. {cause or 'None is set.'}", outage)


def _is_served(spec: ModelSpec) -> bool:
    """Whether a server that TDR did not start answers for it. A program that crashes is no outage."""
    return not (spec.is_agent or spec.is_local)


class Model:
    """One model, at work for one role. Its methods raise ModelFailed once it has had its tries."""

    def __init__(
        self, spec: ModelSpec, caller: Caller, able: limits.ModelLimits, has_fallback: bool, probing: bool
    ) -> None:
        self.spec, self.name, self.small = spec, spec.name, spec.is_local
        self.limits, self.style, self.context_tokens = able, able.style, able.context_tokens
        self.role, self.task_id, self.meter = caller.role, caller.task_id, caller.meter
        self.seconds = caller.models.timeout(caller.role, spec)
        self.account = Account(spec, caller.role, caller.meter, caller.record)
        self.answered = False  # it has given a usable reply
        self._has_fallback, self._probing = has_fallback, probing
        self._reply_tokens: int | None = None  # a limit on replies that the provider has shown

    async def chat(
        self,
        messages: list[Json],
        *,
        step: str,
        read: Callable[[Reply], T],
        tools: list[Json] | None = None,
        schema: Json | None = None,
        max_tokens: int | None = None,
        shrink: Callable[[], bool] | None = None,
        temperature: float | None = None,
    ) -> T:
        """What `read` makes of the model's reply. It raises Unreadable to have the model asked again.

        `shrink` shortens `messages` in place when they overflow the context, and says whether it could.
        `schema` and `temperature` apply to small models only.
        """
        common = await request.build(self, step, tools, max_tokens)
        room = Room(messages, shrink, self._reply_tokens)

        async def ask(faults: list[ModelFailed]) -> T:
            asked = request.for_try(self, common, messages, faults, temperature, schema)
            if room.reply_tokens:
                asked = reply_length.limited(asked, room.reply_tokens)
            reply = await self._send(asked, step, room)
            reply.require_whole()
            return read(reply)

        result = await self._tries(step, room.make).persist(ask)
        self.answered, self._reply_tokens = True, room.reply_tokens
        return result

    async def _send(self, asked: Json, step: str, room: Room, share: bool = True) -> Reply:
        """A reply that the budget cut off stops the work, unless the call had only its share of the day's."""
        async with local.turn(self.small), self.account.chat(asked, step, self.limits.output_tokens, share) as bill:
            room.sent = bill.request
            reply = await request.send(self, bill.request, bill)
        if not (reply.truncated and bill.is_spent):
            return reply
        if bill.grant.bound != "share":
            raise bill.used_up(self.name)
        return await self._send(asked, step, room, share=False)

    async def work(
        self,
        prompt: str,
        *,
        step: str,
        read: Callable[[str], T],
        environment: "Environment",
        tree: "Tree",
        readonly: bool = False,
        network: bool = False,
    ) -> T:
        """Run an agent CLI on the tree, in the sandbox, and give what `read` makes of its last words."""
        from tdr.models.agent_run import run_once

        async def ask(faults: list[ModelFailed]) -> T:
            words = await run_once(
                self, prompt, faults, step=step, environment=environment, tree=tree, readonly=readonly, network=network
            )
            return read(words)

        return await self._tries(step).persist(ask)

    def _tries(self, step: str, make_room: Callable[[ModelFailed], bool] = lambda fault: False) -> retries.Tries:
        probing = self._probing and not self.answered
        return retries.Tries(partial(self._report, step), self._has_fallback, self.spec.is_agent, probing, make_room)

    async def _report(self, step: str, fault: ModelFailed) -> None:
        where = {"role": self.role, "step": step, "model": self.name}
        await self.meter.emit("model_failed", **where, fault=fault.kind, reason=str(fault))
