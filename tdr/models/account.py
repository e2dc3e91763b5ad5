"""Paying for calls: the most that one can cost is held before it, and settled after it."""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace

from tdr.documents import Json
from tdr.errors import OverBudget
from tdr.models import prices, reply_length
from tdr.models.meter import DAY_ADVICE, Allowance, Call, CostRange, Meter
from tdr.models.reply import Usage, count_tokens
from tdr.models.spec import ModelSpec

# Lengths of a reply, in tokens
SHORTEST_REPLY = 512  # a call that the budget leaves less for is not made
USUAL_REPLY = 4096
KILLED_REPLY = 2048  # what a call that was killed is taken to have written
LONGEST_UNLISTED_REPLY = 32_000

ALLOWANCES = (16, 8, 4, 3, 2, 1, 0.5, 0.25, 0.1)  # dollars for one run of an agent
AGENT_USD_PER_MINUTE = 1  # the ceiling for a paid agent's run that reports neither cost nor tokens
_PROMPT_MARGIN = 1.5  # over `count_tokens`, for text as dense as hashes or numbers
_PROMPT_OVERHEAD = 400  # tokens that a provider adds, as for its account of the tools


@dataclass
class Bill:
    """One call under way. Whoever makes the call fills in `usage` however it ends; None means that nothing is owed."""

    allowance: Allowance
    request: Json = field(default_factory=dict)  # as it is to be sent
    cut_at: int | None = None  # the longest reply in tokens, if it is the budget that allows no more
    usage: Usage | None = None
    cut_short: bool = False  # then an agent's `usage` may not be all
    failed: bool = False  # an agent's run ended in a fault, so it may have used nothing

    @property
    def usd(self) -> float:
        """The most that it may cost; 0 for an agent whose cost is not budgeted."""
        return self.allowance.usd

    @property
    def is_spent(self) -> bool:
        """Whether a reply that was cut off had come to the budget's limit, and not to another."""
        return bool(self.cut_at and self.usage and self.usage.output_tokens > self.cut_at // 2)

    def used_up(self, name: str) -> OverBudget:
        day_ends = self.allowance.day_ends
        if day_ends:
            advice = f"That was the rest of the day's budget. {DAY_ADVICE}"
        else:
            advice = 'Its work is kept. Raise "budget_usd" in its file.'
        return OverBudget(f"{name} used up the ${self.usd:.2f} that the budget allowed. {advice}", day_ends)


def _choices(request: Json) -> int:
    """How many replies it asks for."""
    return int(request.get("n") or 1)


class Account:
    """The money of one model at work for one role."""

    def __init__(self, spec: ModelSpec, role: str, meter: Meter, record: Callable[[Call], None]) -> None:
        self._spec = spec
        self._role = role
        self._meter = meter
        self._record = record
        self._known = prices.known(spec)
        self._price_schedule = prices.for_budgets(spec)
        self._last = Usage()  # of the last call that completed
        self._last_count = 0  # `count_tokens` of its prompt

    @asynccontextmanager
    async def chat(self, request: Json, step: str, longest: int | None, share: bool) -> AsyncIterator[Bill]:
        """Gives the request, limited to a reply that the budgets can pay for. `longest` is the model's own limit.

        With `share`, a tight day's budget is divided among the workers. Without, the call waits for all of it.
        """
        count = count_tokens(request["messages"], request.get("tools"))
        prompt = self._prompt_tokens(count)
        wanted = reply_length.asked(request) or longest or reply_length.thinking(request) + LONGEST_UNLISTED_REPLY
        if_killed = self._call(step, Usage(count, min(KILLED_REPLY, wanted)), 0, completed=False)
        costs = [self._price_schedule.most(prompt, tokens) for tokens in self._reply_lengths(request, wanted, share)]
        least, usual, most = costs
        with self._naming_the_ceiling():
            reservation, allowance = await self._meter.reserve(CostRange(least, usual, most, if_killed))
        bill = self._limited_bill(allowance, request, prompt, wanted, longest)
        started = time.monotonic()
        completed = False
        try:
            yield bill
            completed = True
        finally:
            call = None
            if bill.usage:
                call = self._call(step, bill.usage, time.monotonic() - started, completed)
            await asyncio.shield(self._settle(reservation, call))
        self._learn(bill.usage or Usage(), count)

    def _reply_lengths(self, request: Json, wanted: int, share: bool) -> list[int]:
        """The shortest reply that is worth a call, a usual one and the longest, in tokens."""
        thinking = reply_length.thinking(request)
        floor = 2 * reply_length.LEAST_THINKING if thinking else SHORTEST_REPLY
        shortest = max(floor, self._last.output_tokens)
        usual = max(USUAL_REPLY + thinking, shortest) if share else wanted
        return [min(tokens, wanted) * _choices(request) for tokens in (shortest, usual, wanted)]

    def _limited_bill(self, allowance: Allowance, request: Json, prompt: int, wanted: int, longest: int | None) -> Bill:
        """The bill, with a request whose longest reply the allowance pays for."""
        bill = Bill(allowance, request)
        rate = self._price_schedule.tier_for(prompt).output
        if not rate:
            return bill
        if allowance.bound:
            for_the_reply = allowance.usd - self._price_schedule.most(prompt, 0)
            bill.cut_at = int(for_the_reply * 1e6 / rate / _choices(request) + 1e-6)
        # Providers count the limit against their rate limits, so none is sent where the model's own is paid for.
        if bill.cut_at or not longest or reply_length.asked(request):
            bill.request = reply_length.limited(request, bill.cut_at or wanted)
        return bill

    def _prompt_tokens(self, count: int) -> int:
        """No fewer than the provider will count. Its figure for the last prompt covers what has not changed."""
        if self._last.input_tokens and count >= self._last_count:
            return max(count, self._last.input_tokens + int((count - self._last_count) * _PROMPT_MARGIN))
        return int(count * _PROMPT_MARGIN) + _PROMPT_OVERHEAD

    def _learn(self, usage: Usage, count: int) -> None:
        self._last, self._last_count = usage, count
        if usage.cost_usd and not self._known:  # what seemed a server of one's own is a gateway that bills
            self._price_schedule = prices.CEILING

    @asynccontextmanager
    async def agent_run(self, step: str, metered: bool) -> AsyncIterator[Bill]:
        """Hold money for one run of an agent. One that is not `metered`, as on a subscription, is only recorded."""
        unknown = Call(role=self._role, step=step, model=self._spec.name, budgeted=metered, completed=False)
        amounts = ALLOWANCES if metered else (0,)
        with self._naming_the_ceiling():
            reservation, allowance = await self._allow(amounts, unknown)
        bill = Bill(allowance)
        started = time.monotonic()
        try:
            yield bill
        finally:
            call = self._agents_call(step, bill, time.monotonic() - started)
            if not metered:
                call = replace(call, charged_usd=0, budgeted=False)
            await asyncio.shield(self._settle(reservation, call))

    def _agents_call(self, step: str, bill: Bill, seconds: float) -> Call:
        """A run that does not say all that it used is charged by the minute, up to what it was allowed."""
        usage = bill.usage or Usage()
        ended = bill.usage is not None and not bill.cut_short
        call = self._call(step, usage, seconds, completed=ended and not bill.failed)
        if call.cost_usd is not None or (ended and usage.input_tokens):
            return call
        minutes = seconds / 60
        if not (bill.failed and ended):
            minutes = math.ceil(minutes)
        by_time = min(round(minutes * AGENT_USD_PER_MINUTE, 8), bill.usd)
        return replace(call, charged_usd=max(call.charged_usd, by_time))

    async def _allow(self, amounts: tuple[float, ...], unknown: Call) -> tuple[str, Allowance]:
        """Reserve the first of these amounts that fits."""
        day_ends = None
        for usd in amounts:
            try:
                reservation, _ = await self._meter.reserve(CostRange(usd, usd, usd, replace(unknown, charged_usd=usd)))
                break
            except OverBudget as over:
                if usd == amounts[-1]:
                    raise
                day_ends = over.until
        return reservation, Allowance(usd, day_ends=day_ends)

    @contextmanager
    def _naming_the_ceiling(self) -> Iterator[None]:
        """Add to an OverBudget that the model is budgeted at the ceiling, if its price is unknown."""
        try:
            yield
        except OverBudget as over:
            if self._price_schedule != prices.CEILING or self._spec.is_agent:
                raise
            raise OverBudget(f"{over} {self._spec.name}: {prices.describe_price(self._spec)}.", over.until) from None

    def budgeted_cost(self, usage: Usage) -> float:
        """What the budgets would count for it."""
        cost = self._cost(usage)
        return self._price_schedule.cost(usage) if cost is None else cost

    def _call(self, step: str, usage: Usage, seconds: float, completed: bool) -> Call:
        return Call(
            role=self._role,
            step=step,
            model=self._spec.name,
            input_tokens=usage.input_tokens,
            output_tokens=usage.output_tokens,
            cached_tokens=usage.cached_tokens,
            seconds=round(seconds, 3),
            cost_usd=self._cost(usage),
            charged_usd=self.budgeted_cost(usage),
            completed=completed,
        )

    def _cost(self, usage: Usage) -> float | None:
        """By the user's price, else as reported, else by the listed price."""
        if self._known and (self._spec.price or usage.cost_usd is None) and usage.input_tokens:
            return self._known.cost(usage)
        return usage.cost_usd and round(usage.cost_usd, 8)

    async def _settle(self, reservation: str, call: Call | None) -> None:
        if call:
            self._record(call)
        await self._meter.settle(reservation, call)
        if call:
            await self._meter.emit("model_called", **call.as_event())
