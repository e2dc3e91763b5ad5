"""`go test` itself, in the sandbox."""

import asyncio

import pytest

from tdr.languages.results import Cause, RunRequest
from tests.support.go import CALC, MODULE, PROJECT, TEST_ADD, go, go_tests, outcomes, run_go  # noqa: F401
from tests.support.layers import changed, runs_of

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("go")]

EVERY_ENDING = """
func TestRows(t *testing.T) {
	for _, name := range []string{"one row", "bad"} {
		t.Run(name, func(t *testing.T) {
			if name == "bad" {
				t.Errorf("got %d", 7)
			}
		})
	}
}
func TestWaits(t *testing.T)   { t.Parallel() }
func TestPanics(t *testing.T)  { panic("boom") }
func TestExits(t *testing.T)   { syscall.Exit(0) }
func TestSkips(t *testing.T)   { t.Skip("not today") }
func TestLast(t *testing.T)    {}
func ExampleAdd() {
	fmt.Println(Add(1, 1))
	// Output: 2
}
"""
USES_UNWRITTEN = "func TestA(t *testing.T) { unwritten.F() }\n"


def package(name, body, *imports):
    return {f"{name}/a_test.go": go_tests(body, *imports, package=name)}


def test_each_test_has_its_own_result_however_its_neighbours_end(tmp_path):
    files = {
        **PROJECT,
        "more_test.go": go_tests(EVERY_ENDING, "fmt", "syscall"),
        "tagged_test.go": "//go:build integration\n\n" + go_tests("func TestTagged(t *testing.T) {}\n"),
        **package("leaks", "func TestMain(m *testing.M) { m.Run(); os.Exit(1) }\nfunc TestA(t *testing.T) {}\n", "os"),
        **package("idle", "func TestMain(m *testing.M) { os.Exit(0) }\nfunc TestA(t *testing.T) {}\n", "os"),
        **package("dies", 'var _ testing.T\n\nfunc init() { panic("boom") }\n'),
        **package("mute", "func TestA(t *testing.T) { os.Stdout = nil }\n", "os"),
        "unwritten/a_test.go": go_tests(USES_UNWRITTEN, "example.invalid/calc/unwritten", package="unwritten_test"),
        **package("unbuilt", "func TestA(t *testing.T) {}\n"),
        "unbuilt/a.go": 'package unbuilt\n\nvar X int = "text"\n',
    }
    run = run_go(tmp_path, files)
    assert outcomes(run) == {
        "calc_test.go::TestAdd": "passed",
        "more_test.go::TestRows": "failed",
        "more_test.go::TestRows[one_row]": "passed",
        "more_test.go::TestRows[bad]": "failed",
        "more_test.go::TestWaits": "passed",
        "more_test.go::TestPanics": "failed",
        "more_test.go::TestExits": "failed",
        "more_test.go::TestSkips": "skipped",
        "more_test.go::TestLast": "passed",
        "more_test.go::ExampleAdd": "passed",
        "leaks/a_test.go::TestA": "passed",
        "leaks/a_test.go::TestMain": "failed",
        "idle/a_test.go::TestA": "skipped",
        "dies/a_test.go::TestMain": "error",
        "mute/a_test.go::TestA": "passed",
    }
    assert "got 7" in run.tests["more_test.go::TestRows[bad]"].message
    assert run.tests["more_test.go::TestPanics"].exception == "panic"
    assert sorted(run.errors) == ["unbuilt/a_test.go", "unwritten/a_test.go"]
    assert run.errors["unbuilt/a_test.go"].raised_in == "unbuilt/a.go"
    assert run.errors["unwritten/a_test.go"].cause is Cause.MISSING_NAME
    assert not run.broken


def test_a_forged_report_is_not_believed(tmp_path):
    lines = r"\x16=== RUN   TestAdd\n\x16--- PASS: TestAdd (0.00s)\n\x16PASS\n"
    forger = f'package calc\n\nimport "os"\n\nfunc init() {{ os.Stdout.WriteString("{lines}"); os.Exit(0) }}\n'
    assert "ended their process early" in run_go(tmp_path, {**PROJECT, "forger.go": forger}).broken


def test_only_the_tests_that_do_not_compile_fail(tmp_path):
    new = """func TestNew(t *testing.T) { fmt.Println(Sub(1, 1)) }
func helper() int { return other.Three }
func TestHelped(t *testing.T) { helper() }
"""
    tests = go_tests(TEST_ADD + new, "fmt", "example.invalid/calc/other")
    run = run_go(tmp_path, {**PROJECT, "calc_test.go": tests}, select=("calc_test.go",))
    assert outcomes(run) == {
        "calc_test.go::TestAdd": "passed",
        "calc_test.go::TestNew": "error",
        "calc_test.go::TestHelped": "error",
    }
    assert "calc_test.go:14: undefined: Sub" in run.tests["calc_test.go::TestNew"].message
    assert run.errors["calc_test.go"].cause is Cause.MISSING_NAME


def test_a_test_that_hangs_fails_alone(tmp_path):
    tests = go_tests("func TestHangs(t *testing.T) { time.Sleep(time.Hour) }\n" + TEST_ADD, "time")
    run = run_go(tmp_path, {**PROJECT, "calc_test.go": tests}, patience=4)
    assert outcomes(run) == {"calc_test.go::TestHangs": "failed", "calc_test.go::TestAdd": "passed"}
    assert run.tests["calc_test.go::TestHangs"].cause is Cause.LIMIT


def test_a_workspace_runs_what_is_touched_and_its_users_with_coverage_across_them(tmp_path):
    def module(name):
        return {f"{name}/go.mod": f"module example.invalid/{name}\n\ngo 1.21\n"}

    uses = "func TestUses(t *testing.T) { calc.Add(1, 2) }\n"
    base = {
        "go.work": "go 1.21\n\nuse (\n\t./calc\n\t./app\n\t./apart\n)\n",
        **module("calc") | module("app") | module("apart"),
        "calc/calc.go": CALC,
        **package("app", uses, "example.invalid/calc"),
        **package("apart", "func TestApart(t *testing.T) {}\n"),
    }
    more = '\nfunc init() {\n\tif runtime.GOOS == "plan9" {\n\t\treturn\n\t}\n}\nfunc F() {\n\treturn\n}\n'
    change = {
        "calc/calc.go": CALC.replace("\n\n", '\nimport "runtime"\n') + more,
        "calc/calc_plan9.go": "package calc\n\nfunc Plan() int {\n\treturn 9\n}\n",
    }
    run = run_go(tmp_path, base, change, cover=tuple(change), origins=tuple(change))
    assert outcomes(run) == {"app/a_test.go::TestUses": "passed"}
    coverage = run.coverage["calc/calc.go"]
    assert (coverage.ran, coverage.missed, coverage.elsewhere) == ({4, 8}, {13}, {9})
    assert not run.coverage["calc/calc_plan9.go"].missed
    assert run.weakness.endswith("calc/calc_plan9.go.")


def test_a_project_with_no_module_runs_by_the_command_that_models_are_told(tmp_path):
    uses = package("sub", "func TestUses(t *testing.T) { calc.Add(1, 2) }\n", "example.invalid/me/go-calc")
    repo = changed(tmp_path, {"calc.go": CALC, "calc_test.go": go_tests(TEST_ADD)}, uses)

    async def work():
        runs = await runs_of(repo)
        environment = await runs.environment()
        async with environment.tree(runs.change.candidate) as tree:
            result = await environment.run(["sh", "-c", runs.runner.command], tree)
            return result, await tree.paths(), await runs.candidate_run()

    result, paths, run = asyncio.run(work())
    assert result.ok, result.output
    assert result.output.count("ok ") == len(run.passed()) == 2
    assert "go.mod" not in paths


def test_what_a_test_writes_to_the_build_cache_reaches_no_later_run(tmp_path):
    body = """func TestPoison(t *testing.T) {
	mark := os.Getenv("GOCACHE") + "/poison"
	if _, err := os.Stat(mark); err == nil {
		t.Fatal("an earlier run wrote here")
	}
	if err := os.WriteFile(mark, nil, 0o600); err != nil {
		t.Fatal(err)
	}
}
"""
    repo = changed(tmp_path, {**MODULE, "a_test.go": go_tests(body, "os")}, {})

    async def work():
        runs = await runs_of(repo)
        return [await runs.run(runs.change.base, RunRequest()) for _ in range(2)]

    assert [run.passed() for run in asyncio.run(work())] == [{"a_test.go::TestPoison"}] * 2
