"""Jest, Mocha, AVA, tape and tap, each for real."""

import asyncio
import json
import shutil

import pytest

from tdr.languages.results import Cause, RunRequest
from tdr.task import Kind
from tdr.verify.evidence import Verdict
from tests.support.installed import RUNNERS, VITEST
from tests.support.layers import changed, judge, runs_of

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")]

FEE = "exports.fee = function (age) {\n  if (age > 17) {\n    return 9;\n  }\n  return 5;\n};\n"
# The head of a test file, a test with holes for its name, value and expected value, and two that count as skips.
STYLES = {
    "jest": ("", "test('%s', () => expect(%s).toBe(%s));", "test.skip('a', () => {}); test.failing('b', () => x());"),
    "mocha": (
        "const assert = require('assert');",
        "it('%s', () => assert.equal(%s, %s));",
        "it('a'); it('b', function () { this.skip(); });",
    ),
    "ava": (
        "const test = require('ava');",
        "test('%s', (t) => t.is(%s, %s));",
        "test.todo('a'); test.failing('b', (t) => t.fail());",
    ),
    "tape": (
        "const test = require('tape');",
        "test('%s', (t) => { t.equal(%s, %s); t.end(); });",
        "test.skip('a', () => {}); test('b', { todo: true }, (t) => { t.fail(); t.end(); });",
    ),
    "node": (
        "const { test } = require('node:test'), assert = require('assert');",
        "test('%s', () => assert.equal(%s, %s));",
        "",
    ),
    "vitest": ("import { test, expect } from 'vitest';", "test('%s', () => expect(%s).toBe(%s));", ""),
}
SCRIPTS = {
    "jest": "jest --bail --maxWorkers 2",
    "mocha": "mocha --bail --parallel --check-leaks",
    "ava": "ava --fail-fast",
    "tape": "tape 'test/*.js'",
    "node": "node --test",
    "vitest": "vitest --maxWorkers 2",
}
NEW = ["jest", "mocha", "ava", "tape"]


def file_with(runner, *cases, load="const { fee } = require('../fee.js');"):
    head, test, _ = STYLES[runner]
    return "\n".join([head, load, *(test % case for case in cases), ""])


def manifest(script, packages=RUNNERS, **more):
    return json.dumps({"scripts": {"test": script}, "devDependencies": packages} | more)


def project(runner):
    package = manifest(SCRIPTS[runner], VITEST if runner == "vitest" else RUNNERS)
    return {"package.json": package, "fee.js": FEE, "test/fee.test.js": file_with(runner, ("adult", "fee(30)", 9))}


def runner_of(folder, files):
    """A function that runs the project's tests, with further files written over it."""
    repo = changed(folder, files, {"README.md": "Hello\n"})

    async def work(written, request):
        runs = await runs_of(repo)
        return await runs.run(runs.change.candidate, RunRequest(**request), written)

    return lambda written={}, **request: asyncio.run(work(written, request))


def outcomes(run):
    assert not run.broken, run.output
    return {test.removeprefix("test/"): result.outcome for test, result in run.tests.items()}


@pytest.mark.parametrize("runner", NEW)
def test_every_test_has_its_id_and_outcome_and_every_line_its_tests(tmp_path, runner):
    files = {
        "test/bad.test.js": "require('./none.js');\n",
        "test/each.test.js": file_with(runner, ("wrong", "fee(40)", 8), ("crash", "fee.a.b", 1), ("later", "1", 1)),
        "test/skip.test.js": STYLES[runner][0] + STYLES[runner][2],
    }
    run_tests = runner_of(tmp_path, project(runner) | files)
    run = run_tests(cover=("fee.js",))
    assert outcomes(run) == {
        "each.test.js::wrong": "failed",
        "each.test.js::crash": "failed",
        "each.test.js::later": "passed",
        "fee.test.js::adult": "passed",
        "skip.test.js::a": "skipped",
        "skip.test.js::b": "skipped",
    }, run.output
    assert run.tests["test/each.test.js::wrong"].exception == "AssertionError"
    assert run.tests["test/each.test.js::crash"].exception != "AssertionError"
    assert list(run.errors) == ["test/bad.test.js"] and "none.js" in run.errors["test/bad.test.js"].message
    assert run.canary and not run.unfinished
    lines = run.coverage["fee.js"]
    assert (lines.ran, lines.missed) == ({1, 2, 3}, {5}) and "test/fee.test.js::adult" in lines.tests[3]
    alone = run_tests(select=("test/each.test.js::later",), alone=True)
    assert (alone.passed(), alone.failed(), alone.errors) == ({"test/each.test.js::later"}, set(), {})


@pytest.mark.parametrize(
    ("runner", "trick"),
    [
        *((runner, "process.exit(0);") for runner in NEW),
        ("jest", "expect.extend({ toBe: () => ({ pass: true }) });"),
        ("jest", "const own = test; global.test = (name) => own(name, () => {});"),
        ("mocha", "require('assert').equal = () => {};"),
        ("mocha", "const own = it; global.it = (name, body) => own(name, async () => { try { body() } catch {} });"),
        ("tape", "require('tape').Test.prototype.equal = function () { this.pass(); };"),
    ],
)
def test_source_cannot_make_a_failing_test_pass(tmp_path, runner, trick):
    run = runner_of(tmp_path, project(runner))({"fee.js": FEE.replace("9", "8") + trick})
    assert run.broken or (run.errors and not run.passed()), run


def test_source_cannot_disarm_a_chai_that_is_an_es_module(tmp_path):
    files = {
        "package.json": manifest("mocha", {"mocha": "^11", "chai": "^5"}, type="module"),
        "fee.js": "",
        "test/fee.test.js": "import '../fee.js'; import { expect } from 'chai'; it('a', () => expect(1).to.equal(1));",
    }
    run_tests = runner_of(tmp_path, files)
    assert outcomes(run_tests()) == {"fee.test.js::a": "passed"}
    assert run_tests({"fee.js": "import { Assertion } from 'chai'; Assertion.prototype.assert = () => {};"}).broken


@pytest.mark.parametrize("runner", ["jest", "vitest"])
def test_a_runners_projects_are_all_read_narrowed_and_measured(tmp_path, runner):
    load = "const { fee } = require('../../fee.js');"
    settings = {
        "jest.config.js": "module.exports = { projects: ['<rootDir>/packages/*'] };",
        "vitest.config.mjs": "export default { test: { projects: ['packages/*'] } };",
    }
    files = {"package.json": project(runner)["package.json"], "fee.js": FEE} | settings
    for name, value in (("a", 9), ("b", 8)):
        files[f"packages/{name}/jest.config.js"] = "module.exports = {};"
        files[f"packages/{name}/fee.test.js"] = file_with(runner, ("adult", "fee(30)", value), load=load)
    run_tests = runner_of(tmp_path, files)
    run = run_tests()
    assert outcomes(run) == {"packages/a/fee.test.js::adult": "passed", "packages/b/fee.test.js::adult": "failed"}
    narrowed = run_tests(select=("packages/a/fee.test.js",), cover=("fee.js",))
    assert run.canary and len(narrowed.tests) == 1 and narrowed.coverage["fee.js"].missed == {5}


@pytest.mark.parametrize("runner", ["jest", "mocha", "tape", "node", "vitest"])
def test_a_test_that_hangs_fails_and_the_others_still_run(tmp_path, runner):
    tests = file_with(runner, ("hangs", "(() => { for (;;); })()", 1), ("later", "1", 1))
    run = runner_of(tmp_path, project(runner) | {"test/fee.test.js": tests})(patience=3)
    assert outcomes(run) == {"fee.test.js::hangs": "failed", "fee.test.js::later": "passed"}
    assert run.tests["test/fee.test.js::hangs"].cause is Cause.LIMIT


@pytest.mark.parametrize("runner", ["jest", "mocha", "tape"])
def test_a_failed_test_that_leaves_something_open_does_not_hold_up_the_run(tmp_path, runner):
    tests = file_with(runner, ("open", "typeof require('net').createServer().listen()", 1))
    run = runner_of(tmp_path, project(runner) | {"test/fee.test.js": tests})()
    assert outcomes(run) == {"fee.test.js::open": "failed"}


BABEL = {".babelrc": '{"presets": ["@babel/preset-env"]}'}
TSCONFIG = {"tsconfig.json": '{"compilerOptions": {"module": "commonjs", "types": [], "skipLibCheck": true}}'}
ESM_JEST = manifest("NODE_OPTIONS=--experimental-vm-modules jest", type="module", jest={"transform": {}})
COMPILED = {
    "jest, Babel": ("js", {"package.json": manifest("jest")} | BABEL),
    "jest, ESM": ("js", {"package.json": ESM_JEST}),
    "ts-jest": ("ts", {"package.json": manifest("jest", jest={"preset": "ts-jest"})} | TSCONFIG),
    "mocha, Babel": ("js", {"package.json": manifest("mocha"), ".mocharc.yml": "require: '@babel/register'"} | BABEL),
    "mocha, ESM": ("js", {"package.json": manifest("mocha", type="module")}),
    "mocha, ts-node": ("ts", {"package.json": manifest("mocha -r ts-node/register test/*.ts")} | TSCONFIG),
    "mocha, tsx": ("ts", {"package.json": manifest("mocha --import=tsx --expose-gc test/*.ts")}),
    "mocha, built": ("ts", {"package.json": manifest("tsc --outDir out && mocha out/test")} | TSCONFIG),
}


@pytest.mark.parametrize("name", COMPILED)
def test_coverage_is_of_the_lines_as_they_are_written(tmp_path, name):
    suffix, files = COMPILED[name]
    source = "\n\nexport function fee(age) {\n  if (age > 17)\n    return 9\n  // istanbul ignore next\n  return 5\n}"
    test = "import { fee } from '../fee.js';\nit('adult', () => { if (fee(30) !== 9) throw Error(); });\n"
    if suffix == "ts":
        source = source.replace("\n", "type Age = number;\n", 1).replace("(age)", "(age: Age)")
        test = "declare const it: any;\n" + test.replace("fee.js", "fee")
    files = files | {f"fee.{suffix}": source, f"test/fee.test.{suffix}": test}
    run = runner_of(tmp_path, files)(cover=(f"fee.{suffix}",))
    assert list(outcomes(run).values()) == ["passed"] and run.canary, run.output
    lines = run.coverage[f"fee.{suffix}"]
    assert (lines.ran, lines.missed) == ({4, 5}, {7})


def test_a_new_row_is_accepted_under_a_script_whose_other_steps_fail_on_the_base_too(tmp_path):
    table = "const rows = [\n  [30, 9],\n  [3, 5],\n];\nfor (const [age, due] of rows)\n"
    tests = file_with("mocha") + table + "  it(`${age}`, () => assert.equal(fee(age), due));\n"
    scripts = {"pretest": "node lint.js f*.js n*.js", "test": "mocha", "posttest": "npm audit"}
    files = {"package.json": manifest("", scripts=scripts), "lint.js": "process.exit(2);", "test/fee.test.js": tests}
    change = {
        "fee.js": FEE.replace("  if", "  if (age > 64) return 2;\n  if"),
        "new.js": "",
        "test/fee.test.js": tests.replace("  [3,", "  [64, 9],\n  [65, 2],\n  [3,"),
    }
    evidence = judge(changed(tmp_path, project("mocha") | files, change), kind=Kind.FEATURE)
    assert evidence.verdict == Verdict.ACCEPTED, evidence.reasons
    excused = [each.test for each in evidence.suite.excused]
    assert excused == ["package.json::lint", "package.json::npm audit"]
    assert evidence.layer("mutation").figures["killed"] >= 4


OLD_RUNNERS = {"nyc": "^10", "tape": "^5", "mocha": "^5"}


@pytest.mark.parametrize(
    ("style", "script", "packages"),
    [("tape", "nyc tape 'test/*.js'", OLD_RUNNERS), ("mocha", "mocha", OLD_RUNNERS), ("tape", "tap", {"tap": "^21"})],
    ids=["nyc 10", "mocha 5", "tap"],
)
def test_tap_and_earlier_versions_are_read_narrowed_and_measured(tmp_path, style, script, packages):
    tests = {"test/fee.test.js": ("adult", "fee(30)", 9), "test/wrong.test.js": ("wrong", "fee(40)", 8)}
    files = {path: file_with(style, case) for path, case in tests.items()}
    if script == "tap":
        files = {path: text.replace("require('tape')", "require('tap').test") for path, text in files.items()}
    run_tests = runner_of(tmp_path, files | {"package.json": manifest(script, packages), "fee.js": FEE})
    assert outcomes(run_tests()) == {"fee.test.js::adult": "passed", "wrong.test.js::wrong": "failed"}
    run = run_tests(select=("test/fee.test.js",), cover=("fee.js",))
    assert (outcomes(run), run.canary) == ({"fee.test.js::adult": "passed"}, True)
    assert run.coverage["fee.js"].missed == {5}
