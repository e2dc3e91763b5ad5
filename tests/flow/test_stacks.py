"""What the roles are told of the project that a task is about."""

import asyncio
import json
from dataclasses import replace

import pytest

from tdr.flow import scenarios
from tdr.flow.paths_of_tests import is_marked_held_out, new_test_path
from tdr.flow.work_stacks import planned_files
from tdr.flow.written_tests import must_grow_in_place
from tdr.languages import places_of_tests
from tdr.languages.guidance import guidance_for_project, guidance_of, leading_language
from tdr.languages.identify import language_of
from tdr.languages.stacks import stacks_at
from tdr.roles.spec import Scenario
from tdr.settings import Settings
from tests.support.repos import CALC, commit
from tests.support.rig import SPEC

WORKSPACE = ["package.json", "a/package.json", "a/src/x.ts", "a/src/x.spec.ts", "b/package.json", "b/src/y.ts"]
CRATES = ["Cargo.toml", "a/Cargo.toml", "a/tests/it.rs", "b/Cargo.toml", "b/src/deep/y.rs"]
MODULES = ["pom.xml", "a/pom.xml", "a/src/test/java/com/example/ATest.java", "b/pom.xml"]
MONOREPO = {
    "api/go.mod": "module api\n",
    "api/calc/calc.go": "package calc\n",
    "api/calc/calc_test.go": "package calc\n",
    "web/package.json": json.dumps({"scripts": {"test": "jest"}}),
    "web/src/cart.js": "",
    "web/src/__tests__/cart.js": "",
}


@pytest.mark.parametrize(
    ("paths", "about", "path"),
    [
        (["app.py", "tests/run.sh", "tests/fixtures/a.go"], "", "tests/test_add_a_flag.py"),
        (["a.py", "tests/test_add_a_flag.py", "tests/slow/test_b.py"], "", "tests/test_add_a_flag_2.py"),
        (["a/tests/test_x.py", "b/tests/y_test.py", "b/z.py"], "b/z.py", "b/tests/add_a_flag_test.py"),
        (["manage.py", "shop/tests.py", "blog/tests.py", "blog/views.py"], "blog/views.py", "blog/test_add_a_flag.py"),
        (["package.json"], "", "test/add_a_flag.test.js"),
        (["package.json", "tool.py", "spec/a.spec.mjs"], "", "spec/add_a_flag.spec.mjs"),
        (["package.json", "lib/a.js", "test/a.js"], "lib/a.js", "test/add_a_flag.js"),
        (WORKSPACE, "a/src/new/z.ts", "a/src/new/add_a_flag.spec.ts"),
        (WORKSPACE, "b/src/y.ts", "b/test/add_a_flag.test.js"),
        (["go.mod", "tool.py", "calc/a.go", "calc/a_test.go"], "", "calc/add_a_flag_test.go"),
        (["go.mod", "calc/a_test.go", "{cmd}/main.go"], "{cmd}/main.go", "{cmd}/add_a_flag_test.go"),
        (["Cargo.toml", "src/lib.rs"], "", "tests/add_a_flag.rs"),
        (CRATES, "b/src/deep/y.rs", "b/tests/add_a_flag.rs"),
        (["pom.xml", "src/test/java/ATest.java"], "", "src/test/java/AddAFlagTest.java"),
        (MODULES, "b/src/main/java/com/example/B.java", "b/src/test/java/com/example/AddAFlagTest.java"),
        (["a.zig", "tests/a.zig"], "", "tests/add_a_flag_test.zig"),
    ],
)
def test_a_new_file_follows_the_nearest_test(paths, about, path):
    language = leading_language(paths)
    guidance = guidance_of(language)
    pattern = places_of_tests.TestPlaces(language, paths, [about]).new_test(guidance)
    assert new_test_path("Add a --flag", replace(guidance, test_path=pattern), paths) == path


def test_a_new_files_name_asks_for_no_platform():
    assert new_test_path("Fix paths on Windows", guidance_for_project(["a.go"]), []) == "fix_paths_on_test.go"


def test_held_out_tests_are_known_in_any_spelling():
    assert all(map(is_marked_held_out, ("tdr_holdout_test.go", "src/test/java/TdrHoldoutTest.java")))


@pytest.mark.parametrize(
    ("allow", "request_", "planned"),
    [
        (["README.md", "web/**"], "Mend calc.go", "web/src/cart.js"),
        (["./api/calc/half.go", "api/**/*_test.go"], "", "api/calc/half.go"),
        (["**"], "Mend cart.js", "web/src/cart.js"),
    ],
)
def test_a_task_is_about_the_code_that_it_allows_or_names(allow, request_, planned):
    assert planned_files([allow], request_, MONOREPO)[0] == planned


def test_of_several_projects_those_that_hold_the_work_are_described(rig):
    head = commit(rig.repo, dict.fromkeys(CALC) | MONOREPO)

    async def described(*about):
        mirror = (await rig.project().workspace()).mirror
        await mirror.fetch(rig.repo, head)
        return await stacks_at(mirror, head, Settings(), about)

    assert [stack.root for stack in asyncio.run(described("README.md"))] == ["api", "web"]
    (web,) = asyncio.run(described("web/src/cart.js"))
    assert (web.command, web.manifest) == ("(cd web && npm test)", "web/package.json")
    assert (web.guidance.test_framework, web.guidance.test_file("sum")) == ("jest", "web/src/__tests__/sum.js")


@pytest.mark.parametrize("name", ["rounds_to_2_digits", "x_is_zero", "parses_url_with_port", "a_b"])
def test_a_scenario_is_found_in_capitals(name):
    titles = ["RoundsTo2Digits", "XIsZero", "ParsesURLWithPortNumber", "AB"]
    source = "package a\n" + "".join(f"func Test{title}(t *testing.T) {{}}\n" for title in titles)
    assert len(scenarios.match([Scenario(name)], {"a_test.go": source.encode()})[name]) == 1


def test_held_out_go_gives_up_the_names_that_its_package_has():
    beside = {"a_test.go": b"package a\nvar x, limit = 1, 2\ntype row struct{}\nfunc TestA() {}\nfunc init() {}\n"}
    beside["b_test.go"] = b"package a_test\nfunc own() {}\n"
    held = "package a\nconst (limit{0} = 3)\ntype row{0} b.row\nfunc init() {{}}\nfunc own() {{}}\n"
    held += "func TestA{0}() {{ use(row{0}{{}}, limit{0}, b.limit, x) }}\n"
    renamed = language_of("a.go").held_out.apart_from(beside, {"h_test.go": held.format("")})
    assert renamed == {"h_test.go": held.format("_heldOut")}


def test_a_dependencys_version_is_written_as_its_installer_takes_it(rig):
    wanted = [{"name": name, "version": "1.2.3"} for name in ("flask", "npm:zod", "go:example.invalid/a")]
    rig.server.script("spec", SPEC | {"dependencies": wanted})
    rig.task(flow="full")
    rig.cli("tick")
    assert "flask==1.2.3, npm:zod@1.2.3, go:example.invalid/a@v1.2.3" in rig.read()["blocked_reason"]


def test_a_file_that_cannot_be_copied_may_gain_tests_and_not_lose_one():
    old = b"package a\nfunc TestA(t *testing.T) {\n\tt.Fail()\n}\n"
    grown = old + b"func TestB(t *testing.T) {}\n"
    assert must_grow_in_place("a_test.go", old, grown)
    assert not must_grow_in_place("a_test.go", old, grown.replace(b"\tt.Fail", b"\treturn\n\tt.Fail"))
    assert not must_grow_in_place("test_a.py", b"def test_a(): pass\n", b"def test_a(): pass\ndef test_b(): pass\n")
