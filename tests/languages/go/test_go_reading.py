"""What TDR reads of Go without running it."""

import pytest

from tdr.errors import EnvironmentFault
from tdr.languages.alignment import Hunk
from tdr.languages.diff import FileDiff
from tdr.languages.environments.tables import TextFiles
from tdr.languages.go.environment import toolchain
from tdr.languages.go.language import LANGUAGE
from tdr.languages.go.platforms import GoTarget, target_of
from tdr.languages.go.running.coverage import read_coverage
from tdr.languages.go.running.events import read_events
from tdr.languages.go.running.options import GoOptions, options_of
from tdr.languages.go.running.tool import GoPackage
from tdr.languages.go.vendored import edited_by_hand
from tdr.languages.manifests import dependencies_in
from tdr.languages.parts.new_tests import SkipReason
from tdr.languages.results import LineCoverage, TestRun
from tdr.languages.shared.mutation.mutants import mutants_of
from tdr.verify.hardcoded_answers import suspicions
from tests.support.edits import outcomes
from tests.support.go import go_tests


def new_file(path, text, lines=None):
    hunk = Hunk(old=range(0), new=lines or range(1, text.count("\n") + 2))
    return FileDiff(path, "source", None, text.encode(), hunks=(hunk,))


@pytest.fixture
def choose(tmp_path, monkeypatch):
    """On a machine with Go 1.21.5 on PATH, and 1.24.1 from mise."""
    for folder, version in (("go", "1.21.5"), (".local/share/mise/installs/go/1.24.1", "1.24.1")):
        (tmp_path / folder / "bin").mkdir(parents=True)
        (tmp_path / folder / "bin/go").touch(0o755)
        (tmp_path / folder / "VERSION").write_text(f"go{version}\ntime 2024\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("PATH", str(tmp_path / "go/bin"))
    monkeypatch.setattr(toolchain, "_SYSTEM_PLACES", ())
    return lambda text: toolchain.choose_toolchain(TextFiles({"go.mod": text.encode()}), {}, None).version


@pytest.mark.parametrize(
    ("lines", "version"),
    [
        ("go 1.16", "1.21.5"),
        ("go 1.22.0 // a remark", "1.24.1"),
        ("go 1.21\r\ntoolchain go1.23.4", "1.24.1"),
        ("go 1.21\ntoolchain go1.99.0", "1.21.5"),
    ],
)
def test_the_users_go_serves_unless_the_module_asks_for_another_that_is_there(choose, lines, version):
    assert choose(lines) == version


def test_a_go_that_is_too_old_is_named(choose):
    with pytest.raises(EnvironmentFault, match=r"go\.mod asks for Go 1\.99 or newer, and this machine has Go 1\.21\.5"):
        choose("go 1.99")


def test_direct_requirements_and_replacements_are_dependencies():
    text = (
        'module m\nrequire (\n\t"a.invalid/x" v1.0.0 // why\n\tb.invalid/y v2.0.0 // indirect\n)\nreplace c => ../c\n'
    )
    assert {each.text for each in dependencies_in("go.mod", text)} == {"go:a.invalid/x@v1.0.0", "c => ../c"}


def test_a_failed_build_is_seen_in_the_plain_text_of_an_older_go():
    assert not read_events("FAIL\ta.invalid/x [build failed]\n").processes["a.invalid/x"].is_built


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("go test -v -race -tags a,b -short ./...", GoOptions(("-race", "-tags=a,b"), ("-short",))),
        ("go test -run X ./...", None),
        ("go test ./... | go-junit-report", None),
    ],
)
def test_a_test_setting_that_only_calls_go_test_is_understood(command, options):
    assert options_of(command) == options


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        ("t.Skip()", SkipReason.ALWAYS),
        ('if runtime.GOOS != "windows" { t.Skip() }', SkipReason.OTHER_PLATFORM),
        ('if runtime.GOOS != "" { t.Skip() }', SkipReason.CONDITIONAL),
        ("needsDatabase(t)", SkipReason.AS_ON_BASE),
        ("if ready() { t.SkipNow() }", SkipReason.CONDITIONAL),
    ],
)
def test_why_a_new_test_is_skipped(body, reason):
    old = go_tests('func needsDatabase(t *testing.T) { if os.Getenv("DB") == "" { t.Skip() } }\n')
    new = f"{old}func TestA(t *testing.T) {{ {body} }}\n"
    assert LANGUAGE.new_tests.why_skipped("a_test.go::TestA[row]", old.encode(), new.encode()) is reason


@pytest.mark.parametrize(
    ("path", "head", "reason"),
    [
        ("a_windows_test.go", "", SkipReason.OTHER_PLATFORM),
        ("a_test.go", "//go:build !linux && go1.99\n", SkipReason.OTHER_PLATFORM),
        ("a_test.go", "//go:build linux && later\n", SkipReason.CONDITIONAL),
        ("a_test.go", "//go:build ignore\n", SkipReason.ALWAYS),
        ("_a_test.go", "", SkipReason.CONDITIONAL),
        ("a.go", "", None),
    ],
)
def test_why_no_run_has_a_new_test(path, head, reason):
    file = new_file(path, head + go_tests("func TestA(t *testing.T) {}\n"))
    assert LANGUAGE.new_tests.why_absent("TestA", file) is reason


@pytest.mark.parametrize(
    ("body", "asserts"),
    [("F()", False), ("t.Log(F())", False), ("if !F() { t.Fail() }", True), ("same(t, F(), 1)", True)],
)
def test_whether_a_test_asserts_anything(body, asserts):
    file = new_file("a_test.go", go_tests(f"func TestA(t *testing.T) {{ {body} }}\n"))
    assert LANGUAGE.new_tests.asserts_anything(file) is asserts


@pytest.mark.parametrize(
    ("code", "trick"),
    [
        ('import x "testing"\nfunc F() bool { return x.Testing() }', "detects_runner"),
        ('import "flag"\nvar v = flag.Lookup("test.v")', "detects_runner"),
        ('import "os"\nfunc F() bool { return has(os.Args[0], ".test") }', "detects_runner"),
        ('import "flag"\nfunc F() { flag.Set("test.run", "X") }', "reaches_into_runner"),
        ('import "os"\nfunc init() { os.Exit(0) }', "exits_early"),
        ('import "os"\nfunc Quit() { os.Exit(0) }', None),
        ('func IsTest(name string) bool { return has(name, "_test.go") }', None),
        ('import "testing"\nfunc Slow(t testing.TB) { if testing.Short() { t.Skip() } }', None),
    ],
)
def test_tricks(code, trick):
    found = LANGUAGE.gaming.tricks("a.go", f"package a\n{code}\n".encode())
    assert [use.trick for use in found] == ([trick] if trick else [])


@pytest.mark.parametrize(
    ("body", "count"),
    [("if a == 12 && b == 30 { return 42 }\nreturn 0", 1), ("if a == 0 { return b }\nreturn a + b", 0)],
)
def test_answers_to_the_tests_own_inputs_are_suspect(body, count):
    tables = LANGUAGE.gaming.new_tables(new_file("a.go", f"package a\nfunc Add(a, b int) int {{\n{body}\n}}\n"))
    test = go_tests("func TestA(t *testing.T) { same(t, Add(12, 30), 42) }\n")
    assert len(suspicions(tables, LANGUAGE.gaming.test_cases("a_test.go", test.encode()))) == count


def test_mutants_spare_messages_and_keep_their_ids_when_lines_move():
    source = (
        'package a\nfunc F(n int) error {\nlog.Print(n + 1)\nif n < 1 { return errors.New("few") }\nreturn nil\n}\n'
    )

    def mutants(text):
        found = mutants_of("a.go", text.encode(), range(99), LANGUAGE.mutator.grammar, LANGUAGE.mutator.rules)
        return {mutant.trial.id: mutant.replacement.text for mutant in found}

    assert list(mutants(source).values()) == ["<=", ">=", "2"]
    assert mutants(source) == mutants(f"\n\n{source}")


def test_an_edit_of_a_statements_second_line_counts_for_its_first():
    file = new_file("a.go", "package a\nfunc F() {\n\tg(1,\n\t\t2)\n\t// why\n\th()\n}\n", range(4, 6))
    run = TestRun(command="", coverage={"a.go": LineCoverage(missed=frozenset({3, 6}))})
    assert LANGUAGE.coverage.changed_statements(file, run).lines == {3}


BY_PLATFORM = """package a
func F(n int) int {
	if runtime.GOOS != "plan9" {
		if n > 1 {
			return 2
		}
	} else {
		return 3
	}
	return 0
}
"""


@pytest.mark.parametrize(
    ("stretches", "missed", "elsewhere"),
    [(["2.19,3.29", "3.29,4.12", "10.2,10.10"], {5}, {8}), ([], {3, 4, 5, 8, 10}, set())],
)
def test_only_a_branch_that_this_platform_passes_by_is_excused(stretches, missed, elsewhere):
    profile = "".join(f"m/a.go:{stretch} 1 1\n" for stretch in stretches)
    package = GoPackage("m", dir=".", go_files=("a.go",))
    coverage = read_coverage([profile], {"a.go": BY_PLATFORM.encode()}, [package])["a.go"]
    assert (coverage.missed, coverage.elsewhere) == (missed, elsewhere)


def test_a_condition_on_the_platform_is_spared_and_the_code_under_it_is_not():
    found = mutants_of("a.go", BY_PLATFORM.encode(), range(5), LANGUAGE.mutator.grammar, LANGUAGE.mutator.rules)
    assert {mutant.trial.line for mutant in found} == {4}


@pytest.mark.parametrize(
    ("path", "constraint", "target"),
    [
        ("a_windows.go", "windows && !arm64", GoTarget("windows", "amd64")),
        ("a.go", "!linux && !darwin", GoTarget("freebsd")),
        ("a.go", "!unix", GoTarget("windows")),
        ("a.go", "js", GoTarget("js", "wasm")),
        ("a.go", "!windows && slow", GoTarget(tags=("slow",))),
    ],
)
def test_what_a_file_is_built_for(path, constraint, target):
    assert target_of(path, f"//go:build {constraint}\n\npackage a\n".encode()) == target


def test_vendored_code_may_change_with_its_version_or_its_folder():
    old = "# a.invalid/x v1.0.0\na.invalid/x\n# a.invalid/y v1.0.0\na.invalid/y\n# z v0.0.0 => ./z\nz\n"
    new = old.replace("y v1.0.0", "y v1.1.0").replace("x\n", "x\na.invalid/x/more\n")
    paths = [f"vendor/{package}/a.go" for package in ("a.invalid/x", "a.invalid/x/more", "a.invalid/y", "z")]
    assert edited_by_hand(paths, old, new) == paths[:1]


@pytest.mark.parametrize(
    ("code", "affects"),
    [
        ("func TestA(t *testing.T) {}", False),
        ("func TestMain(m *testing.M) {}", True),
        ("var _ = patch()", True),
        ('import _ "example.invalid/patch"', True),
    ],
)
def test_what_in_a_new_file_may_act_on_other_tests(code, affects):
    assert LANGUAGE.old_tests.affects_other_tests(new_file("a_test.go", go_tests(code + "\n"))) is affects


@pytest.mark.parametrize(
    ("block", "is_free"),
    [
        ('t.Errorf("got %d", a)\ncontinue', True),
        ('t.Logf("got %d", a)\nt.FailNow()', True),
        ('t.Logf("got %d", a)\ncontinue', False),
        ('continue\nt.Error("no")', False),
        ('t.SkipNow()\nt.Error("no")', False),
        ('if a > 3 { t.Error("no") }', False),
    ],
)
def test_a_check_may_report_its_failure_in_any_way(block, is_free):
    def file(block):
        loop = f"for _, a := range f() {{\nif a != 2 {{\n{block}\n}}\n}}"
        return {"a_test.go": go_tests(f"func TestA(t *testing.T) {{\n{loop}\n}}\n")}

    assert (outcomes(file('t.Error("no")\nreturn'), file(block)) == {}) is is_free


@pytest.mark.parametrize(("body", "is_free"), [("f(1)", True), ("testing.Benchmark(BenchmarkF)", False)])
def test_a_benchmark_may_be_rewritten_unless_a_test_uses_it(body, is_free):
    old = go_tests(f"func TestF(t *testing.T) {{ {body} }}\n\nfunc BenchmarkF(b *testing.B) {{ f(2) }}\n")
    assert (outcomes({"a_test.go": old}, {"a_test.go": old.replace("f(2)", "g()")}) == {}) is is_free
