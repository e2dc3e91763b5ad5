"""Repositories whose projects lie in subfolders, judged with the real tools."""

import asyncio
import json
import shutil
import subprocess
import sys
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from tdr.landing.revert import BuiltUpon, revert
from tdr.languages.environments.building import environment_of
from tdr.verify import check_base, check_projects, render, run_tests
from tdr.verify import test_command as command_of
from tests.support.go import go  # noqa: F401
from tests.support.layers import changed, judge, needs_of
from tests.support.repos import commit

needs_node = pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")


def package(name, *dependencies, more=""):
    return f'[project]\nname = "{name}"\nversion = "1.0"\ndependencies = {json.dumps(dependencies)}\n{more}'


def a_test(module, claim):
    return f"import {module}\n\n\ndef test_it():\n    assert {module}.{claim}\n"


def projects(evidence):
    return {row.root: row.ran for row in evidence.projects}


def said(evidence):
    return "\n".join(reason.message for reason in evidence.reasons)


PRICES = "def net(amount):\n    return amount - 1\n"
HALF = "\n\ndef half(amount):\n    return amount / 2\n"
BACKEND = {
    "README.md": "Shop\n",
    "backend/pyproject.toml": package("shop"),
    "backend/src/prices.py": PRICES,
    "backend/tests/test_prices.py": a_test("prices", "net(3) == 2"),
}
UNINSTALLABLE = {
    "attic/requirements.txt": "./nowhere\n",
    "attic/tests/test_old.py": "def test_old():\n    assert True\n",
}
FEATURE = {"backend/src/prices.py": PRICES + HALF, "backend/tests/test_half.py": a_test("prices", "half(5) == 2.5")}
# The library has the name of a public package, which has no `net`.
LIBRARIES = {
    "libs/six/pyproject.toml": package("six"),
    "libs/six/src/six.py": PRICES + HALF,
    "libs/six/tests/test_six.py": a_test("six", "net(3) == 2"),
    "apps/till/till.py": "import six\n\n\ndef share():\n    return six.half(5)\n",
    "apps/till/tests/test_till.py": a_test("till", "share() == 2.5"),
}
BREAKS_THE_APP = {"libs/six/src/six.py": PRICES + HALF.replace("/", "//")}
POETRY = """[tool.poetry]
package-mode = false

[tool.poetry.dependencies]
python = ">=3.9"
six = { path = "../../libs/six", develop = true }
"""
NODE_TEST = "const assert = require('node:assert');\nrequire('node:test')('it', () => assert.equal({}, 2));\n"
FRONTEND = {
    "package.json": '{"private": true, "scripts": {"test": "exit 1"}}',
    "frontend/package.json": '{"name": "web", "version": "1.0.0", "scripts": {"test": "node --test"}}',
    "frontend/two.js": "exports.two = () => 2;\n",
    "frontend/two.test.js": NODE_TEST.format("require('./two').two()"),
}


def test_a_feature_in_a_subfolder_is_judged_by_that_project_alone(tmp_path):
    evidence = judge(changed(tmp_path, BACKEND | UNINSTALLABLE, FEATURE), tier=1, kind="feature")
    assert evidence.verdict == "accepted", said(evidence)
    assert evidence.tests == {"backend/tests/test_half.py::test_it": "passed"}
    assert projects(evidence) == {"attic": False, "backend": True}
    assert "| attic | not run | the change touches nothing that it uses |" in render(evidence)


@pytest.mark.slow
def test_every_layer_reports_the_paths_of_the_repository(tmp_path):
    weak = a_test("prices", "half(0) == 0") + "\n\ndef helper():\n    return missing\n"
    holdout = {"backend/tests/test_held.py": a_test("prices", "half(4) == 3")}
    base = BACKEND | {"pyproject.toml": '[tool.pytest.ini_options]\n[tool.ruff.lint]\nselect = ["F", "D103"]\n'}
    evidence = judge(changed(tmp_path, base, FEATURE | {"backend/tests/test_half.py": weak}), tier=3, holdout=holdout)
    assert "backend/tests/test_half.py:9: ruff" in said(evidence)
    assert "backend/src/prices.py:5: ruff: D103" in said(evidence)
    assert "held-out test backend/tests/test_held.py::test_it" in said(evidence)
    assert {mutant.path for mutant in evidence.mutation.survivors} == {"backend/src/prices.py"}
    assert [evidence.layer(name).status for name in ("coverage", "order", "rollback")] == ["passed"] * 3


@pytest.mark.slow
@pytest.mark.parametrize(
    "manifests",
    [
        {"apps/till/pyproject.toml": package("till", "six>=1")},
        {"apps/till/requirements.txt": "../../libs/six\n"},
        {"apps/till/pyproject.toml": package("till", "six", more='[tool.uv.sources]\nsix.path = "../../libs/six"\n')},
        {"apps/till/pyproject.toml": POETRY},
        {
            "apps/till/pyproject.toml": package("till"),
            "apps/till/conftest.py": "import pathlib, sys\n\n"
            'sys.path.insert(0, str(pathlib.Path(__file__).parents[2] / "libs" / "six" / "src"))\n',
        },
    ],
    ids=["by name", "by path", "by a source of uv", "by a path of Poetry", "undeclared"],
)
def test_a_library_that_breaks_its_dependant_is_rejected(tmp_path, manifests):
    evidence = judge(changed(tmp_path, LIBRARIES | UNINSTALLABLE | manifests, BREAKS_THE_APP), tier=1)
    assert evidence.verdict == "rejected", said(evidence)
    assert [reason.subject for reason in evidence.reasons] == ["apps/till/tests/test_till.py::test_it"]
    assert projects(evidence) == {"apps/till": True, "attic": False, "libs/six": True}


def test_tests_that_tdr_cannot_run_are_the_first_reason_and_nothing_is_installed(tmp_path):
    ruby = {"app/cart.rb": "A = 1\n", "test/cart_test.rb": "require 'cart'\n"}
    evidence = judge(changed(tmp_path, UNINSTALLABLE | ruby, {"app/cart.rb": "A = 2\n"}), tier=1)
    assert evidence.verdict == "inconclusive"
    [reason] = evidence.reasons
    assert "does not know how to run tests such as test/cart_test.rb" in reason.message


@pytest.mark.slow
def test_tools_at_the_top_check_a_project_and_its_dependant(tmp_path):
    till = "import six\n\n\ndef share() -> float:\n    return six.half(5)\n"
    library = "def net(amount):\n    return amount - 1\n\n\ndef half(amount: int) -> {}:\n    return amount / 2\n"
    base = LIBRARIES | {
        "mypy.ini": "[mypy]\nmypy_path = libs/six/src\n",
        ".flake8": "[flake8]\nmax-line-length = 35\n",
        "libs/six/src/six.py": library.format("float"),
        "apps/till/pyproject.toml": package("till", "six"),
        "apps/till/till.py": till,
    }
    edit = {"libs/six/src/six.py": library.format("object").replace("/ 2", "/ 2  # in two equal parts")}
    evidence = judge(changed(tmp_path, base, edit), tier=1)
    places = {(reason.layer, reason.path) for reason in evidence.reasons}
    assert places == {("lint", "libs/six/src/six.py"), ("types", "apps/till/till.py")}, said(evidence)


@pytest.mark.slow
def test_a_library_with_no_tests_is_measured_by_its_dependants(tmp_path):
    base = {path: text for path, text in LIBRARIES.items() if path != "libs/six/tests/test_six.py"}
    base |= {"apps/till/pyproject.toml": package("till", "six"), "apps/bar/pyproject.toml": package("bar", "six")}
    base |= {"apps/bar/tests/test_bar.py": a_test("six", "net(3) == 2")}
    half = HALF.replace("return amount", "least = max(amount, 0)\n    return least")
    library = PRICES.replace("amount - 1", "-1 + amount") + half
    evidence = judge(changed(tmp_path, base, {"libs/six/src/six.py": library}), tier=2)
    assert evidence.layer("coverage").figures["covered"] == 3, said(evidence)
    assert {mutant.path for mutant in evidence.mutation.survivors} == {"libs/six/src/six.py"}


@pytest.mark.slow
def test_a_librarys_commit_is_not_reverted_if_another_project_needs_it(tmp_path):
    mended = {"libs/six/src/six.py": PRICES + HALF}
    repo = changed(tmp_path, LIBRARIES | BREAKS_THE_APP | {"apps/till/pyproject.toml": package("till", "six")}, mended)

    async def work():
        needs = await needs_of(repo)
        tip = needs.change.candidate
        branch = SimpleNamespace(lock=nullcontext, follow_base=lambda: asyncio.sleep(0, tip))
        return await revert(tip, "Mend", branch, needs.workspace, needs.policy.settings)

    assert asyncio.run(work()) == BuiltUpon(["apps/till/tests/test_till.py::test_it"])


@pytest.mark.slow
def test_an_edited_test_is_measured_in_its_project(tmp_path):
    stricter = {"backend/tests/test_prices.py": a_test("prices", "net(3) + prices.net(5) == 6")}
    evidence = judge(changed(tmp_path, BACKEND, stricter), tier=1)
    assert evidence.verdict == "accepted", said(evidence)


@pytest.mark.slow
@pytest.mark.parametrize(("path", "verdict"), [("jobs/tidy.py", "inconclusive"), ("tools/tidy.py", "needs_approval")])
def test_source_that_no_project_runs_is_not_passed(tmp_path, path, verdict):
    evidence = judge(changed(tmp_path, BACKEND | {path: "LIMIT = 1\n"}, {path: "LIMIT = 2\n"}), tier=1)
    assert evidence.verdict == verdict
    assert [reason.layer for reason in evidence.reasons] == ["runners"]


@pytest.mark.slow
def test_a_project_that_the_change_adds_is_tested(tmp_path):
    added = {path: text for path, text in LIBRARIES.items() if path.startswith("libs/")}
    evidence = judge(changed(tmp_path, BACKEND, added), tier=1, kind="feature", unprotect=("pyproject.toml",))
    assert evidence.verdict == "accepted", said(evidence)
    assert projects(evidence) == {"backend": False, "libs/six": True}


@pytest.mark.slow
def test_settings_are_for_the_top_of_the_repository(tmp_path):
    test = "import os\n\n\ndef test_it():\n    assert os.path.exists('made') and os.path.exists('../local.ini')\n"
    base = BACKEND | {"backend/tests/test_files.py": test, ".gitignore": "local.ini\n"}
    repo = changed(tmp_path, base, FEATURE)
    (repo / "local.ini").write_text("")
    settings = {"setup": "touch backend/made", "carry": ["/local.ini"], "smoke": "cd backend && python -m prices"}
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo / "env"], check=True)
    evidence = judge(repo, tier=2, settings=settings | {"python": "env/bin/python"})
    assert "env/bin/python" in evidence.layer("suite").notes[-1]
    assert evidence.verdict == "accepted", said(evidence)
    assert evidence.layer("suite").figures["passed"] == 3


@pytest.mark.slow
@needs_node
@pytest.mark.parametrize(
    "keys",
    [
        {"dependencies": {"web": "file:../frontend"}},
        {"dependencies": {"web": "link:../frontend"}, "packageManager": "yarn@1.22.22"},
    ],
    ids=["file", "link"],
)
def test_a_linked_package_comes_from_the_tree(tmp_path, keys):
    manifest = {"name": "app", "scripts": {"test": "node --test"}} | keys
    app = {
        "app/package.json": json.dumps(manifest),
        "app/.npmrc": "install-links=true\n",  # a copy, as Yarn and pnpm make
        "app/app.test.js": NODE_TEST.format("require('web/two').other()"),
        "frontend/two.js": "exports.two = () => 2;\nexports.other = () => 2;\n",
    }
    edit = {"frontend/two.js": "exports.two = () => 2;\nexports.other = () => 3;\n"}
    evidence = judge(changed(tmp_path, BACKEND | FRONTEND | app, edit), tier=1)
    assert [reason.subject for reason in evidence.reasons] == ["app/app.test.js::it"], said(evidence)
    assert projects(evidence) == {"app": True, "backend": False, "frontend": True}


@pytest.mark.slow
@needs_node
def test_a_linked_package_is_built_first_and_measured_by_its_dependant(tmp_path):
    app = {"name": "app", "scripts": {"test": "node --test"}, "dependencies": {"lib": "file:../lib"}}
    library = {"name": "lib", "main": "dist/two.js", "scripts": {"build": "mkdir -p dist && cp src/* dist"}}
    base = {
        ".gitignore": "dist\n",
        "app/package.json": json.dumps(app),
        "app/app.test.js": NODE_TEST.format("require('lib').two()"),
        "lib/package.json": json.dumps(library),
        "lib/src/two.js": "exports.two = () => {\n  return 2;\n};\n",
    }
    evidence = judge(
        changed(tmp_path, base, {"lib/src/two.js": "exports.two = () => {\n  return 3 - 1;\n};\n"}), tier=2
    )
    assert evidence.verdict == "accepted", said(evidence)
    assert evidence.layer("coverage").figures["covered"] == 1
    assert evidence.layer("mutation").figures["killed"]


@pytest.mark.slow
@needs_node
def test_the_top_folders_formatter_and_a_dependants_compiler_run(tmp_path):
    library = "/** @returns {{{}}} */\nexports.two = () => 2;\n"
    app = {"name": "app", "scripts": {"test": "node --test"}}
    base = FRONTEND | {
        "package.json": '{"private": true, "devDependencies": {"prettier": "3.3.3"}}',
        "frontend/two.js": library.format("number"),
        "app/package.json": json.dumps(app),
        "app/tsconfig.json": '{"compilerOptions": {"allowJs": true, "lib": ["es5"]}, "files": ["use.ts"]}',
        "app/use.ts": 'import { two } from "../frontend/two";\nexport const n: number = two();\n',
        "app/app.test.js": NODE_TEST.format(2),
    }
    evidence = judge(changed(tmp_path, base, {"frontend/two.js": library.format("unknown").replace(";", "")}), tier=1)
    places = {(reason.layer, reason.path) for reason in evidence.reasons}
    assert places == {("lint", "frontend/two.js"), ("types", "app/use.ts")}, said(evidence)


@pytest.mark.slow
@pytest.mark.usefixtures("go")
def test_a_go_module_that_breaks_the_one_that_uses_it_is_rejected(tmp_path):
    test = 'package {}\n\nimport "testing"\n\nfunc TestIt(t *testing.T) {{\n\tif {} {{\n\t\tt.Fail()\n\t}}\n}}\n'
    rates = "package rates\n\nfunc Low() int { return 1 }\n\nfunc High() int { return 2 }\n"
    services = {
        "services/rates/go.mod": "module a.test/rates\n\ngo 1.21\n",
        "services/rates/rates.go": rates,
        "services/rates/rates_test.go": test.format("rates", "Low() != 1"),
        "services/api/go.mod": "module a.test/api\n\ngo 1.21\n\nrequire a.test/rates v0.0.0\n\n"
        "replace a.test/rates => ../rates\n",
        "services/api/api.go": 'package api\n\nimport "a.test/rates"\n\nfunc Fee() int { return rates.High() }\n',
        "services/api/api_test.go": test.format("api", "Fee() != 2"),
    }
    repo = changed(tmp_path, BACKEND | services, {"services/rates/rates.go": rates.replace("2", "3")})
    evidence = judge(repo, tier=1)
    assert [reason.subject for reason in evidence.reasons] == ["services/api/api_test.go::TestIt"], said(evidence)
    assert projects(evidence) == {"backend": False, "services/api": True, "services/rates": True}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("cargo"), reason="needs Rust")
def test_a_crate_that_breaks_the_one_that_uses_it_is_rejected(tmp_path):
    manifest = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
    rates = "pub fn high() -> i32 {\n    2\n}\n"
    crates = {
        "rates/Cargo.toml": manifest.format("rates"),
        "rates/src/lib.rs": rates,
        "api/Cargo.toml": manifest.format("api") + '[dependencies]\nrates = { path = "../rates" }\n',
        "api/src/lib.rs": "#[test]\nfn fee() {\n    assert_eq!(rates::high(), 2);\n}\n",
    }
    evidence = judge(changed(tmp_path, crates, {"rates/src/lib.rs": rates.replace(" 2", " 3")}), tier=1)
    assert [reason.subject for reason in evidence.reasons] == ["api/src/lib.rs::fee"], said(evidence)


@pytest.mark.slow
@needs_node
def test_the_roles_have_the_environment_of_each_project(tmp_path):
    base = BACKEND | FRONTEND | LIBRARIES | {"apps/till/pyproject.toml": package("till", "six")}
    repo = changed(tmp_path, base | {"attic/requirements.txt": "./nowhere\n"}, FEATURE)

    async def work():
        needs = await needs_of(repo)
        head, policy, workspace = needs.change.candidate, needs.policy, needs.workspace
        command = await command_of(workspace.mirror, head, policy.settings)
        environment = await environment_of(workspace, head, policy.settings)
        async with environment.tree(head) as tree:
            result = await environment.run(["bash", "-c", command], tree)
            assert result.ok, result.output
            assert result.output.count(" passed") == 3 and "pass 1" in result.output
            assert not await workspace.mirror.changes(head, await tree.snapshot("Nothing"))
        draft = {"apps/till/tests/test_new.py": a_test("till", "share() == 0")}
        run = await run_tests(head, policy, workspace, files=draft, select=list(draft))
        assert run.failed() == run.tests.keys() == {"apps/till/tests/test_new.py::test_it"}

        commit(repo, UNINSTALLABLE)
        head = (await needs_of(repo)).change.candidate
        run, faults = await check_projects(head, policy, workspace)
        assert len(run.passed()) == 5
        assert [fault.partition(":")[0] for fault in faults] == ["In attic"]
        run = await check_base(head, policy, workspace, ["libs/six/src/six.py"])
        assert run.recalled and len(run.passed()) == 2

    asyncio.run(work())
