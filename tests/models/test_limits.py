import asyncio

import pytest

from tdr.models import catalog, limits, ollama, prices
from tdr.models.faults import NoModelLeft
from tdr.models.spec import ModelSpec
from tests.support.connections import only_the_stand_in as only_the_stand_in
from tests.support.model_server import Say, tool

pytestmark = pytest.mark.usefixtures("only_the_stand_in")


def price_of(name):
    return prices.known(ModelSpec(model=name))


def limits_of(**keys):
    return asyncio.run(limits.limits_of(ModelSpec(**keys)))


@pytest.mark.parametrize(
    ("name", "original", "priced"),
    [
        ("openrouter/anthropic/claude-sonnet-5.5", "claude-sonnet-5-5", True),
        ("openrouter/anthropic/claude-haiku-4.5:nitro", "claude-haiku-4-5", True),
        ("openrouter/google/gemini-3.8-flash", "gemini/gemini-3.8-flash", True),
        ("openrouter/x-ai/grok-4.7", "xai/grok-4.7", True),
        ("bedrock/converse/xx.anthropic.claude-haiku-4-5-20251001-v1:0", "claude-haiku-4-5", True),
        ("bedrock/arn:aws:bedrock:r:1:inference-profile/us.anthropic.claude-sonnet-5-5", "claude-sonnet-5-5", True),
        ("vertex_ai/claude-sonnet-5-5@20990101", "claude-sonnet-5-5", True),
        ("azure/gpt-6-sol-2099-01-01", "gpt-6-sol", True),
        ("openai/claude-sonnet-5-5", "claude-sonnet-5-5", False),
    ],
)
def test_a_resold_model_has_the_limits_of_the_original(name, original, priced):
    found, facts = limits_of(model=name), catalog.entry(original)
    assert (found.context_tokens, found.output_tokens) == (facts["max_input_tokens"], facts["max_output_tokens"])
    assert found.style == "tools" and price_of(name) == (price_of(original) if priced else None)


@pytest.mark.parametrize("name", ["openrouter/anthropic/claude-sonnet-9", "openrouter/openai/gpt-oss-120b"])
def test_a_model_known_by_its_family_or_other_hosts_gets_tools_and_no_price(name):
    found = limits_of(model=name)
    assert found.style == "tools" and found.context_tokens > 100_000 and not price_of(name)


def test_a_deployment_is_known_by_its_base_model_and_the_users_word_wins():
    assert limits_of(model="azure/ours").context_tokens == 32_000
    assert limits_of(model="azure/ours", options={"base_model": "azure/gpt-6-sol"}).style == "tools"
    found = limits_of(model="anthropic/claude-sonnet-5-5", style="files", context_tokens=9000, max_tokens=70)
    assert (found.style, found.context_tokens, found.output_tokens) == ("files", 9000, 70)


@pytest.mark.parametrize("name", ["us.anthropic.claude-sonnet-5-5", "converse/xx.anthropic.claude-sonnet-9-v1:0"])
def test_bedrock_is_asked_for_the_models_whole_reply(server, ledger, name):
    server.script("code", Say("long", output_tokens=9000))
    assert ledger.ask(server.model(name, wire="bedrock")) == "long" and len(server.requests) == 1


def test_the_reply_limit_leaves_room_for_the_prompt(server, ledger):
    server.limit(context=20_000)
    server.script("code", "hi")
    ledger.ask(server.model(context_tokens=20_000, max_tokens=20_000), [{"role": "user", "content": "word " * 4000}])
    assert not server.refused


@pytest.mark.parametrize(
    ("sizes", "keys", "style", "num_ctx"),
    [
        ({"context": 262_144}, {}, "tools", 32_768),
        ({"context": 262_144}, {"context_tokens": 65_536}, "tools", 65_536),
        ({"context": 262_144}, {"options": {"num_ctx": 16_384}}, "tools", 16_384),
        ({"context": 8192, "tools": False}, {"context_tokens": 65_536}, "files", 8192),
    ],
)
def test_ollamas_server_says_what_its_model_can_do(server, sizes, keys, style, num_ctx):
    server.limit(**sizes)
    found = limits_of(**server.model("qwen3", wire="ollama", **keys))
    assert (found.style, found.options) == (style, {"num_ctx": num_ctx}) and found.context_tokens < num_ctx


def test_a_modelfile_or_the_cloud_chooses_the_context():
    answer = {"model_info": {"llama.context_length": 131_072}, "template": "{{ .Tools }}"}
    assert ollama._read(answer | {"parameters": 'stop "x"\nnum_ctx      65536'}) == ollama.ModelInfo(
        True, 131_072, 65_536
    )
    assert ollama._read(answer | {"remote_host": "https://ollama.com"}).context == 131_072
    assert ollama._read({"model_info": [], "capabilities": 3}).context == ollama.USUAL_CONTEXT


@pytest.mark.parametrize("wire", ["ollama", "ollama_chat"])
def test_ollama_reads_the_whole_of_a_long_prompt_or_it_is_an_overflow(server, ledger, wire):
    server.script("code", lambda request: tool("read") if "FIRST" in request.text else "cut")
    model = server.model("unlisted", wire=wire)
    reply = ledger.ask(model, [{"role": "user", "content": "FIRST" + " word" * 9000}], read=lambda reply: reply)
    assert reply.tool_calls and server.requests[0].body["truncate"] is False
    with pytest.raises(NoModelLeft, match=r"Ollama would cut it.*context_tokens"):
        ledger.ask(model, [{"role": "user", "content": " word" * 30_000}])
    assert len(server.requests) == 1 and ledger.named("model_failed")[0]["fault"] == "overflow"
