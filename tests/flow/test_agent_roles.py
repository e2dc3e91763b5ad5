"""Agents through the command line."""

import json

import pytest

from tdr.sandbox import Sandbox
from tests.support.agents import save, scratch_home, shell, stand_in


def test_nothing_is_paid_before_an_agent_whose_network_cannot_be_confined(rig, monkeypatch):
    monkeypatch.setattr(Sandbox, "confines_network", False)
    roles = rig.server.models()["roles"] | {"executor": shell("echo done")}
    rig.home.models_file.write_text(json.dumps({"roles": roles}))
    rig.script_full()
    rig.task(flow="full")
    assert '"hosts": ["*"]' in rig.cli("tick").text
    assert not rig.server.requests and not rig.events("model_called")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "status", "words"),
    [("echo OK > tdr-doctor.txt", 0, "sandbox lacks what they need: statusLine"), (":", 1, "wrote no file")],
)
def test_doctor_has_an_agent_write_a_file(rig, tmp_path, monkeypatch, script, status, words):
    scratch_home(tmp_path, monkeypatch)
    save(".claude/settings.json", {"statusLine": {"command": "~/status.sh"}})
    agent = stand_in("claude", {"result": "OK"}, script=script) | {"hosts": ["*"]}
    rig.models({"roles": dict.fromkeys(("planner", "reviewer", "executor", "auditor"), agent)})
    ran = rig.cli("doctor")
    assert min(ran.status, 1) == status and words in ran.text
