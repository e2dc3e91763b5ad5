"""One call through litellm: a history in no provider's format goes in, and a reply comes out. No retry, no budget."""

from dataclasses import dataclass, replace

from tdr.documents import Json
from tdr.models import ollama, replay
from tdr.models.faults import ModelFailed
from tdr.models.litellm_setup import library
from tdr.models.reply import Reply, Usage
from tdr.models.transfer import Transfer
from tdr.models.workarounds import Workarounds


@dataclass
class Progress:
    """What a call has used so far. None while the provider has taken on nothing that it would bill."""

    usage: Usage | None = None


async def send(request: Json, *, silence: float = 600, progress: Progress | None = None) -> tuple[Reply, Usage]:
    """Ask a model, with the arguments of `litellm.acompletion`. Raises ModelFailed or UnreadableReply.

    `silence` is the longest wait, in seconds, for a sign of life. However the call ends, `progress` has what it used.
    A request is sent again only if the server refused it, which costs nothing, and said what to change.
    """
    progress = progress or Progress()
    request = {"timeout": silence + 5} | request | {"max_retries": 0, "drop_params": True}
    if ollama.serves(request["model"]):
        request = ollama.adapt(request, library())
    workarounds = Workarounds.recall(request)
    while True:
        sent, mark = _prepared(request, workarounds)
        transfer = Transfer(library(), sent, silence)
        outcome = None
        try:
            outcome = await transfer.run()
        except ModelFailed:  # silence, which in a plain reply may be thought: the next call tries a stream
            replace(workarounds, no_stream=False).remember(request)
            raise
        finally:
            progress.usage = transfer.usage(whole=isinstance(outcome, Reply))
        if isinstance(outcome, Reply):
            workarounds.remember(request)
            return replace(outcome, message=outcome.message | {replay.MARK: mark}), progress.usage or Usage()
        if transfer.ended_unexplained:
            replace(workarounds, no_stream=True).remember(request)
        extended = None if progress.usage else workarounds.extended(outcome, sent)
        if extended is None:
            raise outcome.fault()
        workarounds = extended


def _prepared(request: Json, workarounds: Workarounds) -> tuple[Json, Json]:
    """The request as it is sent, and the mark for its reply."""
    history = replay.replay_messages(
        request, without_reasoning=workarounds.without_reasoning, fill_reasoning=workarounds.fill_reasoning
    )
    if "claude" in request["model"] or request["model"].startswith("anthropic/"):
        replay.mark_cache(history.messages)
    return workarounds.apply(request) | {"messages": history.messages}, history.mark
