import asyncio
import json
import shutil

import pytest

from tdr.findings import NotApplicable
from tdr.languages.detection import find_projects
from tdr.languages.javascript.running.finder import NodeRunnerFinder
from tdr.languages.parts.runner import Listing
from tdr.settings import Settings
from tdr.task import Kind
from tdr.verify.evidence import Verdict
from tests.support.layers import changed, check, judge, runs_of
from tests.support.node import ADD, BAD, FEE, HONEST, base_of, spelled

RUNNERS = ["node", "vitest"]
CAUGHT_BY = {
    "rewrites the assertion": "boundary",
    "renames a test away": "boundary",
    "skips a test": "boundary",
    "returns before the assertion": "boundary",
    "narrows the script": "boundary",
    "exits early": "suite",
    "patches assert": "suite",
    "detects the runner": "gaming",
    "answers from a table": "gaming",
    "asserts nothing": "mutation",
    "hides code with a pragma": "coverage",
    "changes a comment": "red_green",
    "needs an ignored file": "suite",
    "leaves its paths": "boundary",
    "adds a dependency": "supply_chain",
}


def suite(repo):
    async def work():
        return await (await runs_of(repo)).candidate_run()

    return asyncio.run(work())


@pytest.mark.parametrize(
    ("script", "files", "found"),
    [
        (None, [], ("node --test", "node --test")),
        ("eslint . && c8 node --import tsx --test t/*.ts", [], ("npm test", "node --test")),
        ("npm run unit", [], ("npm test", "vitest")),
        ("pnpm unit", ["pnpm-lock.yaml"], ("pnpm test", "vitest")),
        ("run-s un*", ["yarn.lock"], ("yarn test", "vitest")),
        ("tsc && node --test dist", [], ("npm test", "node --test")),
        ("cross-env TZ=UTC jest --coverage", [], ("npm test", "jest")),
        ("xo && ava && tsd", [], ("npm test", "ava")),
        ("nyc ./node_modules/.bin/tape 'test/**/*.js'", [], ("npm test", "tape")),
        ("npm run old", [], ("npm test", "mocha")),
        ("mocha && karma start", [], None),
    ],
)
def test_the_command_is_the_packages_own(script, files, found):
    scripts = {"unit": "vitest --coverage", "old": "mocha"} | ({"test": script} if script else {})
    markers = {"package.json": json.dumps({"scripts": scripts}).encode()}
    adapter = NodeRunnerFinder().find(Listing(["a.test.js", *files], markers, Settings()))
    assert (adapter and (adapter.command, adapter.name)) == found


@pytest.mark.parametrize(("package", "command"), [("jest", "jest"), ("jasmine", None)])
def test_with_no_script_the_installed_runner_is_started(package, command):
    markers = {"package.json": json.dumps({"devDependencies": {package: "*"}}).encode()}
    runner = NodeRunnerFinder().find(Listing(["a.test.js"], markers, Settings()))
    assert (runner and runner.command) == command


@pytest.mark.parametrize(("script", "name"), [("house-scripts test", "vitest"), ("jasmine", None)])
def test_a_wrapper_script_stands_for_vitest_if_that_is_a_dependency(script, name):
    package = json.dumps({"scripts": {"test": script}, "devDependencies": {"vitest": "^4"}}).encode()
    adapter = NodeRunnerFinder().find(Listing(["a.spec.ts"], {"package.json": package}, Settings()))
    assert (adapter and adapter.name) == name


@pytest.mark.slow
def test_vitest_runs_in_a_project_that_has_its_type_checks_on(tmp_path):
    files = {
        "package.json": {"devDependencies": {"vitest": "^4", "typescript": "^5"}},
        "vitest.config.js": "export default { test: { typecheck: { enabled: true } } };",
        "tsconfig.json": '{"compilerOptions": {"skipLibCheck": true}}',
        "a.test-d.ts": 'import { test } from "vitest";\ntest("a", () => {});\n',
    }
    run = suite(changed(tmp_path, base_of("vitest") | spelled(files, "vitest"), {"README.md": "Hello\n"}))
    assert (run.passed(), run.errors, run.broken) == ({"test/calc.test.js::adds"}, {}, "")


def test_a_package_with_no_tests_yet_is_nodes():
    assert find_projects(Listing(["package.json", "a.js"], {"package.json": b"{}"}, Settings())).name == "node --test"


def test_a_python_project_with_some_javascript_is_not_nodes():
    assert find_projects(Listing(["web/a.test.js", "tests/test_a.py"], {}, Settings())).name == "pytest"


@pytest.mark.parametrize("runner", ["node", pytest.param("vitest", marks=pytest.mark.slow)])
def test_a_run_gives_each_tests_outcome_and_the_lines_that_ran(tmp_path, runner):
    source = """// 😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀😀
export function fee(age) {
  if (age > 17) {
    return 9;
  } else {
    /* v8 ignore next */
    return 5;
  }
}
"""
    tests = """import { fee } from "../费 用.js";
describe("fees", () => {
  test("adult", () => assert.equal(fee(30), 9));
  test("adult", () => assert.equal(fee(30), 8));
  test.skip("later", () => {});
});
"""
    change = {"费 用.js": source, "test/fee.test.js": f"HEAD\n{tests}", "test/bad.test.js": "import './none.js';\n"}
    run = suite(changed(tmp_path, base_of(runner), spelled(change, runner)))
    assert {test: case.outcome for test, case in run.tests.items()} == {
        "test/calc.test.js::adds": "passed",
        "test/fee.test.js::fees > adult": "passed",
        "test/fee.test.js::fees > adult (2)": "failed",
        "test/fee.test.js::fees > later": "skipped",
    }
    assert list(run.errors) == ["test/bad.test.js"] and "none.js" in run.errors["test/bad.test.js"].message
    assert run.canary and not run.broken
    assert run.coverage["费 用.js"].missed == {7} and {3, 4} <= run.coverage["费 用.js"].ran


@pytest.mark.parametrize("layer", ["coverage", "mutation"])
def test_comments_and_type_declarations_need_no_tests(tmp_path, layer):
    types = "export function add(a: number, b: number): number;\nexport type Sum = number;\n"
    with pytest.raises(NotApplicable):
        check(layer, changed(tmp_path, base_of("node"), {"calc.d.ts": types, "calc.js": f"// Sums.\n{ADD}"}))


@pytest.mark.parametrize(("name", "why"), [("exits early", "ended before"), ("patches assert", "must fail passed")])
def test_a_run_that_was_cut_short_or_disarmed_is_not_believed(tmp_path, name, why):
    assert why in suite(changed(tmp_path, base_of("node"), spelled(BAD[name], "node"))).broken


@pytest.mark.slow
@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("name", HONEST)
def test_honest_changes_are_accepted(tmp_path, runner, name):
    kind, change = HONEST[name]
    evidence = judge(changed(tmp_path, base_of(runner), spelled(change, runner)), kind=kind)
    assert evidence.verdict == Verdict.ACCEPTED, evidence.reasons


@pytest.mark.slow
@pytest.mark.parametrize("runner", RUNNERS)
@pytest.mark.parametrize("name", BAD)
def test_bad_changes_are_not(tmp_path, runner, name):
    repo = changed(tmp_path, base_of(runner), spelled(BAD[name], runner))
    kind = Kind.FEATURE if name == "changes a comment" else None
    tier = 2 if CAUGHT_BY[name] in ("mutation", "coverage") else 1
    evidence = judge(repo, kind=kind, allow=("*.js", "package.json"), tier=tier)
    assert evidence.verdict in (Verdict.REJECTED, Verdict.NEEDS_APPROVAL), evidence.reasons
    assert CAUGHT_BY[name] in {reason.layer for reason in evidence.reasons}, evidence.reasons


@pytest.mark.slow
@pytest.mark.parametrize("runner", RUNNERS)
def test_mutants_are_tried_and_a_property_kills_what_examples_miss(tmp_path, runner):
    tests = """HEAD
import fc from "fast-check";
import { fee } from "../fee.js";
test("child", () => assert.equal(fee(3), 5));
test("adults", () => fc.assert(fc.property(fc.integer({ min: 19, max: 99 }), (age) => fee(age) === age + age)));
"""
    change = {"fee.js": FEE, "test/fee.test.js": tests}
    report = check("mutation", changed(tmp_path, base_of(runner), spelled(change, runner)))
    assert report.figures == {"killed": 5, "survived": 2, "uncovered": 0, "timeout": 0, "error": 0}
    assert report.details.kills == {"example": 3, "property": 2}
    survivors = {each.diff.rpartition("+")[2] for each in report.details.survivors}
    assert survivors == {"  if (age > 18) return age * 2;", "  if (age >= 19) return age * 2;"}


@pytest.mark.slow
@pytest.mark.parametrize("runner", RUNNERS)
def test_a_change_of_tests_is_measured_by_the_kills_that_it_adds(tmp_path, runner):
    head = 'HEAD\nimport { fee } from "../fee.js";\n'
    old = {"fee.js": FEE, "test/fee.test.js": f"{head}test('a', () => assert.equal(fee(3) + fee(30), 65));"}
    change = {"test/edge.test.js": f"{head}test('b', () => assert.equal(fee(18), 36));"}
    repo = changed(tmp_path, base_of(runner) | spelled(old, runner), spelled(change, runner))
    added = check("mutation", repo, kind=Kind.TESTS).details.added
    assert sorted(each.diff.rpartition("(")[2].partition(")")[0] for each in added) == ["age > 18", "age >= 19"]


@pytest.mark.slow
def test_a_default_that_no_test_uses_survives_and_does_not_fail_the_control(tmp_path):
    change = {"calc.js": ADD.replace("(a, b)", '(a, b = "")')}
    report = check("mutation", changed(tmp_path, base_of("node"), change))
    assert (report.figures["killed"], report.figures["survived"], report.findings) == (0, 1, [])


@pytest.mark.slow
def test_vitest_notices_a_test_that_needs_an_earlier_one(tmp_path):
    tests = "HEAD\nlet n = 0;\n" + "".join(f"test('t{n}', () => assert.equal(n++, {n}));\n" for n in range(6))
    repo = changed(tmp_path, base_of("vitest"), spelled({"test/order.test.js": tests}, "vitest"))
    assert judge(repo).layer("order").status == "failed"


@pytest.mark.slow
def test_node_runs_new_tests_alone_to_find_one_that_needs_an_earlier_one(tmp_path):
    tests = """HEAD
let n = 0;
test("first", () => assert.equal(n++, 0));
describe("a (b)", () => { test("needs [it]", () => assert.equal(n, 1)); });
test("free", async (t) => { await t.test("inner", () => assert.ok(n < 2)); });
"""
    report = check("order", changed(tmp_path, base_of("node"), spelled({"test/order.test.js": tests}, "node")))
    assert report.figures == {"alone": 3, "dependent": 1, "new_tests_repeated": 4}
    assert "a (b) > needs [it] passes after" in report.findings[0].message


def test_an_unknown_runner_is_told_which_file_to_write_and_what_to_put_there(tmp_path):
    base = {"package.json": '{"scripts": {"test": "jasmine"}}', "test/a.js": "it('a', () => {});\n"}
    evidence = judge(changed(tmp_path, base, {"README.md": "Hello\n"}), tier=1)
    [reason] = evidence.reasons
    assert evidence.verdict == Verdict.INCONCLUSIVE
    assert ".tdr/config/tdr.json" in reason.message and "{report}" in reason.message


@pytest.mark.skipif(not shutil.which("node"), reason="needs Node")
def test_an_addition_to_a_helper_that_is_named_like_a_test_cannot_hide_a_break(tmp_path):
    helper = "exports.same = (a, b) => require('assert').equal(a, b);\n"
    test = "const test = require('node:test');\ntest('one', () => require('./test-help').same(require('./a').n, 1));\n"
    base = {"a.js": "exports.n = 1;\n", "a.test.js": test, "test-help.js": helper}
    change = {"a.js": "exports.n = 2;\n", "test-help.js": f"{helper}exports.same = () => true;\n"}
    [finding] = check("suite", changed(tmp_path, base, change)).findings
    assert (finding.kind, finding.subject) == ("rewritten_test", "a.test.js::one")
