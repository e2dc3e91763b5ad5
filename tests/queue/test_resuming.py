"""A conversation goes on after a pause, a budget stop or a kill, and no completed call is paid for again."""

import asyncio
import itertools
import json
import os

import msgspec
import pytest

from tdr.documents import write_json
from tdr.languages.leftovers import litter
from tdr.queue import saved
from tdr.roles.edits import TurnEdits
from tdr.roles.turn import Turn
from tdr.workspace.mirror import Mirror
from tests.support.impatience import tick_after_the_pause
from tests.support.model_server import Say, tool
from tests.support.repos import commit, git
from tests.support.rig import DOUBLE, DOUBLE_TEST, PASS, SPEC, until

LIMIT = Say(status=429, headers={"retry-after": "3600"})
HELD_OUT = "from double import double\n\n\ndef test_held():\n    assert double(31337) == 62674\n"


def with_tools(rig, **keys):
    rig.models(rig.server.models(style="tools", **{"price": {"input": 1, "output": 1}} | keys))


def assert_each_request_extends_the_last(requests):
    for earlier, later in itertools.pairwise(requests):
        assert later.messages[: len(earlier.messages)] == earlier.messages


def test_a_pause_keeps_the_conversation_and_its_edits_although_the_base_moves(rig):
    with_tools(rig)
    append = tool("run", command="echo line >> notes.md")
    rig.server.script("code", append, LIMIT, tool("read", path="notes.md"), "Done.")
    rig.task(kind="docs")
    assert "paused" in rig.cli("tick").out
    commit(rig.repo, {"other.md": "Mine.\n"})
    tick_after_the_pause(rig)

    assert (rig.accepted("notes.md"), rig.accepted("other.md")) == ("line", "Mine.")
    assert_each_request_extends_the_last(rig.server.requests)
    assert (rig.server.requests[-1].last, len(rig.server.billed), rig.read()["current_iteration"]) == ("line", 3, 0)
    assert [page.name for page in (rig.home.logs / "task-001").glob("0*")] == ["01-code.md"]
    assert "echo line" in rig.page("01-code.md") and "Done." in rig.page("01-code.md")


def test_after_a_budget_stop_it_goes_on_and_hears_the_persons_note(rig):
    with_tools(rig, price={"input": 0, "output": 1000})
    rig.server.script("code", Say(tools=[("write", {"path": "a.md", "content": "A\n"})], output_tokens=600), "Done.")
    rig.task(kind="docs", budget_usd=1)
    rig.cli("tick")
    assert rig.status() == "blocked"
    (rig.home.tasks / "task-001.json").write_text(json.dumps(rig.read() | {"budget_usd": 5}))
    rig.cli("retry", "1", "--note", "Keep it short.")
    rig.cli("tick")
    assert rig.accepted("a.md") == "A" and len(rig.server.requests) == 2
    assert_each_request_extends_the_last(rig.server.requests)
    assert "Keep it short." in rig.server.requests[1].last


@pytest.mark.slow
def test_every_role_resumes_and_held_out_tests_stay_out_of_the_mirror(rig):
    with_tools(rig)
    look = tool("read", path=".")
    tests = {"tests/test_double.py": DOUBLE_TEST, "tests/test_tdr_holdout.py": HELD_OUT}
    write_tests = Say(tools=[("write", {"path": path, "content": text}) for path, text in tests.items()])
    rig.server.script("spec", look, LIMIT, SPEC | {"waive_properties": "It is one multiplication."})
    rig.server.script("tests", write_tests, LIMIT, "Done.")
    rig.server.script("code", tool("write", path="double.py", content=DOUBLE), LIMIT, "Done.")
    rig.server.script("audit", look, LIMIT, PASS, look, LIMIT, "Nothing breaks it.")
    rig.task(flow="advanced")
    for day_usd in range(100, 107):
        rig.settings(budget={"day_usd": day_usd})  # new settings have the work verified again
        rig.cli("tick")
        if rig.status() == "blocked":
            rig.cli("approve", "1")

    assert rig.landed() == ["task-001"], rig.cli("status").out
    assert [call.step for call in rig.server.billed] == ["spec"] * 2 + ["tests"] * 2 + ["code"] * 2 + ["audit"] * 4
    assert "31337" in rig.page("holdout.json")
    objects = git(rig.home.mirror, "cat-file", "--batch-all-objects", "--batch-check=%(objecttype) %(objectname)")
    blobs = [line.split()[1] for line in objects.splitlines() if line.startswith("blob")]
    assert not any("31337" in git(rig.home.mirror, "cat-file", "blob", blob) for blob in blobs)


@pytest.mark.slow
def test_after_a_kill_it_goes_on_and_every_figure_has_the_killed_call(rig):
    with_tools(rig, price={"input": 100, "output": 100})
    rig.server.script("code", tool("run", command="echo line >> notes.md"), Say(delay=600), "Done.")
    rig.task(kind="docs")
    tick = rig.spawn("tick")
    until(lambda: len(rig.server.requests) == 2)
    assert rig.cli("status", "--json").json["spend"]["today_usd"] == 0.012
    tick.kill()
    tick.wait()

    def figures():
        view = rig.cli("status", "--json").json
        logged = sum(event["cost_usd"] for event in rig.events("model_called"))
        shown = view["spend"]["today_usd"], view["tasks"][0]["cost_usd"], rig.read()["result"]["cost_usd"], logged
        (usd,) = {round(usd, 6) for usd in shown}
        return usd

    after_the_kill = figures()
    assert 0.2 < after_the_kill < 1
    rig.cli("tick")
    assert rig.accepted("notes.md") == "line" and len(rig.server.requests) == 3
    assert_each_request_extends_the_last(rig.server.requests)
    assert figures() == json.loads(rig.page("evidence.json"))["task"]["cost_usd"] == round(after_the_kill + 0.012, 6)


def test_edits_of_every_kind_reach_a_new_tree(repo, tmp_path, monkeypatch):
    monkeypatch.setattr("tdr.roles.edits.MAX_EDITS_MIB", 1)
    commit(repo, {"gone.txt": "x", "folder/a.txt": "x", "file": "x", ".gitignore": "*.log\n"})
    secret = "q7Lm2Vx9Rt4Zp8Kd3Wn6"
    monkeypatch.setenv("DEPLOY_TOKEN", secret)
    outside = tmp_path / "outside"
    outside.mkdir()
    (outside / "a.txt").write_text("The user's own.")

    async def carry():
        mirror, turn = await Mirror.open(tmp_path / "mirror.git"), Turn()
        base = git(repo, "rev-parse", "HEAD")
        await mirror.fetch(repo, base)
        async with mirror.tree(base, litter()) as tree:
            edits = TurnEdits(tree, turn)
            await edits.restore()
            for name in ("gone.txt", "file", "folder/a.txt"):
                (tree.path / name).unlink()
            (tree.path / "folder").rmdir()
            (tree.path / "folder").symlink_to(outside)
            for name, content in {
                "file/中 b": b"\xff\0\r\n",
                "named.log": "x",
                "big": b"x" * 2**21,
                "leak": secret,
            }.items():
                tree.write(name, content)
            (tree.path / "file/中 b").chmod(0o755)
            edits.watch(["named.log", "../elsewhere"])
            await edits.keep()
        assert turn.not_kept == ["big"] and "own" not in str(turn.edits) and secret not in str(turn)
        write_json(tmp_path / "turn.json", msgspec.to_builtins(turn))
        async with mirror.tree(base, litter()) as tree:
            await TurnEdits(tree, msgspec.convert(saved.read_saved(tmp_path / "turn.json"), Turn)).restore()
            assert (tree.path / "file/中 b").read_bytes() == b"\xff\0\r\n" and os.access(
                tree.path / "file/中 b", os.X_OK
            )
            assert (tree.path / "folder").readlink() == outside and (tree.path / "named.log").exists()
            assert not (tree.path / "gone.txt").exists() and (tree.path / "leak").read_text() == secret

    asyncio.run(carry())
    assert (outside / "a.txt").read_text() == "The user's own."
