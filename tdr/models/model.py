"""One model at work for one role: its quick tries, whether it is called through litellm or is an agent CLI."""

from collections.abc import Callable
from functools import partial
from typing import TypeVar

from tdr.documents import Json
from tdr.languages.environments.environment import Environment
from tdr.models import local, reply_length, request, retries
from tdr.models.agent_run import run_once
from tdr.models.call_context import CallContext
from tdr.models.faults import ModelFailed
from tdr.models.fitting import RequestFitter
from tdr.models.reply import Reply
from tdr.workspace.tree import Tree

T = TypeVar("T")


class Model:
    """One model, at work for one role. Its methods raise ModelFailed once it has had its tries."""

    def __init__(self, context: CallContext, *, has_fallback: bool, was_down: bool) -> None:
        self.spec = context.spec
        self.name = context.spec.name
        self.small = context.spec.is_local
        self.limits = context.limits
        self.style = context.limits.style
        self.context_tokens = context.limits.context_tokens
        self.answered = False  # it has given a usable reply
        self._context = context
        self._has_fallback = has_fallback
        self._was_down = was_down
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
        """What `read` makes of the model's reply. It raises UnreadableReply to have the model asked again.

        `shrink` shortens `messages` in place when they overflow the context, and says whether it could.
        `schema` and `temperature` apply to small models only.
        """
        common = await request.build_request(self._context, step, tools, max_tokens)
        fitter = RequestFitter(messages, shrink, self._reply_tokens)

        async def ask(faults: list[ModelFailed]) -> T:
            asked = request.for_try(self.spec, common, messages, faults, temperature, schema)
            if fitter.reply_tokens:
                asked = reply_length.limited(asked, fitter.reply_tokens)
            reply = await self._send(asked, step, fitter)
            reply.require_whole()
            return read(reply)

        result = await self._tries(step, fitter.make_room).run(ask)
        self.answered = True
        self._reply_tokens = fitter.reply_tokens
        return result

    async def _send(self, asked: Json, step: str, fitter: RequestFitter, share: bool = True) -> Reply:
        """A reply that the budget cut off stops the work, unless the call had only its share of the day's."""
        async with (
            local.turn(self.small),
            self._context.account.chat(asked, step, self.limits.output_tokens, share) as bill,
        ):
            fitter.sent = bill.request
            reply = await request.send_request(self._context, bill.request, bill)
        if not (reply.truncated and bill.is_spent):
            return reply
        if bill.allowance.bound != "share":
            raise bill.used_up(self.name)
        return await self._send(asked, step, fitter, share=False)

    async def work(
        self,
        prompt: str,
        *,
        step: str,
        read: Callable[[str], T],
        environment: Environment,
        tree: Tree,
        readonly: bool = False,
        network: bool = False,
    ) -> T:
        """Run an agent CLI on the tree, in the sandbox, and give what `read` makes of its last words."""

        async def ask(faults: list[ModelFailed]) -> T:
            words = await run_once(
                self._context,
                prompt,
                faults,
                step=step,
                environment=environment,
                tree=tree,
                readonly=readonly,
                network=network,
            )
            return read(words)

        return await self._tries(step).run(ask)

    def _tries(self, step: str, make_room: Callable[[ModelFailed], bool] = lambda fault: False) -> retries.Tries:
        was_down = self._was_down and not self.answered
        return retries.Tries(partial(self._report, step), self._has_fallback, self.spec.is_agent, was_down, make_room)

    async def _report(self, step: str, fault: ModelFailed) -> None:
        where = {"role": self._context.role, "step": step, "model": self.name}
        await self._context.meter.emit(
            "model_failed", **where, fault=fault.kind, reason=str(fault), http_status=fault.http_status
        )
