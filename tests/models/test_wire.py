"""One call through litellm, against the strict stand-ins."""

import asyncio
import json

import pytest

from tdr.models import client, exchange, litellm_setup
from tdr.models.faults import ModelFailed, UnreadableReply
from tdr.roles.shrinking import shrink
from tests.support.connections import only_the_stand_in as only_the_stand_in
from tests.support.model_server import REAL_NAMES, Say, failure, tool

NAMES = {wire: (wire, name) for wire, name in REAL_NAMES.items()} | {
    "responses": ("openai", "responses/gpt-6-sol"),
    "bedrock": ("bedrock", "us.anthropic.claude-sonnet-5-5"),
    "xai": ("xai", "grok-4.7"),
}
FORMATS = pytest.mark.parametrize("kind", NAMES)
PATH = {"type": "object", "properties": {"path": {"type": "string"}}, "required": ["path"]}
TOOLS = [{"type": "function", "function": {"name": "read", "description": "Read a file.", "parameters": PATH}}]

pytestmark = pytest.mark.usefixtures("only_the_stand_in")


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


class Talk:
    """A conversation that any of the stand-ins may go on with."""

    def __init__(self, server):
        self.server, self.progress = server, client.Progress()
        self.messages = [{"role": "system", "content": "Rules"}, {"role": "user", "content": "Go"}]

    def send(self, kind, *replies, silence=60, **keys):
        self.server.script("*", *replies)
        provider, name = NAMES.get(kind, kind)
        model = self.server.model(name, wire=provider)
        options = model.pop("options", None) or {"api_key": "key"}
        request = model | options | {"messages": self.messages, "tools": TOOLS} | keys

        async def call():
            await litellm_setup.preload()
            return await client.send(request, silence=silence, progress=self.progress)

        reply, self.usage = asyncio.run(call())
        return reply

    def step(self, kind, say=None, **keys):
        reply = self.send(kind, say or tool("read", path="a.py"), **keys)
        self.messages.append(json.loads(json.dumps(reply.message)))  # as after a pause
        self.messages += [
            {"role": "tool", "tool_call_id": call.id, "content": "x = 1\n" * 40} for call in reply.tool_calls
        ]
        return reply

    def fault(self, kind, *replies, **keys):
        with pytest.raises((ModelFailed, UnreadableReply)) as raised:
            self.send(kind, *replies, **keys).require_whole()
        return getattr(raised.value, "kind", "unreadable"), str(raised.value)

    @property
    def sent(self):
        return json.dumps(self.server.requests[-1].body)


@pytest.fixture
def talk(server):
    return Talk(server)


@FORMATS
@pytest.mark.parametrize("streaming", ["yes", "ignored", slow("refused"), slow("without options")])
def test_calls_and_usage_arrive_whole_and_are_paid_once_however_the_server_streams(talk, server, kind, streaming):
    server.streaming = streaming
    calls = [("read", {"path": "中文.py"}), ("read", {"path": "b.py"})]
    first = talk.step(kind, Say("Looking.", tools=calls))
    assert [(call.name, json.loads(call.arguments)) for call in first.tool_calls] == calls
    text = "print('<think>')\n"
    reply = talk.send(kind, Say(text, input_tokens=1000, output_tokens=50, cached_tokens=400))
    reply.require_whole()
    assert (first.text, reply.text) == ("Looking.", text) and "x = 1" in server.requests[-1].last
    assert len(server.billed) == 2 and len(server.refused) <= (streaming in ("refused", "without options"))
    cached = 0 if kind == "ollama_chat" else 400
    assert (talk.usage.input_tokens, talk.usage.output_tokens, talk.usage.cached_tokens) == (1000, 50, cached)


@pytest.mark.parametrize("streaming", ["yes", "ignored"])
@pytest.mark.parametrize(
    ("kind", "usd"), [("anthropic", 0.003), ("openai", 0.003), ("responses", 0.003), ("openrouter", 0.0011)]
)
def test_the_cost_is_the_providers_or_the_listed_one(talk, server, kind, usd, streaming):
    server.streaming = streaming
    talk.send(kind, Say("hi", input_tokens=1000, output_tokens=100))
    assert talk.usage.cost_usd == pytest.approx(usd)


@pytest.mark.parametrize("provider", ["openai", "azure"])
def test_a_model_that_litellm_itself_sends_to_the_responses_api_works(talk, server, provider):
    for _ in range(2):
        talk.step((provider, "gpt-6-sol"), reasoning_effort="high", max_tokens=500)
    assert "/responses" in server.requests[1].path and "encrypted_content" in talk.sent and not server.refused
    assert (talk.usage.input_tokens, talk.usage.output_tokens) == (100, 20)


@pytest.mark.slow
@pytest.mark.parametrize("provider", ["azure", "groq", "mistral", "hosted_vllm", "together_ai", "litellm_proxy"])
@pytest.mark.parametrize("streaming", ["yes", "ignored"])
def test_other_providers_of_the_openai_format_take_over_a_conversation(talk, server, provider, streaming):
    talk.step("gemini")
    server.streaming = streaming
    for _ in range(2):
        assert talk.step((provider, "some-model")).tool_calls
    assert not server.refused and len(server.billed) == 3


def test_half_an_emoji_does_not_spoil_a_plain_reply(talk, server):
    server.streaming = "ignored"
    assert talk.send("openai", "a \ud83d").text.startswith("a ") and len(server.requests) == 1


def test_a_conversation_passes_from_each_format_to_the_next_and_back(talk, server):
    for kind in [*NAMES, *reversed(NAMES)]:
        talk.step(kind)
    assert not server.refused and len(server.billed) == 2 * len(NAMES)


@pytest.mark.parametrize("streaming", ["yes", "ignored"])
@pytest.mark.parametrize(
    ("kind", "sign"),
    [
        ("anthropic", '"signature"'),
        ("openrouter", '"signature"'),
        ("deepseek", '"reasoning_content": "Let me look at what is asked."'),
        ("gemini", "Pz8+Pg=="),
        ("responses", "encrypted_content"),
    ],
)
def test_reasoning_goes_back_to_its_author(talk, server, kind, sign, streaming):
    server.streaming = streaming
    for _ in range(3):
        talk.step(kind)
    assert talk.sent.count(sign) == 2 and not server.refused


@FORMATS
def test_a_shortened_history_is_valid(talk, server, kind):
    for _ in range(4):
        talk.step(kind)
    assert shrink(talk.messages)
    talk.step(kind)
    del talk.messages[2:4]
    talk.step(kind)
    assert not server.refused


@pytest.mark.parametrize("kind", ["anthropic", "openrouter"])
def test_only_the_thinking_that_followed_a_dropped_complaint_is_left_out(talk, server, kind):
    talk.step(kind, Say(tools=[("read", {})], thinking="Before."))
    talk.messages.append({"role": "user", "content": "Your last reply was not usable."})
    talk.step(kind, Say(tools=[("read", {})], thinking="Under it."))
    del talk.messages[4]
    talk.step(kind, Say(tools=[("read", {})], thinking="After."))
    talk.step(kind)
    assert [word in talk.sent for word in ("Before.", "Under it.", "After.")] == [True, False, True]
    assert not server.refused


def test_thinking_that_is_refused_all_the_same_is_left_out_from_then_on(talk, server):
    talk.step("anthropic")
    talk.messages[2]["thinking_blocks"][0]["signature"] = "of another account"
    for _ in range(3):
        talk.step("anthropic")
    assert len(server.refused) == 1 and talk.sent.count('"signature"') == 2


def test_a_server_that_wants_reasoning_under_any_name_gets_it(talk, server):
    talk.step("anthropic")
    for _ in range(2):
        talk.step(("openai", "house-model"), api_base=f"{server.url}/deepseek/v1")
    assert len(server.refused) == 1 and len(server.billed) == 3


@pytest.mark.parametrize("kind", [kind for kind in NAMES if kind != "gemini"])
@pytest.mark.parametrize("arguments", ['{"path": "a.py" oops', slow("[1]"), slow('{"path": "a\nb"}')])
def test_arguments_that_are_no_json_object_reach_the_toolbox_and_leave_the_history(talk, server, kind, arguments):
    (call,) = talk.step(kind, Say(tools=[("read", arguments)])).tool_calls
    talk.step(kind)
    assert call.arguments == arguments and not server.refused


@FORMATS
def test_a_damaged_history_is_mended(talk, server, kind):
    calls = [{"id": f"a.b/{n}" * 20, "type": "function", "function": {"name": "x y", "arguments": ""}} for n in (1, 2)]
    talk.messages += [
        {"role": "assistant", "content": " ", "tool_calls": calls},
        {"role": "tool", "tool_call_id": calls[1]["id"], "content": ""},
        {"role": "tool", "tool_call_id": "stray", "content": "stray"},
    ]
    talk.step(kind)
    assert not server.refused and "not run" in talk.sent and "stray" not in talk.sent


@pytest.mark.parametrize("streaming", ["yes", slow("ignored")])
@pytest.mark.parametrize(
    ("kind", "say", "expected", "words"),
    [
        *((kind, failure("refusal"), "refused", "refused") for kind in ("openai", "responses", "anthropic")),
        *(
            (kind, failure("content_filter"), "refused", "content filter")
            for kind in ("openai", "responses", "bedrock")
        ),
        ("gemini", failure("content_filter"), "refused", "SAFETY"),
        ("gemini", Say(raw=b'{"promptFeedback": {"blockReason": "BLOCKLIST"}}'), "refused", "BLOCKLIST"),
        ("gemini", failure("bad_arguments"), "unreadable", "JSON"),
        ("anthropic", Say("a", finish="model_context_window_exceeded"), "overflow", "context window"),
        ("deepseek", Say("a", finish="insufficient_system_resource"), "transient", "insufficient_system_resource"),
        *((kind, Say("half", truncated=True), "unreadable", "length limit") for kind in NAMES),
    ],
)
def test_a_finish_reason_is_named_and_the_reply_is_paid_for(talk, server, kind, say, expected, words, streaming):
    server.streaming = streaming
    fault, reason = talk.fault(kind, say)
    assert fault == expected and words in reason and talk.progress.usage.input_tokens


@FORMATS
def test_a_bad_key_is_named_and_costs_nothing(talk, server, kind):
    server.key = "another"
    fault, reason = talk.fault(kind, "hi")
    assert fault == "unavailable" and "key" in reason.lower()
    assert talk.progress.usage is None and len(server.requests) == 1


@pytest.mark.parametrize(
    ("say", "expected"),
    [
        (Say("The response was filtered by the content management policy.", status=400), "refused"),
        (Say("Failed to call a function.", status=400, error={"code": "tool_use_failed"}), "unreadable"),
        (Say(raw=b'{"error": {"code": 429, "message": "Slow down"}}'), "limited"),
        (Say("upstream is unhappy", status=400), "rejected"),
    ],
)
def test_an_error_is_named_by_its_words(talk, server, say, expected):
    assert talk.fault("openai", say)[0] == expected
    assert talk.progress.usage is None and len(server.requests) == 1


@FORMATS
@pytest.mark.parametrize("how", ["stream_error", "stream_drop", "stream_end"])
def test_a_stream_that_breaks_off_is_no_reply_and_is_charged_for(talk, server, kind, how):
    assert talk.fault(kind, failure(how, text="word " * 60))[0] == "transient"
    assert talk.progress.usage.output_tokens >= 60 and len(server.requests) == 1


def test_a_gateway_whose_streams_have_no_finish_reason_is_then_asked_plainly(talk, server):
    chunk = {"id": "1", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"content": "hi"}}]}
    assert talk.fault("deepseek", Say(raw=f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n".encode()))[0] == "transient"
    assert talk.send("deepseek", "hi").text == "hi" and not server.requests[1].body.get("stream")


@pytest.mark.slow
@FORMATS
def test_a_reply_may_think_for_longer_than_the_timeout(talk, kind):
    talk.send(kind, "warm")
    assert talk.send(kind, Say("done", think=3), silence=2).text == "done"


def test_a_server_that_refuses_stream_options_gets_a_stream_once_a_plain_reply_is_late(talk, server):
    server.streaming = "without options"
    talk.send("openai", "warm")
    assert talk.fault("openai", Say(think=60), silence=0.2)[0] == "transient"
    assert talk.send("openai", "done").text == "done" and server.requests[-1].body["stream"]


def test_silence_in_mid_stream_is_a_stall(talk):
    talk.send("anthropic", "warm")
    fault, reason = talk.fault("anthropic", failure("stall", input_tokens=900, cached_tokens=800), silence=1)
    assert fault == "transient" and "nothing came for 1 s" in reason and talk.progress.usage.cached_tokens == 800


@pytest.mark.parametrize("start", [b'{"id": "', b'data: {"id": "'])
def test_a_body_or_an_event_that_trickles_is_a_stall(talk, start):
    talk.send("openai", "warm")
    fault, reason = talk.fault("openai", Say(raw=start + b"x" * 9000, trickle=True), silence=0.5)
    assert fault == "transient" and "nothing came for 0.5 s" in reason


@pytest.mark.slow
def test_a_reply_that_never_ends_meets_the_deadline(talk):
    talk.send("anthropic", "warm")
    assert talk.fault("anthropic", Say(think=600), silence=1) == (
        "unreadable",
        "timed out: the reply was still not whole after 10 s",
    )


def test_the_size_limit_is_on_a_streams_text_and_not_on_its_framing(talk, monkeypatch):
    def stream(*lines):
        end = {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
        return Say(raw="".join([*lines, f"data: {json.dumps(end)}\n\n"]).encode())

    def words(text):
        return f"data: {json.dumps({'choices': [{'index': 0, 'delta': {'content': text}}]})}\n\n"

    padding = [f": {' ' * (1 << 20)}\n\n"] * 9
    assert talk.send("openai", stream(*padding, *[words("0, 0, ")] * 150)).text == "0, 0, " * 150
    assert talk.usage.output_tokens == 300
    assert "8 MiB" in talk.fault("openai", stream(*[words("x" * (1 << 20))] * 9))[1]
    monkeypatch.setattr(exchange, "MAX_STREAM_MIB", 5)
    assert "5 MiB" in talk.fault("openai", stream(*padding))[1]


@pytest.mark.parametrize("kind", ["openai", "anthropic", "bedrock"])
def test_a_reply_limit_above_the_servers_is_lowered_to_it(talk, server, kind):
    server.limit(output=16384)
    for _ in range(2):
        talk.send(kind, "hi", max_tokens=100_000)
    assert "16384" in talk.sent and (len(server.refused), len(server.billed)) == (1, 2)


def test_a_reply_limit_gives_way_to_a_small_context_until_it_is_the_prompt_that_is_too_long(talk, server):
    server.limit(context=4096)
    assert talk.send("openai", "hi", max_tokens=32_000).text == "hi"
    talk.messages[1]["content"] = "word " * 3000
    assert talk.fault("openai", "hi", max_tokens=32_000)[0] == "overflow" and len(server.billed) == 1


def test_a_reply_limit_goes_under_the_name_that_the_server_wants(talk, server):
    talk.send("openai", "hi", max_tokens=500)
    assert server.requests[0].body["max_completion_tokens"] == 500
    demand = Say("'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.", status=400)
    talk.send(
        ("openai", "deployment"), lambda request: demand if "max_tokens" in request.body else "hi", max_tokens=500
    )
    assert server.requests[-1].body["max_completion_tokens"] == 500


@pytest.mark.parametrize(
    "keys", [{"reasoning_effort": "high"}, {"thinking": {"type": "enabled", "budget_tokens": 9000}}]
)
def test_thinking_never_raises_the_reply_limit(talk, server, keys):
    talk.send(("anthropic", "claude-haiku-4-5"), "hi", max_tokens=2000, **keys)
    assert {request.body["max_tokens"] for request in server.requests} == {2000}
