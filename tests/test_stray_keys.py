"""A key that would do nothing, or lose a value, starts no work and is named."""

import json

import pytest

from tdr.documents import JsonDialect, parse_json
from tdr.errors import InputError, SettingsNotUsable
from tdr.settings import Settings
from tdr.task import TaskFile
from tests.support.rig import feature, files


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"budget": {"daily": 1}}', '"budget.daily" is not .* Did you mean "budget.day_usd"'),
        ('{"Sandbx": "none"}', 'Did you mean "sandbox"'),
        ('{"coverage": 90}', 'Did you mean "thresholds.coverage"'),
        ('{"limits": {"workers": 1}}', '"workers", at the top'),
        ('{"cluster": {"address": "a:1", "name_space": "b"}}', '"cluster.namespace"'),
        ('{"services": {"command": "db", "redy": "ping"}}', '"services.ready"'),
        ('{"services": [{"command": "db", "redy": "ping"}]}', '"services.ready"'),
        ('{"layers": {"lint": {"command": "x", "zzz": 1}}}', '"layers.lint.zzz" is not .* Remove it'),
        ('{"budget": {"day_usd": 1}, "budget": {"task_usd": 1}}', '"budget" is given twice'),
        ('{"day_usd": 1, /* or */ "day_usd": 2,}', '"day_usd" is given twice'),
        ('{"env": {"A": "1", "A": "2"}}', '"env.A" is given twice'),
    ],
)
def test_a_stray_key_in_settings_is_refused_with_the_likely_one(text, message):
    with pytest.raises(SettingsNotUsable, match=message):
        Settings.parse(parse_json(text, "t", JsonDialect.COMMENTS))


def test_notes_own_names_and_equal_repeats_are_free_in_settings():
    notes = {"description": "d", "$schema": "s", "x-team": {"any": 1}}
    data = notes | {"budget": notes | {"day_usd": 3}, "env": {"daily": "1"}, "layers": {"anything": "true"}}
    text = json.dumps(data).replace("{", '{"workers": 1, "workers": 1, ', 1)
    settings = Settings.parse(parse_json(text, "t", JsonDialect.COMMENTS))
    assert (settings.day_usd, settings.workers, settings.warnings) == (3, 1, ())


def test_a_newer_formats_keys_ask_for_an_upgrade():
    with pytest.raises(InputError, match="Upgrade TDR"):
        Settings.parse({"version": 2, "novelty": 1})


@pytest.mark.parametrize(
    ("meant", "typed"),
    [
        ("depends_on", "dependencies after depend_on dependsOn Depends-On blocked_by dependancies prerequisite"),
        ("allow", "allowed_paths allowedPaths alow allowed_path"),
        ("budget_usd", "budget max_cost"),
        ("max_iterations", "max_attempts max_attempt max_iteration"),
        ("flow", "flwo Flow"),
        ("tests", "test"),
    ],
)
def test_a_tasks_key_that_plainly_means_another_is_named(meant, typed):
    for key in typed.split():
        [fault] = TaskFile.parse({"title": "x", key: "1"}, "t").stray_keys
        assert f'"{key}" does nothing. Did you mean "{meant}"?' in fault


def test_a_tasks_own_keys_are_free():
    own = "owner note notes labels tags metadata created_by updated_by completed_at closed results resources sources"
    own += " title_en description_zh estimate cost template review id assignee x-budget stats link files"
    own += " host references iteration title2 scheduler goals requirements"
    assert TaskFile.parse({"title": "x", "after": []} | dict.fromkeys(own.split(), "1"), "t").stray_keys == ()


@pytest.mark.parametrize(
    ("text", "key"),
    [
        ('{"goal": "a", "goal": "b"}', "goal"),
        ('{"title": "x", "subtasks": [{"type": "exec", "command": "a", "command": "b"}]}', "subtasks.command"),
        ('{"title": "x", "subtasks": [{"title": "a", "title": "b"}]}', "subtasks.title"),
    ],
)
def test_two_values_for_any_field_that_tdr_reads_are_named(text, key):
    [fault] = TaskFile.parse(parse_json(text, "t", JsonDialect.COMMAS), "t").stray_keys
    assert f'"{key}" is given twice' in fault


def test_a_held_task_is_named_and_opens_while_others_run_and_a_rewrite_loses_nothing(rig):
    text = '{"title": "T", "status": "done", "status": "pending", "tests": ["a.py"], "tests": ["b.py"], "n": 1, "n": 2}'
    (rig.home.tasks / "task-001.json").write_text(text)
    rig.task("task-002", after=[1])
    rig.task("task-003", depends_on=[2])
    rig.task("task-004", schedule="* * * * *", budget=1, created_at="2020-01-01T00:00:00Z")
    rig.task("task-005", status="completed", budget=1)
    rig.task("task-006", depends_on=[5])
    rig.server.script("code", files(feature("double")))
    ran = rig.cli("tick")
    assert (rig.landed(), len(list(rig.home.tasks.glob("*.json")))) == (["task-006"], 6)
    assert 'task-001.json: "tests" is given twice' in ran.err and "task-005" not in ran.err
    assert (rig.home.tasks / "task-001.json").read_text() == text
    refused = rig.cli("run", "2")
    assert (refused.status, 'Did you mean "depends_on"' in refused.text) == (3, True)
    assert "task-002 (held)" in rig.cli("status").out
    assert [rig.cli(verb, "1").status for verb in ("show", "log", "cancel", "retry")] == [0] * 4
    pairs = json.loads((rig.home.tasks / "task-001.json").read_text(), object_pairs_hook=list)
    assert [value for key, value in pairs if key in ("status", "tests", "n")] == ["pending", ["a.py"], ["b.py"], 1, 2]
    assert "given twice" in rig.cli("status").out
