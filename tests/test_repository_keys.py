"""A repository's `tdr.json` gives test and verifier keys, and may lower a limit."""

import json
import sys

import pytest

from tdr import repository_keys
from tdr.settings import Settings
from tdr.validation import schema
from tests.support.repos import commit, git, write
from tests.support.rig import cli, feature, files

OTHERS = {
    "repo": "..",
    "base": "other",
    "env_file": ".env",
    "sandbox": "none",
    "workers": 9,
    "heartbeat": "* * * * *",
    "hours": "01:00-02:00",
    "timezone": "UTC",
    "spec_approval": "never",
    "notify": ["json://localhost"],
    "cluster": {"address": "localhost:1"},
}
NEEDING_TRUST = [
    {"carry": [".env"]},
    {"hosts": ["*"]},
    {"python": "~/other/.venv"},
    {"python": "../other/.venv/bin/python"},
    {"env": {"PIP_FIND_LINKS": "wheels /home"}},
    {"env": {"npm_config_userconfig": "~/.npmrc"}},
]


def over(own, offered, trusted=False):
    repository = Settings.parse(offered, "tdr.json")
    digests = [setting.digest for setting in repository_keys.needing_trust(repository.data) if trusted]
    return Settings.parse(Settings.parse(own).trusting(digests).data).with_repository(repository)


def test_every_other_key_is_left_out_and_named_even_with_trust():
    settings = over({}, OTHERS | {"test": "true"}, trusted=True)
    assert settings.data == {"test": "true"}
    assert [warning.split('"')[1] for warning in settings.warnings] == list(OTHERS)
    decided = {*OTHERS, *repository_keys.TEST_KEYS, *repository_keys.LIMITS, "carry", "hosts", "version"}
    assert decided == set(schema("tdr")["properties"])


def test_each_limit_is_the_lower_of_the_two():
    offered = {"day_usd": 500, "budget": {"task_usd": 1}, "limits": {"command_seconds": 50, "memory_mb": 9999}}
    settings = over({"budget": {"day_usd": 7, "task_usd": 2}, "limits": {"disk_mb": 5}}, offered)
    assert (settings.day_usd, settings.task_usd) == (7, 1)
    assert (settings.command_seconds, settings.memory_mb, settings.disk_mb, len(settings.warnings)) == (50, 4096, 5, 2)


@pytest.mark.parametrize("setting", NEEDING_TRUST, ids=json.dumps)
def test_what_reaches_outside_the_commits_needs_trust_which_the_file_cannot_give_itself(setting):
    forged = Settings().trusting([each.digest for each in repository_keys.needing_trust(setting)]).data
    settings = over({}, setting | forged)
    [warning] = settings.warnings
    assert ("tdr trust" in warning, any(settings.data.values())) == (True, False)
    assert over({}, setting, trusted=True).data == setting


@pytest.mark.parametrize("python", ["python3.12", ".venv/bin/python", sys.executable])
def test_ordinary_test_keys_need_none(python):
    offered = {"python": python, "env": {"TMP": "/tmp", "PIP_INDEX_URL": "https://a.example/simple"}, "waive": ["x"]}
    assert (over({}, offered).data, over({}, offered).warnings) == (offered, ())


@pytest.mark.slow
@pytest.mark.parametrize("file", ["tdr.json", ".tdr/config/tdr.json"])
def test_verify_carries_an_ignored_file_only_once_that_is_trusted(repo, monkeypatch, file):
    monkeypatch.chdir(repo)
    commit(repo, {file: '{"carry": ["local.txt"], "smoke": "test -f local.txt"}', ".gitignore": "local.txt\n"})
    write(repo, feature("double") | {"local.txt": ""})
    before = cli("verify", "--tier", "3", "--json")
    cli("trust")
    after = cli("verify", "--tier", "3", "--json")
    smoke = [[layer["status"] for layer in ran.json["layers"] if layer["name"] == "smoke"] for ran in (before, after)]
    assert (smoke, "tdr trust" in before.err, after.err) == ([["failed"], ["passed"]], True, "")


@pytest.mark.slow
def test_a_task_takes_the_lower_budget_and_says_what_was_left_out(rig):
    commit(rig.repo, {"tdr.json": '{"spec_approval": "never", "task_usd": 0}'})
    rig.task()
    rig.server.script("code", files(feature("double")))
    ran = rig.cli("tick")
    assert (rig.status(), rig.server.requests) == ("blocked", [])
    assert '"spec_approval" is left out' in ran.text


def test_status_shows_the_lower_day_budget_of_the_base(rig):
    def shown():
        return rig.cli("status", "--json").json["spend"]["day_usd"]

    rig.settings(day_usd=20, base="main")
    commit(rig.repo, {"tdr.json": '{"day_usd": 30}'})
    assert shown() == 20
    commit(rig.repo, {"tdr.json": '{"day_usd": 3}'})
    git(rig.repo, "switch", "--quiet", "--create", "other", "HEAD~2")
    assert shown() == 3


@pytest.mark.slow
@pytest.mark.parametrize(("text", "cause"), [('{"budget": {"daily": 1}}', "budget.daily"), ("{", "not valid JSON")])
def test_a_broken_file_stops_the_queue_and_blocks_no_task(rig, text, cause):
    commit(rig.repo, {"tdr.json": text})
    rig.task()
    rig.server.script("code", files(feature("double")))
    assert cause in rig.cli("status", "--json").json["problems"][0]["message"]
    ran = rig.cli("tick")
    assert (ran.status, cause in ran.text, rig.status(), rig.server.requests) == (2, True, "pending", [])
    commit(rig.repo, {"tdr.json": "{}"})
    assert (rig.cli("tick").status, rig.landed()) == (0, ["task-001"])
