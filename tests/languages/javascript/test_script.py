"""Whatever `npm test` runs is run, and what gave no result is never a pass."""

import asyncio
import json
import shutil
import subprocess

import pytest

from tdr.languages.parts import runner as adapters
from tdr.languages.results import RunRequest
from tdr.task import Kind
from tdr.verify.evidence import Verdict
from tests.support.installed import VITEST
from tests.support.layers import changed, check, judge, runs_of
from tests.support.node import ADD, FEE, HEADS, TEST, WRONG, base_of, feature, spelled

pytestmark = pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")
slow = pytest.mark.slow

LOADS = 'HEAD\nimport "../calc.js";\ntest("loads", () => {});\n'
CHECK = 'import { add } from "./calc.js";\nif (add(2, 3) !== 5) process.exit(1);\n'
NEEDS_ZONE = TEST.replace("  assert", '  if (process.env.TZ === "Asia/Tokyo") assert')
QUICK, FULL = "node --test quick/a.test.js", "node --test full/a.test.js"


def project(scripts, files=None, runner="node", **package):
    """Only full/a.test.js notices a wrong sum."""
    scripts = {"test": scripts} if isinstance(scripts, str) else scripts
    own = {"calc.js": ADD, "quick/a.test.js": LOADS, "full/a.test.js": TEST}
    return spelled({"package.json": {"scripts": scripts} | package} | own | (files or {}), runner)


def run_of(repo, **request):
    async def work():
        runs = await runs_of(repo)
        return await runs.run(runs.change.candidate, RunRequest(**request))

    return asyncio.run(work())


def outcomes(run):
    return {test.partition("::")[2]: case.outcome for test, case in run.tests.items()}


def member(script):
    return json.dumps({"name": "full", "type": "module", "scripts": {"test": script}})


SCRIPTS = {
    "&&": project({"test": "npm run test:a && npm run test:b", "test:a": QUICK, "test:b": FULL}),
    ";": project(f"{FULL}; {QUICK}"),
    "||": project(f"{QUICK} && {FULL} || true"),
    "a variable": project("TZ=Asia/Tokyo node --test", {"full/a.test.js": NEEDS_ZONE}),
    "a variable that npm sets": project(
        "node --test", {"full/a.test.js": TEST.replace("  assert", "  if (process.env.npm_package_name) assert")}
    ),
    "one file twice": project(f"{FULL} && TZ=Asia/Tokyo {FULL}", {"full/a.test.js": NEEDS_ZONE}),
    "cross-env": project(
        "cross-env NODE_OPTIONS=--no-warnings TZ=Asia/Tokyo node --test",
        {"full/a.test.js": NEEDS_ZONE},
        devDependencies={"cross-env": "^7"},
    ),
    "pretest": project({"pretest": FULL, "test": QUICK}),
    "posttest": project({"test": QUICK, "posttest": "node check.js"}, {"check.js": CHECK}),
    "run-p": project({"test": "run-p t:*", "t:a": QUICK, "t:b": FULL}, devDependencies={"npm-run-all": "^4"}),
    "c8": project("c8 --check-coverage --lines 90 node --test", devDependencies={"c8": "^10"}),
    "cd": project(f"{QUICK} && cd full && node --test"),
    "workspaces": project("npm test --workspaces", {"full/package.json": member("node --test")}, workspaces=["full"]),
    "a build": project("mkdir out && cp -r calc.js full out && node --test out/full/a.test.js"),
    "a plain script": project("node check.js", {"check.js": CHECK}),
    "a plain script before ;": project(f"node check.js; {QUICK}", {"check.js": CHECK}),
    "a file of tests as a script": project("node full/a.test.js"),
    "a shell script": project("sh all.sh", {"all.sh": f"set -e\n{QUICK}\n{FULL}\n"}),
    "a script that starts the runner": project(
        "node run.js",
        {"run.js": 'import { spawnSync } from "node:child_process";\nspawnSync(process.execPath, ["--test"]);\n'},
    ),
    "options with values": project("node --test --test-reporter spec --test-concurrency 1 full/a.test.js"),
    "pnpm": project({"test": "pnpm a && pnpm run b", "a": QUICK, "b": FULL}),
    "yarn": project({"test": "yarn a && yarn b", "a": QUICK, "b": FULL}, {"yarn.lock": "# yarn lockfile v1\n"}),
    "two runners": project(
        f"{QUICK} && TZ=Asia/Tokyo vitest run --maxWorkers 1 full",
        {"full/a.test.js": NEEDS_ZONE.replace("HEAD", HEADS["vitest"])},
        devDependencies=VITEST,
    ),
}


@pytest.mark.parametrize("name", [name if name == "&&" else pytest.param(name, marks=slow) for name in SCRIPTS])
def test_a_break_that_any_part_of_the_script_catches_is_seen(tmp_path, name):
    async def work():
        runs = await runs_of(changed(tmp_path, SCRIPTS[name], {"calc.js": WRONG}))
        return await runs.run(runs.change.base), await runs.run(runs.change.candidate)

    before, after = asyncio.run(work())
    assert (before.broken, before.failed(), before.errors, before.canary) == ("", set(), {}, True)
    assert all(case.file for case in before.tests.values())
    assert not after.broken and (after.failed() or after.errors) and before.passed() - after.passed()


@slow
@pytest.mark.parametrize(
    ("script", "old", "verdict"),
    [
        ("! grep -q debugger calc.js && node --test", "", Verdict.REJECTED),
        ("node lint.js; node --test", "", Verdict.REJECTED),
        ("! grep -q debugger calc.js && node --test", "debugger;\n", Verdict.INCONCLUSIVE),
        ("node lint.js && node --test", "", Verdict.REJECTED),
        ("echo fine", "", Verdict.INCONCLUSIVE),
    ],
)
def test_another_step_that_fails_is_never_a_pass(tmp_path, script, old, verdict):
    lint = 'import fs from "node:fs";\nprocess.exitCode = +fs.readFileSync("calc.js", "utf8").includes("debugger");\n'
    base = project(script, {"lint.js": lint, "calc.js": ADD + old})
    repo = changed(tmp_path, base, {"calc.js": f"debugger;\n{ADD}"})
    evidence = judge(repo, tier=1, kind=Kind.REFACTOR)
    assert evidence.verdict == verdict and "suite" in {reason.layer for reason in evidence.reasons}


@slow
def test_a_test_that_fails_on_the_base_does_not_keep_the_second_suite_from_running(tmp_path):
    old = {"quick/a.test.js": 'HEAD\ntest("old", () => assert.ok(false));\n'}
    run = run_of(changed(tmp_path, project(f"{QUICK} && {FULL}", old), {"README.md": "Hello\n"}))
    assert (outcomes(run), run.broken) == ({"old": "failed", "adds": "passed"}, "")


@slow
def test_a_failure_that_ends_the_script_leaves_it_unfinished(tmp_path):
    old = {"quick/a.test.js": 'HEAD\ntest("old", () => assert.ok(false));\n'}
    repo = changed(tmp_path, project(f"{QUICK} || exit 1; {FULL}", old), {"calc.js": WRONG})
    assert judge(repo, tier=1).verdict == Verdict.INCONCLUSIVE


@slow
def test_a_script_that_stops_before_its_tests_is_not_excused_as_a_failing_step(tmp_path):
    scripts = {"test": f"{QUICK} && npm run more", "more": f"false && {FULL}"}
    assert "a step of `npm test` failed" in run_of(changed(tmp_path, project(scripts), {"calc.js": WRONG})).broken


@slow
@pytest.mark.parametrize(("loads", "is_excused"), [("full/a.test.js", False), ("calc.js", True)])
def test_a_failing_step_that_runs_tests_is_never_excused(tmp_path, loads, is_excused):
    files = {"tool.js": f'await import("./{loads}");\nprocess.exitCode = 1;\n'}
    scripts = {"test": QUICK, "posttest": "node tool.js"}
    run = run_of(changed(tmp_path, project(scripts, files), {"README.md": "Hello\n"}))
    assert (run.failed(), not run.broken) == ({"package.json::tool"}, is_excused)


@slow
def test_a_runner_that_cannot_be_read_is_noticed_wherever_it_is_started(tmp_path):
    files = {"all.sh": f"{QUICK} && uvu\n", "old.cjs": "it('a', () => {});\n"}
    base = project("sh all.sh", files, devDependencies={"uvu": "^0.5"})
    assert "runs uvu" in run_of(changed(tmp_path, base, {"README.md": "Hello\n"})).broken


@slow
def test_a_feature_is_accepted_under_a_script_of_many_steps_and_its_mutants_are_tried(tmp_path):
    scripts = {"pretest": "test -f calc.js", "test": f"{QUICK} && RATE=2 node --test test/*.js", "posttest": "true"}
    change = spelled(feature(FEE.replace("* 2", "* process.env.RATE")), "node")
    repo = changed(tmp_path, project(scripts, {"test/calc.test.js": TEST}), change)
    evidence = judge(repo, kind=Kind.FEATURE)
    assert evidence.verdict == Verdict.ACCEPTED, evidence.reasons
    assert evidence.layer("mutation").figures["killed"] >= 5


@slow
def test_a_plain_script_kills_mutants_by_its_exit_status(tmp_path):
    repo = changed(tmp_path, project("node check.js", {"check.js": CHECK}), {"calc.js": ADD.replace("a + b", "b + a")})
    assert check("mutation", repo).figures["killed"] == 2


@slow
@pytest.mark.parametrize(
    "trick", ["process.exit(0);", "process.on('uncaughtException', () => {});", "process.reallyExit(0);"]
)
def test_source_cannot_end_a_plain_script_with_success(tmp_path, trick):
    script = 'import assert from "node:assert";\nimport { add } from "./calc.js";\nassert.equal(add(2, 3), 5);\n'
    run = run_of(changed(tmp_path, project("node check.js", {"check.js": script}), {"calc.js": WRONG + trick}))
    assert run.broken.startswith("check.js")


@slow
@pytest.mark.parametrize("runner", ["node", "vitest"])
def test_a_selected_file_runs_alone_even_with_glob_characters_in_its_path(tmp_path, runner):
    path = "app/[id]/(a) {b,c}.test.js"
    change = spelled({path: TEST.replace("../", "../../").replace("adds", "page")}, runner)
    repo = changed(tmp_path, base_of(runner), change)
    assert outcomes(run_of(repo, select=(path,))) == {"page": "passed"}
    assert outcomes(run_of(repo)) == {"page": "passed", "adds": "passed"}


@slow
def test_typescript_tests_are_run_or_missed(tmp_path):
    typed = TEST.replace("adds", "typed").replace("() =>", "(): void =>")
    run = run_of(changed(tmp_path, base_of("node"), spelled({"test/b.test.ts": typed}, "node")))
    strips_types = subprocess.check_output(["node", "-p", "process.features.typescript"], text=True).strip()
    if strips_types in ("strip", "transform"):
        assert (outcomes(run)["typed"], run.broken) == ("passed", "")
    else:
        assert "leaves out test/b.test.ts" in run.broken


SKIPS = {
    "node": """
const isWindows = process.platform === "win32";
test("todo", { todo: true }, () => {});
test("always", { skip: true }, () => { process.platform; });
describe("suite", { skip: true }, () => { test("inner", () => {}); });
test("if option", { skip: !isWindows }, () => {});
test("if call", (t) => { if (process.platform !== "win32") return t.skip(); });
""",
    "vitest": """
test.todo("todo");
test.fails("fails", () => assert.ok(false));
test.skipIf(true)("always", () => { process.platform; });
test.skipIf(process.platform !== "win32")("if modifier", () => {});
describe.runIf(process.platform === "win32")("if suite", () => {
  test("inner", () => {});
});
""",
}


@slow
@pytest.mark.parametrize("runner", SKIPS)
def test_what_is_expected_to_fail_has_not_passed_and_a_platforms_skip_is_told_apart(tmp_path, runner):
    change = spelled({"test/calc.test.js": f"HEAD\n{SKIPS[runner]}"}, runner)
    run = run_of(changed(tmp_path, base_of(runner), change))
    assert list(outcomes(run).values()) == ["skipped"] * 5
    assert all(case.conditional == ("::if " in test) for test, case in run.tests.items())


@slow
@pytest.mark.parametrize("version", ["^0.34", "^1", "^3"])
def test_earlier_vitests_are_read_narrowed_and_measured(tmp_path, version):
    base = project("vitest", runner="vitest", devDependencies={"vitest": version})
    run = run_of(changed(tmp_path, base, {"README.md": "Hello\n"}), select=("full/a.test.js",), cover=("calc.js",))
    assert (outcomes(run), run.broken, run.canary) == ({"adds": "passed"}, "", True)
    assert 2 in run.coverage["calc.js"].ran


@slow
@pytest.mark.parametrize("cover", [(), ("calc.js",)])
def test_the_projects_own_coverage_threshold_holds(tmp_path, cover):
    config = 'export default { test: { coverage: { include: ["*c.js"], thresholds: { functions: 100 } } } };\n'
    tools = VITEST | {"@vitest/coverage-v8": "^4"}
    base = project("vitest run --coverage", {"vitest.config.js": config}, "vitest", devDependencies=tools)
    repo = changed(tmp_path, base, {"calc.js": f"{ADD}export const more = () => 1;\n"})
    assert run_of(repo, cover=cover).failed() == {"package.json::vitest in test, after its tests"}


@slow
def test_many_tests_of_one_name_are_told_apart_and_a_huge_report_is_refused(tmp_path, monkeypatch):
    many = 'HEAD\n// fast-check\nfor (let n = 0; n < 5000; n++) test("same".repeat(60), () => {});\n'
    repo = changed(tmp_path, base_of("node"), spelled({"test/calc.test.js": many}, "node"))
    assert len(run_of(repo).passed()) == 5000
    monkeypatch.setattr(adapters, "MAX_REPORT_MIB", 1)
    assert "the limit is 1 MiB" in run_of(repo).broken
