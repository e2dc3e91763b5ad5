import asyncio
import dataclasses
import inspect
import subprocess
import sys

import pytest

import tdr
from tests.support.repos import git, write
from tests.support.rig import feature, files


def python(code):
    return subprocess.run([sys.executable, "-c", code], check=True, stdout=subprocess.PIPE, text=True).stdout.split()


def test_from_a_plan_to_a_landed_task(rig, monkeypatch, capsys):
    monkeypatch.chdir(rig.repo)
    rig.server.script("code", files(feature("double")))
    plan = tdr.plan("Add times(n)")
    first = tdr.add(plan, flow="A", priority="P0")
    second = tdr.add("Fix a typo in the README", after=first)
    assert (first.title, first.flow, rig.read()["priority"], second.status) == (
        plan.title,
        "simplified",
        "P0",
        "queued",
    )
    assert "waits for task-001" in tdr.run(second).reason
    done = tdr.run(first)
    assert (done.status, done.commit) == ("completed", git(rig.repo, "rev-parse", "tdr/accepted"))
    assert done.evidence.verdict == "accepted" and done.cost_usd > 0 and capsys.readouterr().out == ""
    with pytest.raises(dataclasses.FrozenInstanceError):
        done.status = "failed"


def test_run_approves_nothing_and_works_inside_a_running_loop(rig):
    async def notebook():
        return tdr.run(tdr.add("Rewrite the authentication", home=rig.home.root).task_id, home=str(rig.home.root))

    task = asyncio.run(notebook())
    assert (task.status, task.flow, task.commit, task.evidence) == ("blocked", None, None, None)
    assert "approval" in task.reason


def test_verify_gives_a_verdict_and_writes_nothing_into_the_repository(repo):
    write(repo, feature("double"))
    assert tdr.verify(repo=repo, tier=1, kind="feature").verdict == "accepted"
    refused = tdr.verify(repo=repo, tier=1, allow="tests/**")
    assert isinstance(refused, tdr.Evidence) and (refused.verdict, refused.reasons[0].layer) == ("rejected", "boundary")
    assert git(repo, "status", "--porcelain", "--ignored").split() == ["??", "double.py", "??", "tests/test_double.py"]


@pytest.mark.parametrize(
    "mistake",
    [
        lambda: tdr.plan(" "),
        lambda: tdr.add("Fix it", flow="D"),
        lambda: tdr.add("Fix it", after="task-009"),
        lambda: tdr.run(9),
        lambda: tdr.verify(tier=4),
        lambda: tdr.verify(kind="other"),
        lambda: tdr.verify(repo="nowhere"),
    ],
)
def test_bad_input_raises_tdr_error(repo, monkeypatch, mistake):
    monkeypatch.chdir(repo)
    with pytest.raises(tdr.TdrError):
        mistake()


def test_importing_tdr_imports_nothing_else():
    assert python("import importlib, sys, types; old = {*sys.modules}; import tdr; print(*{*sys.modules} - old)") == [
        "tdr"
    ]


@pytest.mark.parametrize("first", ["from tdr import verify", "from tdr.verify import Policy"])
def test_verify_is_a_function_and_a_package_in_any_order(first):
    code = f"""{first}
import tdr.verify.evidence as evidence, tdr.verify.policy
from tdr import *
assert verify is tdr.verify and verify.policy.Policy and evidence.Evidence is Evidence
try:
    verify(tier=9)
except TdrError:
    print("called")"""
    assert python(code) == ["called"]


def test_the_public_names_are_listed_and_documented():
    assert set(tdr.__all__) <= set(dir(tdr)) and not hasattr(tdr, "other")
    assert all(getattr(tdr, name).__doc__ for name in tdr.__all__)
    assert "unprotect" in inspect.signature(tdr.verify).parameters


@pytest.mark.slow
def test_a_users_strict_mypy_sees_the_types(tmp_path):
    (script := tmp_path / "use.py").write_text(
        "import tdr.verify.policy\nfrom tdr.verify import Policy\nfrom tdr import verify\n"
        "done: tdr.Task = tdr.run(tdr.add(tdr.plan('x'), after=[1]))\n"
        "found: list[tdr.Evidence] = [tdr.verify(tier=Policy().tier), verify()]\n"
        "tdr.verify(tier='1')\n"
    )
    argv = [sys.executable, "-m", "mypy", "--strict", "--follow-imports=silent", "--cache-dir", tmp_path, script]
    errors = [
        line for line in subprocess.run(argv, capture_output=True, text=True).stdout.splitlines() if "error:" in line
    ]
    assert len(errors) == 1 and 'use.py:6: error: Argument "tier"' in errors[0]
