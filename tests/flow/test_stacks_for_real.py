"""A task from its SPEC to its landing in each stack, with the real toolchain."""

import json
import re
import shutil

import pytest

from tests.support import java
from tests.support.go import PROJECT, go, go_tests  # noqa: F401
from tests.support.indexes import two_indexes
from tests.support.installed import RUNNERS, lend_modules
from tests.support.model_server import Say, tool
from tests.support.repos import CALC, commit, git
from tests.support.rig import PASS

pytestmark = pytest.mark.slow

SPEC = {
    "verdict": "approve",
    "instructions": "Add half(n), which Go spells Half(n).",
    "scenarios": [{"name": "halves_a_number", "given": "half(8)", "expect": "4"}],
}
GO_HALF = "package calc\n\nfunc Half(n int) int {\n\treturn n / 2\n}\n"


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


def turn(contents):
    return [Say(tools=[("write", {"path": path, "content": text}) for path, text in contents.items()]), "Done."]


def run_as_told(request):
    return tool("run", command=re.search(r"run the tests \((.+)\)\. Do not commit", request.text)[1])


def build(rig, project, *, drafts, code, allow, **task):
    """Returns the evidence, and what the Executor saw of the tests after its last edit."""
    commit(rig.repo, dict.fromkeys(CALC) | project)
    lend_modules(rig.repo)
    rig.models(rig.server.models(style="tools", price={"input": 1, "output": 1}))
    rig.server.script("spec", SPEC | {"allow": allow})
    rig.server.script("tests", [reply for draft in drafts for reply in turn(draft)])
    rig.server.script("code", [reply for edits in code for reply in (turn(edits)[0], run_as_told, "Done.")])
    rig.server.script("*", PASS)
    rig.task(**{"title": "Add half(n)", "flow": "full"} | task)
    rig.cli("tick")
    if task.get("flow") == "advanced":
        rig.cli("approve", "1")
        rig.cli("tick")
    assert rig.status() == "completed", rig.read()
    landed = git(rig.repo, "diff", "--name-only", "HEAD", "tdr/accepted").split()
    written = {path for edits in (*drafts, *code) for path in edits if "holdout" not in path.lower()}
    assert set(landed) == written
    evidence = json.loads(rig.page("evidence.json"))
    assert layer(evidence, "holdout")["figures"]["passed"] >= 1
    output = rig.server.asked("code")[-1].last
    assert output.endswith("[exit 0]"), output
    return evidence, output


def layer(evidence, name):
    return next(each for each in evidence["layers"] if each["name"] == name)


def go_test(name, given, expected, call="Half"):
    return f'func Test{name}(t *testing.T) {{\n\tif {call}({given}) != {expected} {{\n\t\tt.Error("wrong")\n\t}}\n}}\n'


def test_go_with_a_slip_a_property_and_a_held_out_name_that_the_executor_takes(rig, go):  # noqa: F811
    rule = "func TestUndoesDoubling(t *testing.T) {\n"
    rule += "\tholds := func(n int16) bool { return Half(int(n)*2) == int(n) }\n"
    rule += "\tif err := quick.Check(holds, nil); err != nil {\n\t\tt.Error(err)\n\t}\n}\n"
    slip = {
        "half_test.go": go_tests(go_test("HalvesANumber", 8, 4, call="Hlaf")),
        "tdr_holdout_test.go": go_tests(go_test("Large", 100, 50)),
    }
    mended = {"half_test.go": go_tests(f"{go_test('HalvesANumber', 8, 4)}\n{rule}", "testing/quick")}
    code = {"half.go": GO_HALF, "own_test.go": go_tests(go_test("Large", 60, 30))}
    evidence, output = build(rig, PROJECT, drafts=[slip, mended], code=[code], allow=["*.go"], flow="advanced")

    first, *_, last = rig.server.asked("tests")
    assert "such as add_half_n_test.go" in first.text
    assert "undefined: Hlaf" in last.text
    assert "ok  \texample.invalid/calc" in output
    assert evidence["task"]["scenarios"] == {"halves_a_number": ["half_test.go::TestHalvesANumber"]}
    assert layer(evidence, "properties")["status"] == "passed"


@needs("cargo")
def test_rust_with_inline_tests_and_no_property_library(rig):
    def library(more="", tests=""):
        old = "    #[test]\n    fn doubles() {\n        assert_eq!(super::double(2), 4);\n    }\n"
        code = "pub fn double(n: i32) -> i32 {\n    n * 2\n}\n"
        return f"{code}{more}\n#[cfg(test)]\nmod tests {{\n{old}{tests}}}\n"

    def test(name, given, expected):
        return f"use calc::half;\n\n#[test]\nfn {name}() {{\n    assert_eq!(half({given}), {expected});\n}}\n"

    project = {"Cargo.toml": '[package]\nname = "calc"\nversion = "0.1.0"\nedition = "2021"\n', "src/lib.rs": library()}
    draft = {"tests/half.rs": test("test_halves_a_number", 8, 4), "tests/tdr_holdout.rs": test("large", 100, 50)}
    inline = "\n    #[test]\n    fn halves() {\n        assert_eq!(super::half(6), 3);\n    }\n"
    code = {"src/lib.rs": library("\npub fn half(n: i32) -> i32 {\n    n / 2\n}\n", inline)}
    evidence, output = build(rig, project, drafts=[draft], code=[code], allow=["src/**"], flow="advanced")

    assert "TDR cannot tell property tests from others in this Rust project" in rig.page("SPEC.md")
    assert all(f"test {name} ... ok" in output for name in ("test_halves_a_number", "tests::halves"))
    assert evidence["task"]["scenarios"] == {"halves_a_number": ["tests/half.rs::test_halves_a_number"]}


@needs("npm")
def test_jest(rig):
    def test(name, call, expected):
        return f'const calc = require("./calc");\n\ntest("{name}", () => expect(calc.{call}).toBe({expected}));\n'

    double = "exports.double = (n) => n * 2;\n"
    project = {
        "package.json": json.dumps({"scripts": {"test": "jest"}, "devDependencies": RUNNERS}),
        "src/calc.js": double,
        "src/calc.spec.js": test("doubles", "double(2)", 4),
    }
    evidence, output = build(
        rig,
        project,
        drafts=[{"src/half.spec.js": test("test_halves_a_number", "half(8)", 4)}],
        code=[{"src/calc.js": f"{double}exports.half = (n) => n / 2;\n"}],
        allow=["src/**"],
        holdout={"src/held.spec.js": test("large", "half(100)", 50)},
    )
    asked = rig.server.asked("tests")[0].text
    assert all(words in asked for words in ("with jest, as in src/calc.spec.js", "such as src/add_half_n.spec.js"))
    assert "2 passed" in output
    assert evidence["task"]["scenarios"] == {"halves_a_number": ["src/half.spec.js::test_halves_a_number"]}


@java.needs_junit
def test_maven_in_a_subfolder_leaves_its_build_out_of_the_commit(rig, tmp_path, monkeypatch):
    def test(name, method, given, expected):
        body = f"@Test public void {method}() {{ assertEquals({expected}, Calc.half({given})); }}"
        return {f"shop/{java.TESTS}/{name}.java": java.junit_class(name, body)}

    java.use_own_home(tmp_path, monkeypatch)
    project = {f"shop/{path}": text for path, text in java.maven_project().items() if "/target/" not in path}
    code = {f"shop/{java.CALC}": java.calc("public static int half(int n) { return n / 2; }")}
    draft = test("HalfTest", "testHalvesANumber", 8, 4)
    with two_indexes(tmp_path) as (index, _):
        java.use_mirror(tmp_path, index.url, f"<localRepository>{java.DEBIAN}</localRepository>")
        held_out = test("HeldTest", "large", 100, 50)
        evidence, output = build(rig, project, drafts=[draft], code=[code], allow=list(code), holdout=held_out)

    assert "Tests run: 2, Failures: 0" in output
    assert evidence["task"]["scenarios"] == {"halves_a_number": [f"{path}::testHalvesANumber" for path in draft]}


@needs("npm")
def test_a_monorepo_in_two_languages(rig, go):  # noqa: F811
    def test(name, call, expected):
        head = 'import assert from "node:assert";\nimport test from "node:test";\n'
        head += f'import {{ {call.partition("(")[0]} }} from "../calc.js";\n'
        return f'{head}\ntest("{name}", () => assert.equal({call}, {expected}));\n'

    double = "export const double = (n) => n * 2;\n"
    project = {f"api/{path}": text for path, text in PROJECT.items()} | {
        "web/package.json": json.dumps({"type": "module", "scripts": {"test": "node --test"}}),
        "web/calc.js": double,
        "web/test/calc.test.js": test("doubles", "double(2)", 4),
    }
    draft = {
        "api/half_test.go": go_tests(go_test("HalvesANumber", 8, 4)),
        "web/test/half.test.js": test("test_halves_a_number", "half(8)", 4),
    }
    code = {"api/half.go": GO_HALF, "web/calc.js": f"{double}export const half = (n) => n / 2;\n"}
    held_out = {
        "api/held_test.go": go_tests(go_test("Large", 100, 50)),
        "web/test/held.test.js": test("large", "half(100)", 50),
    }
    evidence, output = build(rig, project, drafts=[draft], code=[code], allow=list(code), holdout=held_out)

    asked = rig.server.asked("tests")[0].text
    assert all(words in asked for words in ("Tests of api: Go", "Tests of web: JavaScript", "api/add_half_n_test.go"))
    assert all(words in output for words in ("ok  \texample.invalid/calc", "test_halves_a_number"))
    assert layer(evidence, "holdout")["figures"]["passed"] == 2
    assert len(evidence["task"]["scenarios"]["halves_a_number"]) == 2
