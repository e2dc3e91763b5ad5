"""What `tdr doctor` does with each model."""

import asyncio

import pytest

from tdr.errors import TdrError
from tdr.service.model_checkup import try_model
from tests.support.connections import only_the_stand_in as only_the_stand_in
from tests.support.model_server import REAL_NAMES, Say, failure, tool

pytestmark = pytest.mark.usefixtures("only_the_stand_in")


@pytest.fixture
def server(rig):
    return rig.server


def examine(rig, model):
    rig.models({"roles": {"executor": model}})
    project = rig.project()
    return asyncio.run(try_model(project, project.models().chain("executor")[0]))


def test_each_model_and_fallback_makes_a_tool_call_and_shows_its_limits_and_price(rig):
    primary, *others = (rig.server.model(name, wire=wire) for wire, name in REAL_NAMES.items())
    rig.models({"roles": {"executor": {"primary": primary, "fallback": others}}})
    rig.server.limit("qwen3", context=40_960)
    rig.server.script("*", lambda request: tool("read", path="note.txt") if len(request.messages) == 1 else "OK")
    ran = rig.cli("doctor", "--json")
    found = {check["name"].partition("/")[0]: check["detail"] for check in ran.json["checks"]}
    assert ran.status == 0 and not rig.server.refused and len(rig.server.requests) == 2 * len(REAL_NAMES)
    assert found["models"].startswith("Only the full and advanced flows use the reviewer, which has no model.")
    assert all("made a tool call" in found[f"model {wire}"] for wire in REAL_NAMES)
    assert all(words in found["model openrouter"] for words in ("1,000,000 tokens", "128,000 tokens", "$2 in"))
    assert "32,768 tokens (the model allows 40,960" in found["model ollama_chat"]


@pytest.mark.parametrize(
    ("say", "words"),
    [
        (tool("read", path="note.txt"), '"style": "tools"'),
        ("OK", "made no tool call"),
        (lambda request: Say("no tools here", status=400) if "tools" in request.body else "OK", "with no tools"),
    ],
)
def test_an_unlisted_model_is_offered_a_tool_and_needs_none(rig, say, words):
    rig.server.script("*", say)
    found = examine(rig, rig.server.model("unlisted", wire="deepseek"))
    assert words in found and "32,000 tokens (assumed" in found and "price unknown, so budgeted at $" in found


@pytest.mark.parametrize(
    ("say", "cause"),
    [
        (failure("bad_key"), "API key was not accepted"),
        (failure("no_quota"), "limit: 0"),
        (failure("content_filter"), "content filter"),
        ("I would rather talk.", 'no tool call, so it may need "style": "files"'),
    ],
)
def test_a_failure_is_given_with_its_cause(rig, say, cause):
    rig.server.script("*", say)
    with pytest.raises(TdrError) as raised:
        examine(rig, rig.server.model(REAL_NAMES["gemini"], wire="gemini"))
    assert all(words in str(raised.value) for words in (cause, '"roles.executor"', "Context: 1,048,576"))
