"""One HTTP request through litellm, read as it comes."""

import asyncio
from contextlib import aclosing
from typing import Any

from tdr.documents import Json
from tdr.models.exchange import Exchange
from tdr.models.faults import ModelFailed, UnreadableReply
from tdr.models.provider_error import ProviderError, read_error
from tdr.models.reply import Reply, Usage, count_tokens, finish_fault
from tdr.models.reply_builder import ReplyBuilder

DEADLINE_FACTOR = 10  # a reply that keeps arriving may take this many times the longest silence
_KEPT_CHUNKS = 20  # at each end of a stream, where its usage is


class Transfer:
    def __init__(self, litellm: Any, request: Json, silence: float) -> None:
        self._litellm = litellm
        self._request = request
        self._silence = silence
        self._loop = asyncio.get_running_loop()
        self._deadline = self._loop.time() + silence * DEADLINE_FACTOR
        self._timer = asyncio.timeout(silence)
        self._exchange = Exchange(self._on_activity)
        self._builder = ReplyBuilder()
        self._finish: str | None = None  # in litellm's word
        self._reported: Any = None  # litellm's usage, if the provider gave any
        self._cost: float | None = None
        self._billed = True

    @property
    def ended_unexplained(self) -> bool:
        """The stream announced its end and gave no reason, as some gateways always do."""
        raw = self._exchange.raw
        return raw.closed and not (raw.finish or raw.error)

    async def run(self) -> Reply | ProviderError:
        """The reply, or the provider's error. Raises ModelFailed or UnreadableReply at one of TDR's own limits."""
        exchange = self._exchange
        error = None
        try:
            with exchange.watching():
                async with self._timer:
                    await self._receive()
        except Exception as raised:
            error = raised
        finally:
            if exchange.response is not None:
                await exchange.response.aclose()  # which tells the provider to stop
        return self._outcome(error)

    def _outcome(self, error: Exception | None) -> Reply | ProviderError:
        exchange, raw = self._exchange, self._exchange.raw
        if exchange.too_long:
            raise exchange.too_long
        finish = raw.finish or self._finish
        if finish and self._is_settled(finish, error):
            return self._builder.reply(finish, raw)
        if self._timer.expired():
            raise self._timeout_fault()
        self._billed = exchange.accepted and bool(self._builder.size or self._reported or not raw.error)
        return read_error(exchange, error)

    def _is_settled(self, finish: str, error: Exception | None) -> bool:
        """What goes wrong after the provider has said why the reply ends changes nothing."""
        if self._exchange.raw.error or self.ended_unexplained:
            return False
        return error is None or self._timer.expired() or bool(finish_fault(finish))

    def _timeout_fault(self) -> ModelFailed | UnreadableReply:
        if self._timer.when() == self._deadline:
            return UnreadableReply(
                f"timed out: the reply was still not whole after {self._silence * DEADLINE_FACTOR:g} s"
            )
        return ModelFailed("transient", f"timed out: no whole reply, and nothing came for {self._silence:g} s")

    def _on_activity(self) -> None:
        if not self._timer.expired():
            self._timer.reschedule(min(self._loop.time() + self._silence, self._deadline))

    async def _receive(self) -> None:
        if self._request["stream"]:
            try:
                await self._receive_stream()
            except Exception:
                if not self._exchange.plain:
                    raise
            if not self._exchange.plain:
                return
        # After a plain answer to a request for a stream, this call is given that answer and sends nothing.
        request = {name: value for name, value in self._request.items() if name not in ("stream", "stream_options")}
        response = await self._litellm.acompletion(**request)
        self._finish = "stop"
        for choice in response.choices[:1]:
            self._builder.add(choice.message)
            self._finish = choice.finish_reason or "stop"
        self._reported = getattr(response, "usage", None)
        self._cost = response._hidden_params.get("response_cost")

    async def _receive_stream(self) -> None:
        async with aclosing(await self._litellm.acompletion(**self._request)) as stream:
            try:
                async for chunk in stream:
                    self._take(chunk, stream)
            finally:
                self._reported = self._reported or _usage_so_far(stream)
        # Its chunks say "stop" at any end; these are set only if the provider gave a reason.
        self._finish = stream.received_finish_reason or stream.intermittent_finish_reason

    def _take(self, chunk: Any, stream: Any) -> None:
        self._on_activity()
        for choice in chunk.choices[:1]:
            self._builder.add(choice.delta)
        self._exchange.require_within(self._builder.size)
        total = getattr(chunk, "usage", None) or chunk._hidden_params.get("usage")
        if total and _usage_so_far(stream):  # or the total is litellm's guess, from the chunks that are left
            self._reported, self._cost = total, getattr(total, "cost", None)
        # It keeps each chunk, and copies all the text at each one.
        del stream.chunks[_KEPT_CHUNKS:-_KEPT_CHUNKS]
        stream.response_uptil_now = ""

    def usage(self, whole: bool) -> Usage | None:
        """What the provider has probably billed. Of a reply that is not whole, it has not counted all."""
        if not self._billed:
            return None
        reported = self._reported
        prompt = getattr(reported, "prompt_tokens", 0)
        output = getattr(reported, "completion_tokens", 0) or 0
        details = getattr(reported, "prompt_tokens_details", None)
        cost = self._exchange.raw.cost_usd
        if not (whole and prompt):
            output = max(output, self._builder.size // 3)
        elif cost is None:
            cost = self._cost or None  # litellm also writes 0 for a price that it does not know
        return Usage(
            input_tokens=prompt or count_tokens(self._request["messages"], self._request.get("tools")),
            output_tokens=output,
            cached_tokens=getattr(details, "cached_tokens", 0) or 0,
            cost_usd=cost,
            cache_write_tokens=getattr(details, "cache_creation_tokens", 0) or 0,
        )


def _usage_so_far(stream: Any) -> Any:
    for chunk in reversed(stream.chunks):
        usage = getattr(chunk, "usage", None)
        if usage and usage.prompt_tokens:
            return usage
    return None
