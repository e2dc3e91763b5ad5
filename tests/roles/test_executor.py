"""The Executor as a coding agent, through litellm and the sandbox."""

import itertools

import pytest

from tdr.flow.target_file import only_target
from tdr.roles import conversation
from tdr.roles.spec import Spec
from tdr.task import TaskFile
from tests.support.model_server import Say, tool
from tests.support.repos import commit
from tests.support.rig import feature, files


def writes(contents):
    return Say(tools=[("write", {"path": path, "content": text}) for path, text in contents.items()])


@pytest.mark.parametrize("wire", ["openai", "anthropic"])
def test_it_finds_its_way_edits_runs_the_tests_and_keeps_its_prefix(rig, wire):
    filler = {f"pkg/part{n}.py": f"VALUE = {n}\n" + "# padding\n" * 200 for n in range(300)}
    commit(
        rig.repo, filler | {"pkg/deep/fee.py": "def fee(n):\r\n    return n - 1\r\n", "AGENTS.md": "Prices are cents."}
    )
    rig.models(rig.server.models(wire=wire, style="tools", context_tokens=8000))
    rig.server.script(
        "code",
        tool("search", pattern=r"def fee\("),
        tool("read", path="pkg/deep/fee.py"),
        tool("edit", path="pkg/deep/fee.py", old="def fee(n):\n    return n - 1", new="def fee(n):\n    return n + 1"),
        writes({"tests/test_fee.py": "from pkg.deep.fee import fee\n\n\ndef test_fee():\n    assert fee(1) == 2\n"}),
        tool("run", command="python -m pytest -q"),
        "Fixed.",
    )
    rig.task(title="Fix the fee", kind="fix")
    assert rig.cli("run", "1").status == 0
    asked = rig.server.asked("code")
    assert "Prices are cents." in asked[0].text
    assert len(asked[0].text) < 2500
    assert "pkg/deep/fee.py:1:" in asked[1].last
    assert "2 passed" in asked[-1].last
    assert all(later.text.startswith(earlier.text) for earlier, later in itertools.pairwise(asked))
    assert rig.cli("merge").status == 0
    assert (rig.repo / "pkg/deep/fee.py").read_bytes() == b"def fee(n):\r\n    return n + 1\r\n"


def test_each_misuse_of_a_tool_is_answered_and_nothing_leaves_the_tree(rig, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "a-key-out-of-reach")
    (tmp_path / "private").write_text("private words")
    rig.models(rig.server.models(style="tools"))
    calls = [
        (("run", {"command": f"ln -s {tmp_path} out; env"}), "[exit 0]"),
        (("write", {"path": "out/escaped", "content": ""}), "outside the repository"),
        (("read", {"path": "out/private"}), "outside the repository"),
        (("write", {"path": "../escaped", "content": ""}), "outside the repository"),
        (("run", {"command": f"rm out; cat {tmp_path}/private {rig.home.tasks}/*"}), "No such file"),
        (("run", {"command": "git push --force"}), "Not run: denied"),
        (("run", {"command": "pip install requests"}), "needs a person's approval"),
        (("edit", {"path": "calc.py", "old": "return a+b", "new": ""}), "nearest line is 2"),
        (("edit", {"path": "calc.py", "old": "a", "new": ""}), "occurs 3 times"),
        (("read", {"path": "calc.py", "end": -1}), "return a + b"),
        (("read", "{not json"), "takes a JSON object"),
        (("dance", {}), "no tool"),
    ]
    rig.server.script("code", Say(tools=[call for call, _ in calls]), writes(feature("double")), "Done.")
    rig.task(description="Half an emoji: \ud83d")
    assert rig.cli("run", "1").status == 0
    answers = [message["content"] for message in rig.server.asked("code")[1].messages[-len(calls) :]]
    for (_, expected), answer in zip(calls, answers, strict=True):
        assert expected in answer
    assert not any(secret in "".join(answers) for secret in ("a-key-out-of-reach", "private words"))
    assert not (tmp_path / "escaped").exists()
    assert [event["verdict"] for event in rig.events("security_scan_failed")] == ["deny", "ask"]


def test_a_model_that_loops_is_stopped_though_its_price_is_unknown(rig, monkeypatch):
    monkeypatch.setattr(conversation, "MAX_STEPS", 8)
    rig.models(rig.server.models(style="tools"))
    rig.server.script("code", tool("read", path="calc.py"), task="same")
    rig.server.script("code", lambda request: tool("read", path=f"{len(request.messages)}.py"), task="varied")
    for stem, calls, cause in (("same", 5, "same call"), ("varied", 8, "limit of 8 steps")):
        rig.task(stem, max_iterations=1)
        ran = rig.cli("run", stem)
        assert (ran.status, len(rig.server.asked("code", stem)), cause in ran.out) == (1, calls, True)
    assert [task["cost_usd"] for task in rig.cli("status", "--json").json["tasks"]] == [None, None]


def test_an_overflowing_context_is_shrunk_and_the_fallback_goes_on_from_there(rig):
    commit(rig.repo, {"a.txt": "first " * 200, "b.txt": "second " * 200})
    models = [rig.server.model(name, style="tools") for name in ("big", "spare")]
    rig.models({"roles": {"executor": {"primary": models[0], "fallback": models[1]}}})
    overflow = Say("This model's maximum context length is 10 tokens", status=400)
    rig.server.script(
        "code", tool("read", path="a.txt"), tool("read", path="b.txt"), overflow, Say(status=401), model="big"
    )
    rig.server.script("code", writes(feature("double")), "Done.", model="spare")
    rig.task()
    assert rig.cli("run", "1").status == 0
    taken_over = next(request for request in rig.server.requests if request.model == "spare").text
    assert "second second" in taken_over
    assert "first first" not in taken_over


def test_a_files_style_model_is_shown_what_bears_on_the_task_and_nothing_outside(rig, tmp_path):
    commit(rig.repo, {f"m{n}.py": f"other_{n} = 1\n" * 300 for n in range(60)} | {"z.py": "def shipping_fee(): ...\n"})
    rig.server.script("code", files({f"{tmp_path}/escaped.py": "1\n"}), files(feature("double")))
    (private := tmp_path / "private.txt").write_text("private words")
    rig.task(description=f"Mind shipping_fee, not {private}", reference_files=["/nowhere/stock.py"])
    assert rig.cli("run", "1").status == 0
    first, second = rig.server.asked("code")
    assert "def shipping_fee" in first.text
    assert "(missing)" in first.text
    assert "private words" not in first.text
    assert len(first.text) < 70_000
    assert "outside the repository" in second.text
    assert not (tmp_path / "escaped.py").exists()


@pytest.mark.parametrize(
    ("text", "allow", "target"),
    [
        ("Fix fee.py, as tests/test_fee.py shows", (), "src/fee.py"),
        ("Write new.py", (), "new.py"),
        ("Fix util.py", (), None),
        ("Fix App.js", (), "web/App.js"),
        ("Build a Node.js server", (), None),
        ("Write main.py as in https://example.org/guide.md", (), "main.py"),
        ("Fix it", ("/src/fee.py", "tests/**"), "src/fee.py"),
        ("Fix it", ("../notes.txt",), None),
        ("Fix fee.py", ("src/*.py",), None),
    ],
)
def test_a_bare_block_goes_to_the_one_file_that_is_meant(text, allow, target):
    paths = ["src/fee.py", "src/util.py", "web/util.py", "web/App.js"]
    assert only_target(TaskFile.parse({"title": text}, "task"), Spec(allow=allow), paths) == target
