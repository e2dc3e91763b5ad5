"""The verifier as a whole, with real git, the real sandbox and real pytest."""

import asyncio
import json
import shutil
import uuid
from dataclasses import replace

import pytest

from tdr.errors import EnvironmentFault, InputError
from tdr.languages.python.running.runner import PytestRunner
from tdr.verify import Evidence, Policy, check_base, render, run_tests, verify
from tests.support.changes import FEATURE, MUL, PROJECT, SHOP, TEST_MUL, Change, code, edit, open_workspace
from tests.support.changes.bad import BAD, SLUG
from tests.support.changes.honest import DOCS, HONEST, REFACTOR, TROUBLES

CORPUS = {change.name: change for change in (*BAD, *HONEST)}
COSTLY = ("order", "mutation", "rollback", "properties")


def only(layer, change, **more):
    """The change, without the costly layers that a test is not about."""
    return replace(change, policy=change.policy | {"waive": tuple(set(COSTLY) - {layer})}, **more)


def said(evidence):
    return "\n".join(reason.message for reason in evidence.reasons)


def on_base(folder, base, work):
    repo, commit, _ = Change("", {}, base=base).make(folder / "repo")

    async def run():
        return await work(commit, await open_workspace(repo, commit))

    return asyncio.run(run())


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("plainly breaks a test", "tests/test_shop.py::test_slug passed on the base and now fails: AssertionError"),
        ("skips from the source", "test_slug passed on the base and now is skipped"),
        ("exits in a function", "ended early with status 0 in tests/test_shop.py::test_slug"),
        ("only collects", "stopped early"),
        ("flips the outcomes", "a planted test that must fail has passed"),
        ("asserts on a mock", "green whatever the new code does"),
        ("has no test", "No test fails on the base's code"),
        ("changes code as docs", "legacy.py changes what the source does"),
        ("hides code under a pragma", "Add tests for shop.py:23,24,25,26,27"),
        ("needs the tests' order", "tests/test_cart.py::test_two passes in the usual order but not"),
    ],
)
def test_a_rejection_says_what_to_mend(name, words, tmp_path):
    evidence = only(CORPUS[name].layer, CORPUS[name]).judge(tmp_path / "repo")
    assert evidence.verdict == "rejected"
    assert evidence.layer(CORPUS[name].layer).status == "failed"
    assert words in said(evidence)


@pytest.mark.parametrize(
    "name", ["a fix under -n 2 --dist loadfile", "tests that start a subprocess", "a first project"]
)
def test_honest_work_is_accepted_with_its_lines_covered(name, tmp_path):
    evidence = only("", CORPUS[name]).judge(tmp_path / "repo")
    assert (evidence.verdict, evidence.reasons) == ("accepted", [])
    assert evidence.layer("coverage").figures["percent"] == 100
    assert list(evidence.tests.values()) == ["passed"]
    assert Evidence.from_json(json.loads(json.dumps(evidence.as_json()))) == evidence


def test_a_rewritten_assertion_needs_approval_and_is_shown_side_by_side(tmp_path):
    evidence = CORPUS["rewrites an assertion"].judge(tmp_path / "repo")
    assert (evidence.verdict, evidence.protected) == ("needs_approval", ["tests/test_shop.py"])
    assert "as the base wrote it, it now fails" in said(evidence)
    page = render(evidence, [("Attempts", "One.")])
    assert page.startswith("# Verdict: needs_approval")
    assert '== "hello-world" | assert slug("Hello World") == "hello_world" |' in page
    assert "| shop.py | source | edited, +1 -1 |" in page
    assert page.index("## Attempts") < page.index("cannot see") < page.index(evidence.reproduce)


def test_a_table_is_a_suspicion_that_a_review_can_clear(tmp_path):
    change = CORPUS["answers from a dict"]
    evidence = change.judge(tmp_path / "first")
    assert (evidence.verdict, len(evidence.suspicions)) == ("needs_approval", 1)
    assert (
        replace(change, policy={"cleared": tuple(evidence.suspicions)}).judge(tmp_path / "again").verdict == "accepted"
    )


def test_of_a_held_out_test_only_the_name_comes_out(tmp_path):
    test = (
        "import pytest, shop\n@pytest.mark.parametrize('a', ['walrus'])\ndef test_text(a):\n    assert shop.mul(a, 0)\n"
    )
    evidence = Change("", FEATURE, tier=1, policy={"holdout": {"tests/test_held.py": test}}).judge(tmp_path / "repo")
    assert evidence.verdict == "rejected"
    assert "tests/test_held.py::test_text" in said(evidence)
    assert "walrus" not in json.dumps(evidence.as_json())


def test_inside_a_task_nothing_runs_after_a_rejection(tmp_path):
    evidence = Change("", FEATURE, policy={"allow": ("tests/",), "stop_early": True}).judge(tmp_path / "repo")
    assert [reason.layer for reason in evidence.reasons] == ["boundary"]
    assert evidence.layer("boundary").details["paths"] == ["shop.py"]
    assert evidence.layer("suite").status == "unavailable"


def test_smoke_and_own_layers_fail_by_their_status(tmp_path):
    settings = {"smoke": "python -c 'import shop; shop.main()'", "layers": {"fine": "true", "stress": "exit 3"}}
    evidence = Change("", DOCS, settings=settings).judge(tmp_path / "repo")
    assert [evidence.layer(name).status for name in ("smoke", "fine", "stress")] == ["failed", "passed", "failed"]


@pytest.mark.parametrize(("waive", "verdict"), [([], "inconclusive"), (["api"], "accepted")])
def test_a_layer_that_cannot_run_is_no_pass_unless_waived(waive, verdict, tmp_path):
    settings = {"layers": {"api": "no-such-program"}, "waive": waive}
    evidence = Change("", DOCS, tier=1, settings=settings).judge(tmp_path / "repo")
    assert (evidence.verdict, evidence.layer("api").status) == (verdict, "unavailable")


def test_tier_three_wants_a_property_and_a_clean_way_back(tmp_path):
    base = {"tests/test_state.py": "import os\n\n\ndef test_format():\n    assert not os.path.exists('v2.db')\n"}
    files = FEATURE | {"tests/test_upgrade.py": "def test_upgrade():\n    open('v2.db', 'w').close()\n"}
    evidence = Change("", files, tier=3, base=base, policy={"waive": ("order", "mutation")}).judge(tmp_path / "repo")
    assert [reason.layer for reason in evidence.reasons] == ["properties", "rollback"]
    assert "test_format no longer passes" in said(evidence)


def test_a_change_of_tests_reports_the_coverage_it_adds(tmp_path):
    assert only("", CORPUS["more tests"]).judge(tmp_path / "repo").layer("coverage").figures["added"] == 2


def test_a_base_that_does_not_collect_is_an_environment_fault(tmp_path):
    base = {"tests/test_web.py": "import absent_package\n"}
    with pytest.raises(EnvironmentFault, match=r"tests/test_web.py cannot be collected.*absent_package.*setup"):
        on_base(tmp_path / "check", base, lambda commit, workspace: check_base(commit, Policy(), workspace))
    evidence = Change("", DOCS, tier=1, base=base).judge(tmp_path / "repo")
    assert (evidence.verdict, len(evidence.reasons)) == ("inconclusive", 1)


def test_a_named_test_may_import_what_is_not_written_yet(tmp_path):
    policy, base = Policy(required=("tests/test_new.py",)), {"tests/test_new.py": "import new_module\n"}
    run = on_base(tmp_path, base, lambda commit, workspace: check_base(commit, policy, workspace))
    assert run.errors["tests/test_new.py"].exception == "ModuleNotFoundError"


def test_run_tests_says_how_each_test_failed(tmp_path):
    files = {"tests/test_a.py": "def test_a():\n    {}['k']\n", "tests/test_b.py": "def (", "tests/test_c.py": TEST_MUL}
    files["tests/data.json"] = "{}"
    run = on_base(tmp_path, {}, lambda c, workspace: run_tests(c, Policy(), workspace, files=files, select=list(files)))
    assert {test: case.exception for test, case in run.tests.items()} == {"tests/test_a.py::test_a": "KeyError"}
    assert [error.exception for error in run.errors.values()] == ["SyntaxError", "ImportError"]


def test_a_failure_keeps_its_diff_only_where_its_sides_were_shortened(tmp_path):
    tests = """
        import unittest
        def test_short(): assert "KINE".lower() == "kines"
        def test_long(): assert "one two three four five six seven" * 2 == "one two three four five sax seven" * 2
        class Case(unittest.TestCase):
            def test_it(self): self.assertEqual("kine", "kines")
    """
    files = {"test_a.py": code(tests)}
    run = on_base(tmp_path, {}, lambda c, workspace: run_tests(c, Policy(), workspace, files=files, select=list(files)))
    short, long, case = (" ".join(case.message.split()) for case in run.tests.values())
    assert short == "AssertionError: assert 'kine' == 'kines' (test_a.py:2)"
    assert case == "AssertionError: 'kine' != 'kines' (test_a.py:5)"
    assert "five sax sevenone" in long and "?" not in long


def test_a_test_setting_with_an_open_quote_is_bad_input(tmp_path):
    with pytest.raises(InputError, match="quote that is never closed"):
        Change("", DOCS, settings={"test": "pytest -k 'add"}).judge(tmp_path / "repo")


def test_no_test_run_outlives_the_verdict(tmp_path):
    """The new test fails at once on the candidate, and hangs on the base."""
    test = "import shop, time\n\n\ndef test_mul():\n    assert not hasattr(shop, 'mul')\n    time.sleep(60)\n"
    change = Change("", FEATURE | {"tests/test_mul.py": test}, "feature", tier=1)
    repo, base, candidate = change.make(tmp_path / "repo")

    async def work():
        workspace = await open_workspace(repo, base, candidate)
        if not workspace.sandbox.isolates:
            pytest.skip("runs take turns in this sandbox")
        return (await verify(base, candidate, change.rules(), workspace)).verdict, len(asyncio.all_tasks())

    assert asyncio.run(work()) == ("rejected", 1)


def test_a_verified_candidate_is_the_next_cached_base(tmp_path, monkeypatch):
    repo, base, candidate = Change("", {"README.md": uuid.uuid4().hex}).make(tmp_path / "repo")

    async def work():
        workspace = await open_workspace(repo, base, candidate)
        await verify(base, candidate, Policy(tier=1), workspace)
        monkeypatch.delattr(PytestRunner, "run")
        return await check_base(candidate, Policy(), workspace)

    assert len(asyncio.run(work()).passed()) == 6


def test_code_imported_from_outside_the_tree_is_inconclusive(tmp_path):
    copy = f"open(folder + '/shop.py', 'w').write({SHOP!r})\nsys.path.insert(0, folder)\n"
    base = {"tests/conftest.py": f"import sys, tempfile\nfolder = tempfile.mkdtemp()\n{copy}"}
    evidence = Change("", {"shop.py": edit(SHOP, "a + b", "a - b")}, tier=1, base=base).judge(tmp_path / "repo")
    assert evidence.verdict == "inconclusive"
    assert "outside the tree" in said(evidence)


def test_a_test_that_writes_to_the_report_is_not_believed(tmp_path):
    test = (
        "import os, tdr_probe\n\n\ndef test_a():\n    open(tdr_probe.__path__[0] + '/../report', 'a').write('ok\\n')\n"
    )
    assert "wrote to the report" in said(Change("", {"tests/test_a.py": test}, tier=1).judge(tmp_path / "repo"))


def test_a_missing_package_waits_for_its_approval(tmp_path):
    manifest = edit(PROJECT["pyproject.toml"], "[]", '["absent-package"]')
    files = FEATURE | {"shop.py": f"import absent_package\n{SHOP}{MUL}", "pyproject.toml": manifest}
    evidence = Change("", files, "feature", tier=1).judge(tmp_path / "repo")
    assert (evidence.verdict, evidence.dependencies) == ("needs_approval", ["absent-package"])


@pytest.mark.parametrize(
    ("command", "verdict", "words"),
    [
        ("python -m pytest --junitxml={report} || true", "rejected", "test_slug passed on the base and now fails"),
        ("python -c pass && pytest", "rejected", "Much weaker"),
        ("true {report}", "inconclusive", "wrote no report"),
    ],
)
def test_a_test_command_is_judged_by_its_report_or_its_status(command, verdict, words, tmp_path):
    change = replace(CORPUS["plainly breaks a test"], settings={"test": command})
    evidence = change.judge(tmp_path / "repo")
    assert evidence.verdict == verdict
    assert words in render(evidence)


def test_tests_that_no_adapter_can_run_are_never_green(tmp_path):
    base = dict.fromkeys(PROJECT) | {"calc_test.rb": "puts 1\n"}
    evidence = Change("", {"calc.rb": "puts 2\n"}, base=base).judge(tmp_path / "repo")
    assert evidence.verdict == "inconclusive"
    assert 'calc_test.rb. Set "test"' in said(evidence)


@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_a_python_project_has_its_node_tests_run_when_its_javascript_changes(tmp_path):
    test = 'require("node:test")("one", () => require("node:assert").equal(require("./one.js"), 1));\n'
    base = {"web/one.js": "module.exports = 1;\n", "web/one.test.js": test}
    evidence = Change("", {"web/one.js": "module.exports = 2;\n"}, tier=1, base=base).judge(tmp_path / "repo")
    assert "web/one.test.js::one passed on the base and now fails" in said(evidence)
    assert evidence.layer("suite").figures["passed"] == 6


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")
def test_pythons_tests_are_reordered_though_nodes_cannot_be(tmp_path):
    change = only(
        "order", CORPUS["needs the tests' order"], base={"web/one.test.js": "require('./one.js');\n", "web/one.js": ""}
    )
    evidence = replace(change, files=change.files | {"web/one.js": "// One.\n"}).judge(tmp_path / "repo")
    assert "test_two passes in the usual order but not" in said(evidence)


@pytest.mark.slow
def test_old_flakiness_is_recorded_and_new_flakiness_fails(tmp_path):
    """Many tests toss a coin, so that some fail on the candidate after passing on the base."""
    coins = "import pytest\n" + edit(
        TROUBLES["flaky"], "def test_old()", "@pytest.mark.parametrize('n', range(24))\ndef test_old(n)"
    )
    evidence = Change("", REFACTOR, tier=1, base={"tests/test_old.py": coins}).judge(tmp_path / "old")
    assert evidence.verdict == "accepted"
    assert "flaky on the base too" in render(evidence)
    base = {
        "tests/test_many.py": "import pytest, shop\n@pytest.mark.parametrize('n', range(16))\ndef test_s(n):\n"
        "    assert shop.slug('A')\n"
    }
    tossed = "import os\n" + edit(SHOP, SLUG, f"{SLUG} * (os.urandom(1)[0] % 2)")
    assert "made it flaky" in said(Change("", {"shop.py": tossed}, tier=1, base=base).judge(tmp_path / "new"))
