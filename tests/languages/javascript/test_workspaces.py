"""Which members of a workspace are tested, and what is built for them."""

import asyncio
import json
import shutil

import pytest

from tdr.languages.environments.tables import TextFiles
from tdr.languages.javascript.workspaces.absent_outputs import AbsentOutputs
from tdr.languages.javascript.workspaces.finder import WorkspaceFinder
from tdr.languages.javascript.workspaces.members import members_among
from tdr.languages.javascript.workspaces.runner import RootTests
from tdr.languages.javascript.workspaces.tree_packages import TreePackages
from tdr.languages.parts.runner import Listing
from tdr.settings import Settings
from tests.support.layers import changed, check, messages, runs_of
from tests.support.repos import write

needs_node = pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")


def member(name, **more):
    return json.dumps({"name": f"@shop/{name}", "version": "1.0.0", "scripts": {"test": "node --test"}} | more)


def root(**more):
    return json.dumps({"name": "shop", "private": True, "workspaces": ["packages/*"]} | more)


def demands(module, value):
    return f'require("node:test")("it", () => require("node:assert").equal(require("{module}"), {value}));\n'


def shop(sibling="*", **about_root):
    """`cart` uses what `core` builds. `lone` uses neither."""
    builds = {"test": "node --test", "build": "mkdir -p dist && cp src/index.js dist"}
    return {
        ".gitignore": "node_modules\ndist\n.yarn\n.turbo\n",
        "package.json": root(**about_root),
        "packages/core/package.json": member("core", main="dist/index.js", scripts=builds),
        "packages/core/src/index.js": "module.exports = 1;\n",
        "packages/core/core.test.js": 'require("node:test")("loads", () => require("./src"));\n',
        "packages/cart/package.json": member("cart", dependencies={"@shop/core": sibling}),
        "packages/cart/cart.test.js": demands("@shop/core", 1),
        "packages/lone/package.json": member("lone"),
        "packages/lone/index.js": "module.exports = 5;\n",
        "packages/lone/lone.test.js": demands(".", 5),
    }


def packages_in(folder, files):
    write(folder, files)
    return TreePackages(folder, files)


def found(files, *touched):
    markers = {path: text.encode() for path, text in files.items()}
    return WorkspaceFinder().find(Listing(list(files), markers, Settings.parse({}), touched))


@pytest.mark.parametrize(
    ("manifests", "members"),
    [
        ({"package.json": '{"workspaces": ["./libs/*/", "app"]}'}, ["app", "libs/a"]),
        ({"package.json": '{"workspaces": {"packages": ["app"], "nohoist": ["**"]}}'}, ["app"]),
        ({"pnpm-workspace.yaml": "packages: ['libs/**', '!**/test/**']"}, ["libs/a", "libs/a/b"]),
        ({"pnpm-workspace.yaml": "catalog: {zod: '3'}"}, []),
        ({"pnpm-workspace.yaml": "packages: ["}, []),
    ],
)
def test_the_manifests_name_the_members(manifests, members):
    folders = ["", "app", "libs/a", "libs/a/b", "libs/a/test/c", "libs/a/node_modules/d"]
    assert members_among(folders, TextFiles({path: text.encode() for path, text in manifests.items()})) == members


@pytest.mark.parametrize(
    ("code", "is_a_user"),
    [
        ('import "@shop/cart/total";', True),
        ('require("../cart/index.js");', True),
        ('import "~/cart";', True),
        ('read("../core/prices.json");', True),
        ('require.resolve("@shop/core");', True),
        ('read(join(__dirname, "..", "..", "core", "prices.json"));', True),
        ("require(`@shop/${name}`);", True),
        ("require(`../${name}`);", True),
        ('read(join(__dirname, "..")); require("..");', False),
        ('import "./core"; import "core"; // @shop/core', False),
    ],
)
def test_a_member_that_uses_a_sibling_is_its_dependant_even_if_it_does_not_say_so(tmp_path, code, is_a_user):
    packages = packages_in(tmp_path, shop() | {"packages/lone/data/more.js": code.replace("../", "../../")})
    expected = {"packages/core", "packages/cart"}
    assert packages.with_dependants(["packages/core"]) == expected | ({"packages/lone"} if is_a_user else set())


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("tsconfig.json", '{"compilerOptions": {"paths": {"money": ["../core/src"]}}}'),
        (".babelrc", '{"presets": ["@shop/core"]}'),
        ("package.json", member("lone", dependencies={"money": "workspace:@shop/core@*"})),
        ("package.json", member("lone", jest={"moduleNameMapper": {"money": "<rootDir>/../core/src"}})),
        ("test/a.js", 'read("../core/prices.json");'),
    ],
)
def test_a_members_settings_and_paths_from_its_folder_make_it_a_dependant(tmp_path, path, text):
    packages = packages_in(tmp_path, shop() | {f"packages/lone/{path}": text})
    assert "packages/lone" in packages.with_dependants(["packages/core"])


@pytest.mark.parametrize(
    ("path", "text", "is_shared"),
    [
        ("tsconfig.base.json", '{"compilerOptions": {"paths": {"money": ["packages/core/src"]}}}', True),
        ("tsconfig.json", '{"references": [{"path": "packages/core"}]}', False),
        ("jest.setup.js", 'require("./packages/core");', True),
        ("test/all.test.js", 'require("@shop/core");', False),
        ("scripts/release.js", 'require("@shop/core");', False),
    ],
)
def test_what_the_roots_settings_use_any_member_may_use(tmp_path, path, text, is_shared):
    assert packages_in(tmp_path, shop() | {path: text}).root_settings_use(["packages/core"]) == is_shared


@pytest.mark.parametrize(
    ("script", "does"),
    [
        ("pnpm -r test", RootTests.FANS_OUT),
        ("npm run lint && npm test --workspaces --if-present", RootTests.FANS_OUT),
        ("yarn workspaces foreach -A run test", RootTests.FANS_OUT),
        ("TZ=UTC lerna run test", RootTests.FANS_OUT),
        ("nx run-many -t test", RootTests.FANS_OUT),
        ("node -r ./setup.js --test", RootTests.RUNS),
        ("vitest", RootTests.RUNS),
        ('echo "Error: no test specified"', RootTests.NONE),
    ],
)
def test_what_the_roots_script_does(script, does):
    assert found(shop(scripts={"test": script})).root_tests is does


def test_people_are_told_to_build_the_siblings_and_run_each_members_script():
    tests = [f"(cd packages/{name} && npm test)" for name in ("cart", "core", "lone")]
    assert found(shop()).command == " && ".join(["(cd packages/core && npm run build)", *tests])
    assert found(shop(), "README.md", "packages/cart/a.js").touched == ("packages/cart",)
    assert found(shop(), "base.js", "packages/cart/a.js").touched == ("", "packages/cart")


@pytest.mark.parametrize(
    ("test", "entries", "imported"),
    [
        ('describe("shop"); require("../src");', set(), set()),
        ('require("..");', {"dist/index.js"}, set()),
        ('import "shop/sub";', {"dist/index.js"}, set()),
        ('spawn(join(__dirname, "..", "dist", "index.js"));', {"dist/index.js"}, set()),
        ('import "shop/mocked";', set(), {"src/grammar"}),
        ('require("../src/parse");', set(), {"src/grammar"}),
    ],
)
def test_a_build_is_wanted_only_for_what_the_tests_reach(tmp_path, test, entries, imported):
    files = {
        "package.json": json.dumps({"name": "shop", "main": "./dist/index.js"}),
        "src/index.js": "",
        "src/parse.js": 'require("./grammar");',
        "test/__mocks__/shop/mocked.js": 'require("../../../src/parse");',
        "bench.js": 'require("./dist");',
        "test/a.test.js": test,
    }
    absent = AbsentOutputs(packages_in(tmp_path, files))
    absent.search([""], ["test/a.test.js"])
    assert (absent.entries, absent.imported) == (entries, imported)


VITEST_ALIAS = 'export default {resolve: {alias: [{find: /^shop$/, replacement: resolve("./src/index.ts")}]}};'
TYPES_ALIAS = '{"compilerOptions": {"paths": {"shop": ["./src/index.ts"],},},} // with a comment'


@pytest.mark.parametrize(
    ("settings", "is_built"),
    [
        ({"vitest.config.mts": VITEST_ALIAS}, False),
        ({"vitest.config.mts": VITEST_ALIAS, "tsconfig.json": TYPES_ALIAS}, False),
        ({"jest.config.json": '{"moduleNameMapper": {"^shop$": "<rootDir>/src"}}'}, False),
        ({"vitest.config.mts": VITEST_ALIAS, "tsconfig.json": "{}"}, True),
        ({"vitest.config.mts": VITEST_ALIAS.replace("./src", "./dist")}, True),
        ({"vitest.config.mts": VITEST_ALIAS.replace("^shop", "^shop-ui")}, True),
        ({"tsconfig.json": TYPES_ALIAS}, True),
    ],
)
def test_a_package_whose_name_leads_to_its_source_is_not_built(tmp_path, settings, is_built):
    files = {
        "package.json": json.dumps({"name": "shop", "main": "./dist/index.js"}),
        "src/index.ts": 'import "./grammar";',
        "test/a.test.ts": 'import "shop";',
    }
    absent = AbsentOutputs(packages_in(tmp_path, files | settings))
    absent.search([""], ["test/a.test.ts"])
    assert (absent.entries, absent.imported) == (({"dist/index.js"}, set()) if is_built else (set(), {"src/grammar"}))


def candidate_run(repo):
    async def work():
        return await (await runs_of(repo)).candidate_run()

    return asyncio.run(work())


def outcomes(repo):
    run = candidate_run(repo)
    assert not run.broken
    return {result.file.split("/")[1]: result.outcome for result in run.tests.values()}


TWO = {"packages/core/src/index.js": "module.exports = 2;\n"}
YARN_LOCK = """# This file is generated by running "yarn install" inside your project.
# Manual changes might be lost - proceed with caution!

__metadata:
  version: 8
  cacheKey: 10c0

"@shop/cart@workspace:packages/cart":
  version: 0.0.0-use.local
  resolution: "@shop/cart@workspace:packages/cart"
  dependencies:
    "@shop/core": "workspace:*"
  languageName: unknown
  linkType: soft

"@shop/core@workspace:*, @shop/core@workspace:packages/core":
  version: 0.0.0-use.local
  resolution: "@shop/core@workspace:packages/core"
  languageName: unknown
  linkType: soft

"@shop/lone@workspace:packages/lone":
  version: 0.0.0-use.local
  resolution: "@shop/lone@workspace:packages/lone"
  languageName: unknown
  linkType: soft

"shop@workspace:.":
  version: 0.0.0-use.local
  resolution: "shop@workspace:."
  languageName: unknown
  linkType: soft
"""
TOOLS = {
    "npm, with no script at the root": shop(),
    "pnpm": shop("workspace:*", scripts={"test": "pnpm -r test"}) | {"pnpm-workspace.yaml": "packages: [packages/*]"},
    "Yarn 1": shop("1.0.0", packageManager="yarn@1.22.22", scripts={"test": "yarn workspaces run test"}),
    "Yarn with Plug'n'Play": shop("workspace:*", scripts={"test": "yarn workspaces foreach -A run test"})
    | {"yarn.lock": YARN_LOCK},
    "turbo": shop(packageManager="npm@10.0.0", scripts={"test": "turbo run test"}, devDependencies={"turbo": "^2"})
    | {"turbo.json": '{"tasks": {"test": {}}}'},
}


@pytest.mark.slow
@needs_node
@pytest.mark.parametrize("tool", TOOLS)
def test_a_dependant_is_tested_on_its_sibling_as_the_change_builds_it(tmp_path, tool):
    assert outcomes(changed(tmp_path, TOOLS[tool], TWO)) == {"core": "passed", "cart": "failed"}


@pytest.mark.slow
@needs_node
def test_a_member_that_the_roots_runner_leaves_out_runs_its_own_script(tmp_path):
    base = shop(scripts={"test": "node --test packages/lone/lone.test.js"})
    assert outcomes(changed(tmp_path, base, TWO)) == {"core": "passed", "cart": "failed", "lone": "passed"}


@pytest.mark.slow
@needs_node
def test_an_example_that_depends_on_the_change_is_tested_and_a_browsers_tests_are_named(tmp_path):
    uses = {"dependencies": {"@shop/core": "*"}}
    base = shop(workspaces=["packages/*", "examples/*"], scripts={"test": "npm test --workspaces"}) | {
        "examples/demo/package.json": member("demo", **uses),
        "examples/demo/demo.test.js": demands("@shop/core", 1),
        "packages/web/package.json": member("web", scripts={"test": "playwright test"}, **uses),
        "packages/web/web.spec.js": "",
    }
    run = candidate_run(changed(tmp_path, base, TWO))
    assert (run.broken, run.weakness) == ("", "Not run: the tests of packages/web.")
    assert "examples/demo/demo.test.js::it" in run.failed()


@pytest.mark.slow
@needs_node
def test_each_mutant_is_built_for_the_dependant_that_tests_it(tmp_path):
    checks = 'require("node:test")("it", () => require("node:assert").equal(require("@shop/core")(2), 6));\n'
    source = "module.exports = function (n) {\n  return %s;\n};\n"
    base = shop() | {"packages/core/src/index.js": source % "n * 3", "packages/cart/cart.test.js": checks}
    repo = changed(tmp_path, base, {"packages/core/src/index.js": source % "n * 3 + (n > 100)"})
    figures = check("mutation", repo).figures
    assert figures["killed"] and figures["survived"]


@pytest.mark.slow
@needs_node
def test_tests_that_lack_their_build_are_not_excused(tmp_path):
    scripts = {"test": "node --test", "build": "echo no compiler; false"}
    base = {
        ".gitignore": "out\n",
        "package.json": json.dumps({"scripts": scripts}),
        "a.test.js": demands("./out/a", 1),
    }
    broken = candidate_run(changed(tmp_path, base, {"a.js": ""})).broken
    assert broken.startswith("`npm run build`")
    assert "no compiler" in broken


@pytest.mark.slow
@needs_node
def test_a_dependants_types_are_checked_against_its_built_sibling(tmp_path):
    settings = json.dumps({"extends": "../../tsconfig.json", "compilerOptions": {"outDir": "dist"}, "include": ["src"]})
    base = {
        ".gitignore": "node_modules\ndist\n",
        "package.json": root(devDependencies={"typescript": "^5"}),
        "tsconfig.json": '{"compilerOptions": {"declaration": true, "lib": ["es5"]}}',
        "packages/core/package.json": member("core", types="dist/index.d.ts", scripts={"build": "tsc"}),
        "packages/core/tsconfig.json": settings,
        "packages/core/src/index.ts": "export const price = 1;\n",
        "packages/cart/package.json": member("cart", dependencies={"@shop/core": "*"}),
        "packages/cart/tsconfig.json": settings,
        "packages/cart/src/index.ts": 'import { price } from "@shop/core";\nexport const total: number = price;\n',
    }
    repo = changed(tmp_path, base, {"packages/core/src/index.ts": "export const price = '1';\n"})
    [message] = messages(check("types", repo))
    assert message.startswith("packages/cart/src/index.ts:2: tsc: TS2322")
