"""Calling a role's models: the primary, then each fallback."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from itertools import zip_longest
from typing import TypeVar

from tdr.models import config, limits, retries
from tdr.models.account import Account
from tdr.models.call_context import CallContext
from tdr.models.config import Models
from tdr.models.faults import ModelFailed, fault_of_role
from tdr.models.meter import Call, Meter
from tdr.models.model import Model
from tdr.models.spec import ModelSpec

T = TypeVar("T")


@dataclass(frozen=True)
class Caller:
    """Calls the models that `config/models.json` gives to one role, for one task."""

    role: str
    flow: str | None
    models: Models
    meter: Meter
    task_id: str | int
    record: Callable[[Call], None] = lambda call: None
    patient: bool = True  # whether to wait for models that are down or limited

    async def use(self, work: Callable[[Model], Awaitable[T]]) -> T:
        """Run `work` with the primary model, and afresh with each fallback while they fail.

        If all have failed, those whose fault may pass are tried again in rounds, with a growing wait between.
        """
        chain = self.models.chain(self.role, self.flow)
        rounds = retries.Rounds()
        places = list(range(len(chain)))
        while True:
            for place, following in zip_longest(places, places[1:]):
                fallback = None if following is None else chain[following]
                model = None
                try:
                    model = await self._open(chain[place], has_fallback=bool(fallback), was_down=place in rounds.faults)
                    return await work(model)
                except ModelFailed as fault:
                    fault.down |= fault.kind == "transient" and _is_served(chain[place])
                    rounds.record(place, fault, had_answered=bool(model and model.answered))
                if fallback:
                    await self._tell_of_fallback(chain[place], fallback, rounds.faults[place])
            places = await self._wait_for_next_round(chain, rounds)

    async def _open(self, spec: ModelSpec, has_fallback: bool, was_down: bool) -> Model:
        account = await asyncio.to_thread(self._checked_account, spec)
        context = CallContext(
            spec=spec,
            limits=await limits.limits_of(spec),
            role=self.role,
            task_id=self.task_id,
            seconds=self.models.timeout(self.role, spec),
            meter=self.meter,
            account=account,
        )
        return Model(context, has_fallback=has_fallback, was_down=was_down)

    def _checked_account(self, spec: ModelSpec) -> Account:
        """Raises ModelFailed if the model cannot be called. Blocks: it searches PATH and reads litellm's tables."""
        problem = config.why_not_callable(spec)
        if problem:
            raise ModelFailed("unavailable", f'{self.models.source}: "{spec.at}" {problem}')
        return Account(spec, self.role, self.meter, self.record)

    async def _tell_of_fallback(self, failed: ModelSpec, following: ModelSpec, fault: ModelFailed) -> None:
        names = {"model": failed.name, "from": failed.name, "to": following.name}
        await self.meter.emit("model_fallback", role=self.role, **names, fault=fault.kind, reason=str(fault))

    async def _wait_for_next_round(self, chain: tuple[ModelSpec, ...], rounds: retries.Rounds) -> list[int]:
        """The places in the chain to try next. Raises the role's fault if no wait is worth it."""
        seconds = rounds.next_wait() if self.patient else None
        if seconds is None:
            faults = [(chain[place].name, fault) for place, fault in rounds.faults.items()]
            raise fault_of_role(self.role, faults, rounds.began)
        places = rounds.due_within(seconds)
        fault = rounds.faults[places[0]]
        about = {"role": self.role, "model": chain[places[0]].name, "seconds": round(seconds)}
        await self.meter.emit("model_waiting", **about, fault=fault.kind, reason=str(fault))
        await retries.sleep(seconds)
        return places


def _is_served(spec: ModelSpec) -> bool:
    """Whether a server that TDR did not start answers for it. A program that crashes is no outage."""
    return not (spec.is_agent or spec.is_local)
