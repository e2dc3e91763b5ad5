import asyncio
import io
import json
import sys

import pytest
from mcp import Client, StdioServerParameters

from tdr import extras, mcp_input
from tdr.digests import digest
from tdr.mcp import server
from tests.support.repos import write
from tests.support.rig import feature, files
from tests.support.web import ask

RISKY = "Rewrite the authentication and payment processing"


def session(target, *calls):
    async def talk():
        async with Client(target) as client:
            return [await client.call_tool(name, arguments) for name, arguments in calls]

    return asyncio.run(talk())


def call(rig, name, **arguments):
    return session(server(rig.home.root), (name, arguments))[0]


def test_the_sdks_client_plans_adds_and_verifies_over_stdio(rig):
    write(rig.repo, feature("double"))
    text, strays = "修复 README 里的错别字", []

    async def hear(message):
        strays.extend([message] * isinstance(message, Exception))

    async def talk():
        command = StdioServerParameters(command=sys.executable, args=["-m", "tdr", "mcp"], cwd=rig.repo)
        async with Client(command, message_handler=hear) as client:
            calls = {"plan": {"text": text}, "add": {"text": text}, "status": {}, "verify": {"tier": 1}}
            return [(await client.call_tool(*one)).structured_content for one in calls.items()]

    plan, added, status, verified = asyncio.run(talk())
    assert plan["flow"] == added["flow"] == "simplified" and plan["reasons"]
    assert [(task["task_id"], task["title"]) for task in status["tasks"]] == [(added["task_id"], text)]
    assert (verified["verdict"], strays) == ("accepted", [])


def test_a_request_comes_whole_with_its_hash_and_what_has_changed(rig):
    ask(rig, text="Dropped\n")
    rig.cli("reject", "1")
    text = "A line\n" * 10_000 + "a\u200bb\n"
    ask(rig, text=text)
    shown = call(rig, "evidence", task_id=1).structured_content
    request = shown["request"]
    assert (request["text"], request["hash"]) == (text, digest(text)) and "characters left out" in shown["spec"]
    assert "\n-Dropped\n" in request["changes"] and request["marked_text"].endswith("a<U+200B>b\n")


def test_half_an_emoji_in_a_task_loses_no_result(rig):
    rig.task(title="Cut \ud83d", description="Cut \ud83d")
    assert call(rig, "status").structured_content["tasks"][0]["title"].startswith("Cut")
    assert call(rig, "evidence", task_id=1).structured_content["description"] == "Cut <U+D83D>"


def test_these_are_all_the_tools_and_parameters():
    assert {tool.name: sorted(tool.input_schema["properties"]) for tool in asyncio.run(server().list_tools())} == {
        "plan": ["text"],
        "add": ["after", "flow", "priority", "text"],
        "status": ["limit"],
        "evidence": ["task_id"],
        "verify": ["allow", "base", "candidate", "kind", "tier"],
    }


@pytest.mark.parametrize("key", ["unprotect", "network", "budget_usd", "status", "yes", "fields", "home", "python"])
def test_other_keys_are_refused(rig, key):
    for result in session(server(rig.home.root), ("add", {"text": "Fix a typo", key: "1"}), ("verify", {key: "1"})):
        assert result.is_error and f"does not take {key}" in result.content[0].text
    assert not list(rig.home.tasks.iterdir())


@pytest.mark.parametrize("flow", [None, "A", "full", "advanced"])
def test_no_choice_of_flow_skips_the_approval_of_an_advanced_recommendation(rig, flow):
    session(server(rig.home.root), *[("plan", {"text": RISKY})] * (flow == "A"), ("add", {"text": RISKY, "flow": flow}))
    rig.cli("tick")
    told = call(rig, "evidence", task_id=1).structured_content
    assert (told["status"], told["request"]["kind"], rig.server.requests) == ("blocked", "flow", [])


def test_a_task_that_only_the_planner_model_calls_advanced_waits_too(rig):
    rig.models({"roles": rig.server.models()["roles"] | {"planner": rig.server.model()}})
    rig.server.script("plan", {"flow": "advanced", "reasons": ["It touches money."]})
    plan, _ = session(
        server(rig.home.root), ("plan", {"text": "Fix a typo"}), ("add", {"text": "Fix a typo", "flow": "A"})
    )
    rig.cli("tick")
    assert (plan.structured_content["flow"], rig.status()) == ("advanced", "blocked")
    assert [request.step for request in rig.server.requests] == ["plan"]


def test_verify_still_protects_tests_when_allowed_to_touch_them(rig):
    write(rig.repo, {"calc.py": "def add(a, b):\n    return 0\n", "tests/test_calc.py": "def test_add():\n    pass\n"})
    verdict = call(rig, "verify", tier=1, allow=["**"]).structured_content["verdict"]
    assert verdict in ("needs_approval", "rejected")


def test_evidence_and_status_tell_of_finished_work_and_put_the_person_first(rig):
    rig.server.script("code", files(feature("double")))
    rig.task()
    assert rig.cli("run", "1").status == 0
    rig.task("task-002", status="blocked")
    rig.task("task-003")
    told, status = (
        call(rig, "evidence", task_id="1").structured_content,
        call(rig, "status", limit=1).structured_content,
    )
    assert (
        told["evidence"]["verdict"] == "accepted" and "+def times" in told["diff"] and "suite" in told["evidence_page"]
    )
    assert [task["task_id"] for task in status["tasks"]] == ["task-002"]
    assert status["counts"] == {"blocked": 1, "pending": 1, "completed": 1}


@pytest.mark.parametrize(
    ("name", "arguments", "cause"),
    [
        ("evidence", {"task_id": "../config/models"}, "There is no task"),
        ("add", {"text": "Fix it", "after": [9]}, "There is no task"),
        ("add", {"text": "Fix it", "flow": "D"}, "is no flow"),
        ("plan", {"text": "x" * 200_001}, "over the limit"),
        ("verify", {"base": "--help"}, "is no commit"),
        ("verify", {"tier": 0}, "tier"),
        ("approve", {"task_id": 1}, "Unknown tool"),
    ],
)
def test_faults_are_tool_errors_with_their_message(rig, name, arguments, cause):
    result = call(rig, name, **arguments)
    assert result.is_error and cause in result.content[0].text


def test_a_missing_extra_gives_the_install_command(rig, monkeypatch):
    monkeypatch.setitem(extras.MODULES, "mcp", ("not_installed",))
    ran = rig.cli("mcp")
    assert (ran.status, ran.out) == (3, "") and "[mcp]" in ran.err


def test_a_huge_argument_is_refused_and_the_server_goes_on(rig):
    command = StdioServerParameters(command=sys.executable, args=["-m", "tdr", "mcp"], cwd=rig.repo)
    calls = [("add", {"text": "x" * 10_000_000}), ("verify", {"allow": ["x" * 300_000]}), ("status", {})]
    huge, long, status = session(command, *calls)
    assert huge.is_error and "limit of 4 MiB" in huge.content[0].text
    assert long.is_error and "allow is over the limit of 200,000 characters" in long.content[0].text
    assert status.structured_content["tasks"] == []


@pytest.mark.parametrize("layout", ['{"id": 7, "params": %s}', '{"params": %s, "jsonrpc": "2.0", "id": 7}'])
def test_the_id_of_a_huge_request_is_found_at_either_end(layout):
    params, refused = json.dumps({"id": 1, "text": "x" * (9 << 20), "more": {"id": 2}}), []

    async def refuse(request):
        refused.append(request)

    async def read():
        stream = io.BytesIO(f"{layout % params}\nnext\n".encode())
        return [line async for line in mcp_input.messages(stream, refuse)]

    assert (asyncio.run(read()), refused) == (["next\n"], [7])


def test_tasks_that_are_added_at_once_each_get_their_own_id(rig):
    titles = [f"Fix typo {number}" for number in range(8)]

    async def talk():
        async with Client(server(rig.home.root)) as client:
            return await asyncio.gather(*(client.call_tool("add", {"text": title}) for title in titles))

    ids = [result.structured_content["task_id"] for result in asyncio.run(talk())]
    assert [rig.read(task_id)["title"] for task_id in ids] == titles
