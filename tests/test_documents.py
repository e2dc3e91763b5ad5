import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdr import events
from tdr.documents import JsonDialect, parse_json, read_json, write_json
from tdr.errors import InputError
from tdr.settings import Service, Settings
from tdr.task import Flow, Status, TaskFile, task_key
from tdr.text import plain
from tdr.validation import schema

CLEAN = {"title": "库存", "status": "pending", "priority": "P1", "flow": "full", "depends_on": [2], "max_iterations": 3}


def meaning(data):
    return {key: value for key, value in vars(TaskFile.parse(data, "t")).items() if key != "data"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    text = json.dumps(CLEAN, ensure_ascii=False, indent=2).replace("\n", "\r\n")
    (tmp_path / "t.json").write_bytes(text.encode(encoding))
    assert read_json(tmp_path / "t.json") == CLEAN


@pytest.mark.parametrize(
    "typed",
    [
        {"status": " Pending"},
        {"status": "reviewed"},
        {"priority": "p1"},
        {"priority": "High"},
        {"priority": 1},
        {"flow": "B"},
        {"flow": "完整流程"},
        {"max_iterations": "3"},
        {"max_iterations": 3.0},
        {"depends_on": 2},
        {"network": "false", "kind": None, "schedule": "", "allow": ""},
    ],
)
def test_a_value_as_people_type_it_reads_like_the_clean_one(typed):
    assert meaning(CLEAN | typed) == meaning(CLEAN)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"{\n// hi\n}", "line 2, column 1: a comment, which would be lost"),
        ('{"库存": [1,], // hi\n}'.encode(), "line 1, column 14: a comment"),
        (b'{"a": [1,,]}', "line 1, column 10"),
        (b'{"a": "C:\\dir"}', "a backslash"),
        ("{“title”: 1}".encode(), "quotes"),
        (b'{"title": ', "ends too early"),
        (b" ", "empty"),
        (b"[]", "one JSON object"),
        ('{"title": "库存"}'.encode("gbk"), "not UTF-8"),
        (b'{"a":' + b"[" * 64 + b"]" * 64 + b"}", "more than 64 deep"),
        (b"[" * 100_000, "more than 64 deep"),
        (b'{"a": "' + b"x" * 2**20 + b'"}', "1 MiB"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_broken_file_is_named_with_its_cause(tmp_path, content, cause):
    (tmp_path / "t.json").write_bytes(content)
    with pytest.raises(InputError, match=f"t.json: .*{cause}"):
        read_json(tmp_path / "t.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_commas_and_comments_are_read_and_texts_that_look_like_them_are_kept(tmp_path, encoding, newline):
    file, meant = tmp_path / "t.json", {"a": ["库,]", "http://x /* y */"], "n": 10**30}
    text = f'{{"a": ["库,]", "http://x /* y */",], NOTE\n"n": {10**30},\n}}'.replace("\n", newline)
    file.write_bytes(text.replace("NOTE", "").encode(encoding))
    assert read_json(file) == meant
    file.write_bytes(text.replace("NOTE", "/* one */ // two").encode(encoding))
    assert read_json(file, syntax=JsonDialect.COMMENTS) == meant


def test_another_programs_json_takes_no_trailing_comma():
    with pytest.raises(InputError, match="line 2, column 15: a trailing comma"):
        parse_json('{\n  "title": "x",\n}', "package.json")


def test_settings_and_models_with_comments_are_read_and_never_rewritten(rig):
    files = {rig.home.settings_file: '{"workers": 3, // cores\n}', rig.home.models_file: '{/* later */ "roles": {}}'}
    for file, text in files.items():
        file.write_text(text)
    project = rig.project()
    assert project.settings.workers == 3
    assert rig.cli("status", "--json").json["problems"] == []
    with pytest.raises(InputError, match=r'has comments.*"sandbox": "none"'):
        project.set(sandbox="none")
    with pytest.raises(InputError, match="has comments"):
        project.choose_models({"roles": {}}, "")
    assert {file: file.read_text() for file in files} == files


@pytest.mark.parametrize("key", ["day_usd", "task_usd", "command_seconds", "memory_mb", "disk_mb"])
def test_a_limit_at_the_top_of_the_settings_is_read_and_checked(key):
    assert getattr(Settings.parse({key: "10"}), key) == 10
    with pytest.raises(InputError, match=f'{key}" is wrong'):
        Settings.parse({key: "ten"})


def test_a_key_in_the_wrong_place_neither_wins_nor_goes_unchecked():
    with pytest.raises(InputError, match="given twice"):
        Settings.parse({"day_usd": 1, "budget": {"day_usd": 2}})
    settings = Settings.parse({"limits": {"workers": "4"}, "budget": {"memory_mb": "x"}}, tolerant=True)
    assert (settings.workers, settings.memory_mb, len(settings.warnings)) == (2, 4096, 2)


@pytest.mark.parametrize("typed", [12, 12.0, "12", " #12", "12.0"])
def test_an_issues_number_reads_as_typed(typed):
    assert repr(TaskFile.parse({"title": "x", "closes": typed}, "t").closes) == "12"


@pytest.mark.parametrize("bulk", ["x" * (2**20 - 40), [0] * 300_000], ids=["text", "list"])
def test_a_task_that_a_rewrite_takes_past_the_limit_still_opens(rig, bulk):
    rig.task(flow=None, kind=None, bulk=bulk)
    assert rig.cli("cancel", "1").status == 0
    assert (rig.home.tasks / "task-001.json").stat().st_size > 2**20
    assert rig.cli("retry", "1").status == 0
    assert (rig.status(), rig.read()["bulk"]) == ("pending", bulk)
    rig.task("task-002", bulk="x" * 2**20)
    [problem] = rig.cli("status", "--json").json["problems"]
    assert "task-002.json: the file is over the limit of 1 MiB" in problem["message"]


def test_the_deepest_allowed_file_opens(tmp_path):
    (tmp_path / "t.json").write_bytes(b'{"a":' + b"[" * 63 + b"]" * 63 + b"}")
    assert "a" in read_json(tmp_path / "t.json")


@pytest.mark.parametrize(
    ("fields", "named"),
    [
        ({"flow": "fast"}, '"flow"'),
        ({"max_iterations": 0}, '"max_iterations"'),
        ({"budget_usd": float("nan")}, '"budget_usd"'),
        ({"task_id": "a\nTDR-Run: b"}, '"task_id"'),
        ({"tests": {"../x.py": ""}}, "inside the repository"),
        ({"holdout": {".git/hooks/x": ""}}, "inside the repository"),
        ({"title": " "}, "says nothing"),
    ],
)
def test_a_wrong_field_is_named(fields, named):
    with pytest.raises(InputError, match=f"tasks/t.json: .*{named}"):
        TaskFile.parse(CLEAN | fields, "t")


def test_ids_are_one_in_every_spelling():
    assert {task_key(spelling) for spelling in (1, "1", "task-1", "Task-001")} == {"1"}
    assert task_key("login-1") != "1"


def test_the_older_shape_with_a_goal_and_a_context_opens():
    context = {"background": "By hand now.", "depends_on": "after lunch", "subtasks": ["One", "Two"]}
    task = TaskFile.parse({"goal": "Print", "status": "packaged", "priority": "urgent", "context": context}, "t")
    assert (task.title, task.status, task.priority, task.depends_on) == ("Print", Status.COMPLETED, 0, ())
    assert [subtask.title for subtask in task.subtasks] == ["One", "Two"]
    assert "By hand now." in task.text


def test_flows_are_chosen_by_letter_or_name():
    assert [Flow.parse(name) for name in ("a", "Full", "高级流程")] == list(Flow)


def test_settings_take_commands_in_each_usual_form():
    settings = Settings.parse({"services": "db up", "layers": {"load": ["wrk", "a b"]}, "env": {"PORT": 80}})
    assert settings.services == (Service("db up"),)
    assert (settings.layers, settings.env) == ({"load": "wrk 'a b'"}, {"PORT": "80"})
    assert Settings.parse(settings.data) == settings


def test_a_newer_format_is_refused():
    with pytest.raises(InputError, match="Upgrade TDR"):
        Settings.parse({"version": 2})


_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(["command", "type", "a"]), inner),
    max_leaves=4,
)


@pytest.mark.parametrize("name", ["task", "tdr"])
@given(data=st.data())
def test_any_json_is_read_or_refused_with_a_message(name, data):
    keys = st.sampled_from([*schema(name)["properties"], "goal", "context", "review"])
    fields = {"title": "x"} | data.draw(st.dictionaries(keys, _VALUES, max_size=2))
    try:
        assert TaskFile.parse(fields, "t").title if name == "task" else Settings.parse(fields).workers
    except InputError as error:
        assert str(error).startswith(("tasks/t.json: ", "config/tdr.json: "))


def test_a_rewrite_keeps_huge_numbers_lone_surrogates_and_the_mode(tmp_path):
    file, data = tmp_path / "t.json", {"n": 10**30, "s": "\ud800 库"}
    file.touch(0o600)
    write_json(file, data)
    assert (read_json(file), file.stat().st_mode & 0o777) == (data, 0o600)


def test_the_log_stays_valid_and_free_of_secrets(tmp_path, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "a-value-to-hide")
    log = tmp_path / "events.log"
    log.write_text('{"event": "cut sho')
    events.append(log, "said", text="a-value-to-hide \ud800 \u2028\n", task_id=10**30)
    [(event, _)] = events.read(log)
    assert event["text"] == "[redacted] ? \u2028\n"
    assert log.read_text().startswith('{"event": "cut sho\n')


def test_terminal_escapes_are_not_passed_on():
    assert plain("\x1b]0;title\x07a\x1b[2Jb\rc\x1b") == "ab\ufffdc\ufffd"
