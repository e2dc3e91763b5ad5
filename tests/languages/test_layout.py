"""Which folders are projects, and which of them a change reaches."""

import json

import pytest

from tdr.languages.dependants import find_reached
from tdr.languages.layout import find_layout, without_late_markers
from tdr.languages.mentions import RepositoryMentions


def python(folder, *dependencies, more="", tested=True):
    name = folder.rpartition("/")[2]
    manifest = f'[project]\nname = "{name}"\ndependencies = {json.dumps(dependencies)}\n{more}'
    files = {f"{folder}/pyproject.toml": manifest, f"{folder}/{name}.py": ""}
    return files | ({f"{folder}/tests/test_it.py": ""} if tested else {})


def node(folder, tested=True, **keys):
    manifest = json.dumps({"name": folder, "scripts": {"test": "jest"}} | keys)
    return {f"{folder}/package.json": manifest} | ({f"{folder}/a.test.js": ""} if tested else {})


def layout_of(files, touched=()):
    return find_layout(files, {path: text.encode() for path, text in files.items() if text}, touched)


def reached(files, *touched, upward=(), imports=(), naming=()):
    layout = layout_of(files, touched)
    found = find_reached(layout, files, touched, RepositoryMentions(set(upward), set(imports), set(naming)))
    return {root for root in found if layout.folders[root].has_tests}


AT_THE_TOP = {"pyproject.toml": '[project]\nname = "shop"\n', "shop.py": "", "tests/test_shop.py": ""}
TWO = python("libs/core") | python("libs/web", "Core>=1")


@pytest.mark.parametrize(
    "files",
    [
        AT_THE_TOP | python("examples/blog") | python("tests/apps/blog") | python("vendor/six") | node("website"),
        AT_THE_TOP | python("{{cookiecutter.name}}") | node(".github/actions/label") | node("app-template"),
        AT_THE_TOP | node("assets", tested=False) | python("plugins/extra", tested=False),
        AT_THE_TOP | {"shop/setup.py": "def setup(): ...\n", "shop/tests/test_setup.py": ""},
        AT_THE_TOP | {"jobs/requirements.txt": "six\n", "jobs/__init__.py": "#", "jobs/tests/test_it.py": ""},
        {"package.json": '{"name": "top"}'} | node("part", tested=False),
        {"shop.py": ""} | node("assets", tested=False),
        TWO | {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]\n'},
        TWO | {"pytest.ini": "[pytest]\ntestpaths = libs/*/tests\n", "requirements.txt": "six\n"},
        TWO | {"requirements.txt": "-e libs/core\n-e ./libs/web[test]\n"},
        node("packages/a") | node("packages/b") | {"package.json": '{"workspaces": ["packages/*"]}'},
        node("src/part", scripts={}) | {"package.json": '{"scripts": {"test": "jest"}}'},
    ],
)
def test_a_repository_with_several_manifests_may_be_one_project(files):
    assert layout_of(files, touched=files).is_one_project


@pytest.mark.parametrize(
    ("files", "tested"),
    [
        (TWO | {"pyproject.toml": "[tool.ruff]\n", "scripts/test.sh": ""}, {"libs/core", "libs/web"}),
        (python("api") | node("web") | {"package.json": '{"devDependencies": {"husky": "9"}}'}, {"api", "web"}),
        (AT_THE_TOP | node("web"), {".", "web"}),
        (python("api") | {"ruby/Gemfile": "", "ruby/test/a_test.rb": ""}, {"api"}),
        (node("web", tested=False) | {"web/__tests__/cart.js": ""}, {"web"}),
        (python("api", tested=False) | {"api/shop/demo/test_it.py": ""}, {"api"}),
        (python("api") | python("tools/examples/blog"), {"api"}),
        (python("api") | python("examples/blog"), {"api"}),
        (python("api", "six") | {"pytest.ini": "[pytest]\ntestpaths = api/tests\n"}, {"api"}),
        (node("js", workspaces=["p/*"]) | node("js/p/a") | node("js/other"), {"js", "js/other"}),
    ],
)
def test_the_projects_of_a_monorepo_are_found(files, tested):
    assert {root for root, folder in layout_of(files).folders.items() if folder.has_tests} == tested


MANY = TWO | python("apps/till", "web") | node("frontend") | {"data/rates.csv": "", "README.md": ""}
ALL = {"libs/core", "libs/web", "apps/till", "frontend"}


@pytest.mark.parametrize(
    ("path", "expected"),
    [
        ("libs/core/core.py", ALL - {"frontend"}),
        ("libs/web/pyproject.toml", {"libs/web", "apps/till"}),
        ("libs/core/tests/test_it.py", {"libs/core"}),
        ("libs/core/README.md", {"libs/core"}),
        ("apps/till/till.py", {"apps/till"}),
        ("data/rates.csv", ALL),
        ("Makefile", ALL),
        ("README.md", set()),
        (".github/workflows/ci.yml", set()),
    ],
)
def test_a_change_reaches_the_projects_that_depend_on_it(path, expected):
    assert reached(MANY, path) == expected


def test_a_library_with_no_tests_is_judged_by_its_dependants():
    assert reached(python("core", tested=False) | python("web", "core") | node("ui"), "core/core.py") == {"web"}


def test_a_namesake_from_an_index_is_no_dependency():
    web = python("web", "core", more='[tool.uv.sources]\ncore = { index = "ours" }\n')
    assert reached(python("core") | web, "core/core.py") == {"core"}


def test_a_path_that_any_file_spells_is_a_dependency():
    files = MANY | node("ui") | {"frontend/src/a.js": "", "frontend/ui/b.js": "", "ui/index.js": ""}
    assert reached(files, "ui/index.js", upward=[("frontend/package.json", "../ui")]) == {"ui", "frontend"}
    assert reached(files, "ui/index.js", upward=[("frontend/src/a.js", "../../ui/index")]) == {"ui", "frontend"}
    assert reached(files, "ui/index.js", upward=[("frontend/src/a.js", "../ui/b")]) == {"ui"}
    assert reached(files, "ui/index.js", upward=[("frontend/README.md", "../ui")]) == {"ui"}
    assert reached(files, "README.md", upward=[("libs/core/core.py", "../../README.md")]) >= {"libs/core"}


def test_a_project_that_names_anothers_data_or_an_inner_folder_runs():
    files = AT_THE_TOP | node("web") | {"web/app.js": "", "web/routes.json": ""}
    assert reached(files, "web/app.js") == {"web"}
    assert reached(files, "web/app.js", naming=[("shop.py", "web")]) == {".", "web"}
    assert reached(files, "rates.json", naming=[("web/app.js", "rates.json")]) == {".", "web"}


def test_an_example_in_no_project_is_run_only_for_its_own_code():
    files = python("api") | python("examples/blog")
    assert reached(files, "examples/blog/blog.py") == {"examples/blog"}
    assert reached(files, "examples/blog/README.md") == set()


def test_a_crate_with_no_test_files_is_a_dependant_only_outside_a_tested_project():
    crate = {"Cargo.toml": '[package]\nname = "a"\n', "src/lib.rs": ""}
    inside = crate | {f"check/{path}": text for path, text in crate.items()}
    assert reached(inside, "src/lib.rs", upward=[("check/Cargo.toml", '".."')]) == {"."}
    beside = {f"{folder}/{path}": text for folder in ("a", "b") for path, text in crate.items()}
    assert reached(beside, "a/src/lib.rs", upward=[("b/Cargo.toml", "../a")]) == {"a", "b"}


def test_an_import_is_a_dependency_though_no_manifest_says_so():
    files = python("libs/core") | python("web") | python("till") | {"libs/core/src/tax/rates.py": ""}
    changed = "libs/core/src/tax/rates.py"
    for name in ("tax/rates", "core", "libs/core/core"):
        imports = [("web/web.py", name), ("till/till.py", "web")]
        assert reached(files, changed, imports=imports) == {"libs/core", "web", "till"}
    assert reached(files | {"web/core.py": ""}, changed, imports=[("web/web.py", "core")]) == {"libs/core"}


@pytest.mark.parametrize(
    ("spelled", "is_read"),
    [("../ui/dist/main.js", True), ("./ui/dist", True), ("ui/index.js", True), ("ui/users", False), ("..", False)],
)
def test_a_path_may_start_at_the_top_or_end_in_what_is_built(spelled, is_read):
    files = node("ui") | node("app") | {"ui/index.js": ""}
    assert ("app" in reached(files, "ui/index.js", upward=[("app/a.test.js", spelled)])) == is_read


def test_a_project_uses_what_its_shared_settings_name():
    files = node("ui") | node("app") | node("admin") | {"ui/index.js": "", "base.json": "", "app/tsconfig.json": ""}
    upward = [("app/tsconfig.json", "../base.json"), ("base.json", "ui/index.js")]
    assert reached(files, "ui/index.js", upward=upward) == {"ui", "app"}


@pytest.mark.parametrize("path", ["libs/core/core/mail.md", "libs/core/test/helpers.py"])
def test_a_librarys_templates_and_helpers_reach_its_dependants(path):
    assert reached(TWO, path) == {"libs/core", "libs/web"}


def test_settings_above_a_project_reach_it():
    files = AT_THE_TOP | python("plugin") | node("web")
    assert reached(files, "conftest.py") == reached(files, "pyproject.toml") == {".", "plugin"}
    assert reached(files, "shop.py") == reached(files, "tests/conftest.py") == {"."}


def test_a_new_manifest_splits_no_old_tests_off():
    base = AT_THE_TOP | {"jobs/tests/test_it.py": ""}
    markers = ["pyproject.toml", "jobs/requirements.txt", "new/pyproject.toml"]
    assert without_late_markers(markers, base) == {"pyproject.toml", "new/pyproject.toml"}


def test_tests_that_are_set_aside_are_known():
    assert layout_of(python("api") | node("website") | node("docs", tested=False)).set_aside == ["website"]


def test_a_build_with_no_tests_inside_a_project_does_not_follow_it():
    files = {"package.json": '{"name": "a"}', "a.test.js": "", "android/build.gradle": "//"}
    assert reached(files, "package.json", upward=[("android/build.gradle", "../package.json")]) == {"."}


def test_a_project_depends_on_what_its_shared_code_uses_and_on_no_more():
    files = TWO | python("api") | python("till") | {"shared/db.py": "", "scripts/seed.py": ""}
    imports = [("api/api.py", "shared"), ("shared/db.py", "web"), ("scripts/seed.py", "till")]
    assert reached(files, "libs/web/web.py", imports=imports) == {"libs/web", "api"}
    assert reached(files, "till/till.py", imports=imports) == {"till"}
