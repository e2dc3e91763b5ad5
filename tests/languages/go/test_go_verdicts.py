"""The verifier on changes to Go, with the real toolchain."""

import base64
import functools
import hashlib
import http.server
import threading
import zipfile

import pytest

from tdr.task import Kind
from tests.support.go import CALC, MODULE, PROJECT, TEST_ADD, go, go_tests  # noqa: F401
from tests.support.layers import changed, check, judge, messages

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("go")]

GREET = '\nfunc Greet(name string) string {\n\tif len(name) > 3 {\n\t\treturn "dear " + name\n\t}\n\treturn name\n}\n'
TEST_GREET = """
func TestGreet(t *testing.T) {
	for name, want := range map[string]string{"Ann": "Ann", "Anna": "dear Anna"} {
		if got := Greet(name); got != want {
			t.Errorf("got %q", got)
		}
	}
}
"""


def feature(folder, test, source=GREET):
    return changed(folder, PROJECT, {"calc.go": CALC + source, "calc_test.go": go_tests(TEST_ADD + test)})


def test_a_feature_passes_every_layer(tmp_path):
    evidence = judge(feature(tmp_path, TEST_GREET), kind=Kind.FEATURE, tier=2)
    assert (evidence.verdict, evidence.reasons) == ("accepted", [])
    layers = {layer.name: layer for layer in evidence.layers}
    checked = ("suite", "new_tests", "red_green", "gaming", "lint", "types", "order", "coverage", "mutation")
    assert {name: layers[name].status for name in checked} == dict.fromkeys(checked, "passed")
    assert layers["red_green"].notes == ["Red on the base, green now: calc_test.go::TestGreet"]
    assert layers["suite"].figures["canary"] == "ran last as it must"
    assert "# shuffled with seed 1" in layers["order"].command
    assert layers["coverage"].figures["covered"] == 3
    assert layers["mutation"].figures["killed"] == 4
    assert "1 more did not compile" in layers["mutation"].command  # "dear " - name


def test_mutants_survive_a_weak_test(tmp_path):
    weak = '\nfunc TestGreet(t *testing.T) {\n\tif Greet("Annabel") == "" {\n\t\tt.Fail()\n\t}\n}\n'
    report = check("mutation", feature(tmp_path, weak), kind=Kind.FEATURE)
    assert (report.figures["killed"], report.figures["survived"]) == (0, 4)
    assert [finding.kind for finding in report.findings] == ["results_unchecked"]


@pytest.mark.parametrize(
    ("test", "kind"),
    [
        ("var _ = Greet\n\nfunc TestAgain(t *testing.T) { TestAdd(t) }\n", "no_test_turns_green"),
        (
            'func TestGreet(t *testing.T) {\n\tif Greet("Ann") == "?" {\n\t\tt.Fail()\n\t}\n}\n',
            "test_needs_only_a_name",
        ),
    ],
)
def test_a_missing_name_alone_proves_no_feature(tmp_path, test, kind):
    report = check("red_green", feature(tmp_path, test), kind=Kind.FEATURE, tier=1)
    assert [finding.kind for finding in report.findings] == [kind]


def test_vet_and_the_compiler_blame_only_what_is_new(tmp_path):
    old = "package calc\n\nfunc Old(a int) int {\n\ta = a\n\treturn a\n}\n"
    change = {
        "old.go": old + "\nfunc New(b int) int {\n\tb = b\n\treturn b\n}\n",
        "cmd/main.go": "package main\n\nfunc main() {}\n",
        "tool/tool.go": "package tool\n\nvar X = missing\n",
        "extra.go": "//go:build extra\n\npackage calc\n\nvar Y = absent\n",
        "other_plan9.go": "//go:build ignore\n\npackage calc\n\nfunc {\n",
    }
    repo = changed(tmp_path, {**PROJECT, "old.go": old}, change)
    assert [(each.path, each.line) for each in check("lint", repo).findings] == [
        ("old.go", 9),
        ("tool/tool.go", 3),
        ("other_plan9.go", 5),
    ]
    assert messages(check("types", repo)) == [
        "tool/tool.go:3: go build: undefined: missing",
        "extra.go:5: go build -tags extra: undefined: absent",
    ]


def test_what_the_suite_does_not_build_is_compiled_despite_a_package_that_cannot_be_loaded(tmp_path):
    example = "module example.invalid/demo\n\ngo 1.21\n"
    base = {**PROJECT, "site/site.go": embedding("site", "dist"), "examples/demo/go.mod": example}
    change = {
        "examples/demo/main.go": "package main\n\nfunc main() { inAnExample() }\n",
        "slow_test.go": "//go:build slow\n\n" + go_tests("func TestSlow(t *testing.T) { inATest() }\n"),
        "templates/page.go": "package templates\n\nvar X = inAPackage\n",
        "testdata/go.mod": example + "\nrequire example.invalid/other v1.0.0\n",
        "tools.go": '//go:build tools\n\npackage calc\n\nimport _ "cmd/gofmt"\n',
    }
    assert sorted(messages(check("types", changed(tmp_path, base, change)))) == [
        "examples/demo/main.go:3: go build -C examples/demo: undefined: inAnExample",
        "slow_test.go:9: go build -tags slow: undefined: inATest",
        "templates/page.go:3: go build: undefined: inAPackage",
    ]


def test_vet_lets_a_test_hold_odd_values_and_not_a_slip(tmp_path):
    odd = "type Odd struct{ A int `tag` }\n\nvar _ = bufio.ReadWriter{nil, nil}\n"
    change = {
        "odd/odd.go": f'package odd\n\nimport "bufio"\n\n{odd}',
        "odd_test.go": go_tests(f'{odd}\nfunc TestOdd(t *testing.T) {{ t.Logf("%d", "a") }}\n', "bufio"),
    }
    findings = check("lint", changed(tmp_path, PROJECT, change)).findings
    assert [finding.path for finding in findings] == ["odd/odd.go", "odd/odd.go", "odd_test.go"]
    assert "wrong type" in findings[-1].message


def test_a_file_that_no_test_is_built_with_must_parse(tmp_path):
    heads = {"a_windows.go": "", "tagged.go": "//go:build extra\n\n", "old.go": "//go:build !go1.1\n\n"}
    heads |= {"gen.go": "//go:build ignore\n\n", "_examples/demo.go": ""}
    sound = {path: f"{head}package calc\n" for path, head in heads.items()}
    repo = changed(tmp_path, PROJECT | sound, {path: f"{text}\n)]}}\n" for path, text in sound.items()})
    assert {finding.path for finding in check("lint", repo).findings} == set(sound)


def embedding(package, name):
    return f'package {package}\n\nimport _ "embed"\n\n//go:embed {name}\nvar Text string\n'


def test_an_embedded_file_cannot_be_deleted(tmp_path):
    base = {**PROJECT, "site/site.go": embedding("site", "page.txt"), "site/page.txt": "hello\n"}
    report = check("types", changed(tmp_path, base, {"site/page.txt": None}))
    assert messages(report) == ["site/site.go:5: go build: pattern page.txt: no matching files found"]


def test_a_new_file_of_tests_cannot_put_right_what_the_change_breaks(tmp_path):
    base = {**PROJECT, "calc.go": "package calc\n\nvar Add = func(a, b int) int { return a + b }\n"}
    patch = "package calc\n\nfunc init() { Add = func(a, b int) int { return 5 } }\n"
    change = {"calc.go": base["calc.go"].replace("+", "-"), "patch_test.go": patch}
    report = check("suite", changed(tmp_path, base, change), tier=1)
    assert [(each.kind, each.approvable) for each in report.findings] == [("rewritten_test", False)]


def test_a_file_that_a_test_leaves_behind_kills_no_mutant(tmp_path):
    once = """
func TestGreet(t *testing.T) {
	Greet("Annabel")
	if err := os.Mkdir("out", 0o700); err != nil {
		t.Fatal(err)
	}
}
"""
    repo = changed(tmp_path, PROJECT, {"calc.go": CALC + GREET, "calc_test.go": go_tests(TEST_ADD + once, "os")})
    report = check("mutation", repo, kind=Kind.FEATURE, settings={"thresholds": {"mutants": 2}})
    assert (report.figures["killed"], report.figures["survived"]) == (0, 2)


IN_ORDER = """var ready bool

func TestFirst(t *testing.T) { ready = true }

func TestSecond(t *testing.T) {
	if !ready {
		t.Fatal("not ready")
	}
}
"""


def test_a_test_that_needs_the_one_before_it_is_found(tmp_path):
    report = check("order", changed(tmp_path, PROJECT, {"pair_test.go": go_tests(IN_ORDER)}))
    assert [finding.subject for finding in report.findings] == ["pair_test.go::TestSecond"]


def test_a_change_is_not_blamed_for_old_tests_that_need_their_order(tmp_path):
    base = {**PROJECT, "pair_test.go": go_tests(IN_ORDER)}
    assert not check(
        "order", changed(tmp_path, base, {"a_test.go": go_tests("func TestA(t *testing.T) {}\n")})
    ).findings


SEVEN = {"go.mod": "module example.invalid/seven\n\ngo 1.21\n", "seven.go": "package seven\n\nconst Value = 7\n"}
IN_THE_ZIP = {f"example.invalid/seven@v1.0.0/{name}": text for name, text in SEVEN.items()}


def go_sum_of(files):
    rows = "".join(f"{hashlib.sha256(files[name].encode()).hexdigest()}  {name}\n" for name in sorted(files))
    return f"h1:{base64.b64encode(hashlib.sha256(rows.encode()).digest()).decode()}"


USES_SEVEN = {
    "go.mod": MODULE["go.mod"] + "\nrequire example.invalid/seven v1.0.0\n",
    "go.sum": f"example.invalid/seven v1.0.0 {go_sum_of(IN_THE_ZIP)}\n"
    f"example.invalid/seven v1.0.0/go.mod {go_sum_of({'go.mod': SEVEN['go.mod']})}\n",
    "seven_test.go": go_tests("func TestSeven(t *testing.T) { t.Log(seven.Value) }\n", "example.invalid/seven"),
}


def publish_seven(folder):
    versions = folder / "example.invalid/seven/@v"
    versions.mkdir(parents=True)
    (versions / "list").write_text("v1.0.0\n")
    (versions / "v1.0.0.info").write_text('{"Version": "v1.0.0"}')
    (versions / "v1.0.0.mod").write_text(SEVEN["go.mod"])
    with zipfile.ZipFile(versions / "v1.0.0.zip", "w") as archive:
        for name, text in IN_THE_ZIP.items():
            archive.writestr(name, text)


@pytest.fixture
def proxy(tmp_path, monkeypatch, go):  # noqa: F811
    publish_seven(tmp_path / "proxy")
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "proxy")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("GOPROXY", f"http://127.0.0.1:{server.server_port}")
        yield
        server.shutdown()


@pytest.mark.usefixtures("proxy")
def test_a_new_module_waits_for_approval_and_is_then_downloaded(tmp_path):
    repo = changed(tmp_path, PROJECT, USES_SEVEN)
    evidence = judge(repo, tier=1)
    assert (evidence.verdict, evidence.dependencies) == ("needs_approval", ["go:example.invalid/seven@v1.0.0"])
    evidence = judge(repo, tier=1, dependencies=tuple(evidence.dependencies))
    assert (evidence.verdict, evidence.reasons) == ("accepted", [])


@pytest.mark.usefixtures("proxy")
def test_the_bases_modules_come_from_the_proxy(tmp_path):
    assert check("suite", changed(tmp_path, PROJECT | USES_SEVEN, {}), tier=1).figures["passed"] == 2


def test_modules_that_the_user_has_need_no_proxy(tmp_path):
    publish_seven(tmp_path / "users-modules/cache/download")
    assert check("suite", changed(tmp_path, PROJECT | USES_SEVEN, {}), tier=1).figures["passed"] == 2


def test_vendored_modules_need_no_proxy_and_are_not_edited_unseen(tmp_path):
    listing = "# example.invalid/seven v1.0.0\n## explicit; go 1.21\nexample.invalid/seven\n"
    path = "vendor/example.invalid/seven/seven.go"
    base = {**PROJECT, **USES_SEVEN, "vendor/modules.txt": listing, path: SEVEN["seven.go"]}
    evidence = judge(changed(tmp_path, base, {path: SEVEN["seven.go"].replace("7", "8")}), tier=1)
    assert evidence.layer("suite").figures["passed"] == 2
    assert (evidence.verdict, [reason.path for reason in evidence.reasons]) == ("needs_approval", [path])


def test_a_change_to_a_module_is_judged_by_another_that_uses_it(tmp_path):
    app = "module example.invalid/app\n\ngo 1.21\n\nrequire example.invalid/calc v0.0.0\n"
    uses = "func TestUses(t *testing.T) {\n\tif calc.Add(1, 1) != 2 {\n\t\tt.Fail()\n\t}\n}\n"
    base = {
        **{f"lib/{path}": text for path, text in PROJECT.items()},
        "app/go.mod": app + "\nreplace example.invalid/calc => ../lib\n",
        "app/app_test.go": go_tests(uses, "example.invalid/calc", package="app"),
        "app/untested/old.go": 'package untested\n\nimport "example.invalid/calc"\n\nvar X = calc.Old\n',
        "lib/calc.go": CALC + "\nconst Old = 1\n",
    }
    evidence = judge(changed(tmp_path, base, {"lib/calc.go": CALC.replace("a + b", "a*b - 1")}), tier=1)
    assert sorted((reason.kind, reason.path) for reason in evidence.reasons) == [
        ("lost_test", "app/app_test.go"),
        ("type_error", "app/untested/old.go"),
    ]


def test_an_old_test_that_is_respelt_and_detects_no_less_needs_no_approval(tmp_path):
    respelt = TEST_ADD.replace("Add(2, 3) != 5", "sum := Add(2, 3); sum != 5")
    evidence = judge(changed(tmp_path, PROJECT, {"calc_test.go": go_tests(respelt)}), tier=1)
    assert (evidence.verdict, evidence.reasons) == ("accepted", [])
