"""A step of the test script is excused only for what it says of the base, and runs no more often than it must."""

import asyncio
import json
import shutil

import pytest

from tdr.languages.javascript.running.launches import ScriptPlan, ScriptStep
from tdr.languages.javascript.running.steps import results_of
from tdr.languages.results import RunRequest, TestRun
from tdr.verify import flakes
from tdr.verify.comparison import compare_runs
from tests.support.layers import changed, check, messages, runs_of
from tests.support.node import ADD, TEST, spelled

needs_node = pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")

OLD = "a.ts(3,1): error TS2304: Cannot find name 'a'.\n"
COMPLAINS = """import fs from "node:fs";
fs.readFileSync("calc.js", "utf8").split("\\n").forEach((line, n) => {
  if (line.includes("debugger")) console.log(`calc.js:${n + 1}:1: no debugger`);
});
process.exitCode = 1;
"""


def new_failures(program, before, after):
    def run(output):
        step = ScriptStep(words=[program], cwd="/tree", status=1, launches=0, output=output)
        return TestRun(command="", tests=results_of([step], ScriptPlan(root="/tree", canary="")))

    return compare_runs(run(before), run(after)).newly_failing


@pytest.mark.parametrize(
    "line",
    [OLD, "/tree/b.js:1:2: No.", "b.js: line 1, col 2, No.", "  \x1b[31m✖\x1b[39m  1:2  No.", "  1:2  error  No."],
)
def test_a_further_complaint_of_a_step_that_fails_on_the_base_is_a_new_failure(line):
    assert len(new_failures("tool", OLD, OLD + line)) == 1


@pytest.mark.parametrize(
    "output",
    [
        OLD.replace("3,1", "9,5"),
        OLD.replace("a.ts", "renamed.ts"),
        f"{OLD}  4:1  warning  Too long\n  ⚠  5:1  Too long",
        f"{OLD}    at main (/tree/tool.js:4:1)\nnode_modules/b/b.d.ts(1,1): error TS1005",
        f"{OLD}[12:30:45] Done\n2026-01-01T12:30:45 http://localhost:80",
    ],
)
def test_a_moved_complaint_a_warning_or_a_log_is_no_new_failure(output):
    assert not new_failures("tool", OLD, output)


def test_a_linter_that_the_layer_lint_compares_is_left_to_it():
    assert not new_failures("eslint", "", "  1:2  error  No.")


def project(script, files):
    """Its program `tsd` lies in a package, and is started as pnpm starts one."""
    package = {
        "lib/node_modules/tsd/package.json": json.dumps({"type": "module", "bin": {"tsd": "cli.js"}}),
        "lib/node_modules/tsd/cli.js": COMPLAINS,
        "bin/tsd": "node lib/node_modules/tsd/cli.js\n",
    }
    own = {"package.json": {"scripts": {"test": script}}, "calc.js": f"debugger;\n{ADD}", "test/a.test.js": TEST}
    return spelled(own | files, "node") | package


@pytest.mark.slow
@needs_node
@pytest.mark.parametrize(("step", "name"), [("sh bin/tsd", "tsd"), ("node lint.js", "lint")])
def test_a_step_is_blamed_for_the_complaint_that_the_change_adds(tmp_path, step, name):
    base = project(f"{step} && node --test test/a.test.js", {"lint.js": COMPLAINS})
    repo = changed(tmp_path, base, {"calc.js": f"\ndebugger;\ndebugger;\n{ADD}"})
    [message] = messages(check("suite", repo))
    assert message.startswith(f"package.json::{name}[calc.js: no debugger (2)] is new and fails: calc.js:3:1")


@pytest.mark.slow
@needs_node
def test_a_failing_step_is_tried_again_once_and_a_shuffled_run_goes_without_checkers(tmp_path):
    repo = changed(tmp_path, project("sh bin/tsd && node --test test/a.test.js", {}), {"README.md": "Hello\n"})
    requests = []

    async def work():
        runs = await runs_of(repo)
        run = runs.run
        runs.run = lambda commit, request: requests.append(request) or run(commit, request)
        seen = await flakes.sample(runs, runs.change.base, ["package.json::tsd"], 5, hurried=False)
        base = runs.change.base
        return seen, await run(base, RunRequest(seed=1)), await run(base, RunRequest(only_tests=True))

    seen, shuffled, trial = asyncio.run(work())
    assert (seen, len(requests)) == ({"package.json::tsd": {False}}, 1)
    assert shuffled.passed() and not shuffled.failed()
    assert trial.passed() and not trial.failed()
