"""Real environments. Packages are wheels that the tests write, so only the shared pytest layer needs an index."""

import asyncio
import json
import os
import shutil
import zipfile

import pytest

from tdr.errors import EnvironmentFault, InputError
from tdr.languages.environments import store
from tdr.languages.environments.store import prune_environments
from tests.support.repo_env import RepoEnv, python_of, users_venv
from tests.support.repos import CALC, commit, make_repo, write

PYPROJECT = '[project]\nname = "shop"\nversion = "1.2"\nscripts = {shop = "shop:main"}\n'
SHOP = {
    ".gitignore": ".venv\n_version.py\n*.local\nnode_modules\n",
    "pyproject.toml": PYPROJECT,
    "src/shop/__init__.py": "def main():\n    print('old')\n",
    "src/shop/gone.py": "",
    "src/single.py": "",
}
# A build backend that needs no download: it makes a version file, and metadata that no manifest holds.
BACKEND = """import os, zipfile
def build_editable(folder, *args, **options):
    open("src/shop/made.py", "w").write(f"key = {os.environ.get('SOME_API_KEY')}")
    with zipfile.ZipFile(f"{folder}/shop-7-py3-none-any.whl", "w") as wheel:
        fields = "Metadata-Version: 2.1", "Name: shop", "Version: 7", "Requires-Dist: tiny; extra == 'test'"
        wheel.writestr("shop-7.dist-info/METADATA", "\\n".join(fields))
        wheel.writestr("shop-7.dist-info/WHEEL", "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any")
        wheel.writestr("shop-7.dist-info/RECORD", "")
        wheel.writestr("shop.pth", os.path.abspath("src"))
    return "shop-7-py3-none-any.whl"
"""
needs_node = pytest.mark.skipif(not shutil.which("npm"), reason="Node is not installed")


@pytest.fixture
def index(tmp_path, monkeypatch):
    """tiny 1 and 2, in place of the index."""
    asyncio.run(RepoEnv(make_repo(tmp_path / "first")).environment())  # pytest's layer, while the index is there
    for version in "12":
        info = f"tiny-{version}.dist-info"
        (tmp_path / "wheels").mkdir(exist_ok=True)
        with zipfile.ZipFile(tmp_path / f"wheels/tiny-{version}-py3-none-any.whl", "w") as wheel:
            wheel.writestr("tiny.py", f"version = {version}")
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: tiny\nVersion: {version}\n")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
            wheel.writestr(f"{info}/RECORD", "")
    monkeypatch.setenv("UV_FIND_LINKS", str(tmp_path / "wheels"))
    return {"uv.toml": f"no-index = true  # {tmp_path}\n"}


def listing(folder):
    return {path: path.lstat().st_mtime_ns for path in folder.rglob("*")}


def test_with_no_manifest_pytest_is_supplied_and_all_repositories_share_it(tmp_path):
    test = "from hypothesis import given, strategies\n@given(strategies.none())\ndef test_it(x):\n    assert not x\n"
    empty, other = RepoEnv(make_repo(tmp_path / "empty", {})), RepoEnv(make_repo(tmp_path / "other"))
    output = empty.run("coverage run -m pytest; find . -name '*.pyc'", {"test_new.py": test})
    assert "1 passed" in output
    assert "plugins:" not in output
    assert ".pyc" not in output
    assert python_of(empty).interpreter == python_of(other).interpreter


@pytest.mark.parametrize("level", ["auto", "none"])
@pytest.mark.parametrize("install", ["absent", "plain", "path", "finder"])
def test_the_trees_code_imports_whatever_the_user_installed(tmp_path, install, level):
    repo = make_repo(tmp_path / "my shop", SHOP)
    info = {
        "shop-1.2.dist-info/METADATA": "Name: shop\nVersion: 1.2\n",
        "shop-1.2.dist-info/RECORD": "shop/__init__.py,,\nsingle.py,,\nshop.pth,,\n__editable___shop_finder.py,,\n",
    }
    finder = f"import sys\nMAPPING = {{'shop': '{repo}/src/shop'}}\nsys.path.insert(0, MAPPING['shop'][:-5])\n"
    files = {
        "plain": {path.removeprefix("src/"): text for path, text in SHOP.items() if path.endswith(".py")},
        "path": {"shop.pth": f"{repo}/src\n"},
        "finder": {"shop.pth": "import __editable___shop_finder\n", "__editable___shop_finder.py": finder},
    }
    if install in files:
        users_venv(repo, info | files[install])
    before = listing(repo)
    change = {
        "src/shop/__init__.py": "def main():\n    print('new')\n",
        "src/shop/gone.py": None,
        "src/single.py": None,
    }
    code = (
        "import pytest, shop; from importlib import metadata, util; shop.main(); "
        "print(util.find_spec('shop.gone'), util.find_spec('single'), metadata.version('shop'))"
    )
    output = RepoEnv(repo, level).run(f'env -i "$(command -v python)" -Ic "{code}"; cd /; shop', change)
    assert output == "new\nNone None 1.2\nnew"
    assert listing(repo) == before


def test_the_users_packages_scripts_and_editable_neighbours_work(tmp_path):
    repo = make_repo(tmp_path / "repo", SHOP)
    write(tmp_path, {"neighbour/src/near.py": ""})
    users_venv(repo, {"theirs.py": "", "near.pth": f"{tmp_path}/neighbour/src\n"})
    write(repo, {".venv/bin/tool": f"#!{repo}/.venv/bin/python\nimport near, theirs, shop\nshop.main()\n"})
    repo_env = RepoEnv(repo)
    assert repo_env.run(f"tool; .venv/bin/tool; {repo}/.venv/bin/python -Ic 'import shop'") == "old\nold"
    assert repo_env.changed == []
    key = asyncio.run(repo_env.environment()).key
    write(next(repo.glob(".venv/lib/*/site-packages")), {"later.py": "print('later')"})
    assert repo_env.run("python -m later") == "later"
    assert asyncio.run(repo_env.environment()).key != key


def test_a_candidates_first_manifest_gives_its_layout_and_scripts(tmp_path):
    repo_env = RepoEnv(make_repo(tmp_path / "repo", {}))
    assert repo_env.run("shop", SHOP) == "old"
    assert repo_env.run("echo ran", {"pyproject.toml": "[project]\nname = 4\nversion = 1\n"}) == "ran"


def test_only_generated_and_named_ignored_files_are_carried(tmp_path):
    repo = make_repo(tmp_path / "repo", SHOP | {".gitignore": "_version.py\n*.local\nhelper.py\n"})
    write(repo, {"src/shop/_version.py": "v ", "data/a.local": "a ", "b.local": "b ", "src/shop/helper.py": "h "})
    repo_env = RepoEnv(repo, carry=["data/*.local"], env={"MODE": f"{repo}/data"}, env_file="data/keys.local")
    write(repo, {"data/keys.local": "made-up-key"})
    assert repo_env.run("cat src/shop/_version.py data/* *.local src/shop/helper.py 2>&-; ls $MODE") == "v a a.local"
    key = asyncio.run(repo_env.environment()).key
    write(repo, {"data/a.local": "other"})
    assert asyncio.run(repo_env.environment()).key != key


def test_nothing_is_carried_through_a_candidates_link_and_no_bytecode_stands_in(tmp_path):
    repo = make_repo(tmp_path / "repo", CALC | {"__pycache__/calc.cpython-311.pyc": "stale"})
    (tmp_path / "outside").mkdir()
    (repo / "data").symlink_to(tmp_path / "outside")
    commit(repo, {})
    (repo / "data").unlink()
    write(repo, {"data/a.local": "a"})
    repo_env = RepoEnv(repo, carry=["*.local"])
    assert repo_env.run("ls __pycache__") == ""
    assert (repo_env.changed, os.listdir(tmp_path / "outside")) == ([], [])


def test_a_compiled_extension_never_outlives_its_source(tmp_path):
    repo = make_repo(tmp_path / "repo", CALC | {".gitignore": "*.so", "fast.c": "old"})
    write(repo, {"fast.so": "built"})
    assert RepoEnv(repo).run("cat fast.so") == "built"
    with pytest.raises(EnvironmentFault, match=r"fast\.c changed"):
        RepoEnv(repo).run("true", {"fast.c": "new"})
    assert RepoEnv(repo, test="make test").run("ls fast.*", {"fast.c": "new"}) == "fast.c"


def test_dependencies_are_installed_and_optional_ones_may_be_missing(tmp_path, index):
    files = {"requirements.txt": "tiny<2\n", "requirements-dev.txt": "-r requirements.txt\nnot-there\n"}
    repo_env = RepoEnv(make_repo(tmp_path / "repo", index | files))
    assert repo_env.run("python -c 'import tiny; print(tiny.version)'") == "1"
    assert "could not install not-there" in asyncio.run(repo_env.environment()).description
    assert asyncio.run(repo_env.environment("tiny==2")).version_of("tiny") == "2"


def test_what_is_declared_and_not_installed_explains_an_error(tmp_path):
    extras = """optional-dependencies = {docs = ["PyYAML", "pytest", "shop[x]", "pywin32; os_name == 'nt'"]}\n"""
    files = {"pyproject.toml": PYPROJECT + extras, "package.json": '{"devDependencies": {"@a/b": "1"}}'}
    environment = asyncio.run(RepoEnv(make_repo(tmp_path / "repo", files)).environment())
    assert environment.lacks == ("npm:@a/b", "pyyaml")
    assert environment.explains("ModuleNotFoundError: No module named 'yaml'") == "pyyaml"


def test_a_change_to_an_included_file_of_any_name_is_installed(tmp_path, index):
    repo = make_repo(tmp_path / "repo", index | {"requirements.txt": "-r deps/base.txt\n"})
    for version in "12":
        commit(repo, {"deps/base.txt": f"tiny=={version}\n"})
        assert python_of(RepoEnv(repo)).versions["tiny"] == version


def test_a_required_package_that_is_missing_is_a_fault_with_the_cure(tmp_path, index):
    repo_env = RepoEnv(make_repo(tmp_path / "repo", index | {"requirements.txt": "not-there\n"}))
    with pytest.raises(EnvironmentFault, match=r'(?s)not-there.*"setup"'):
        asyncio.run(repo_env.environment())


def test_an_approved_dependency_overlays_the_users_environment(tmp_path, index):
    repo = make_repo(tmp_path / "repo", SHOP | index)
    users_venv(repo, {"tiny.py": "version = 1", "tiny-1.dist-info/RECORD": "tiny.py,,"})
    before = listing(repo)
    assert RepoEnv(repo).run("python -c 'import tiny; print(tiny.version)'", dependencies=["tiny>=2"]) == "2"
    assert listing(repo) == before


def test_a_dependency_that_a_task_added_reaches_the_users_environment(tmp_path, index):
    repo = make_repo(tmp_path / "repo", SHOP | index | {"requirements-dev.txt": "tiny"})
    users_venv(repo, {})
    assert "tiny" not in python_of(RepoEnv(repo)).versions  # the user chose to leave it out
    write(repo, {"requirements-dev.txt": ""})  # as it is before the merge
    assert python_of(RepoEnv(repo)).versions["tiny"] == "2"


def test_what_setup_leaves_opens_no_further_folder(tmp_path):
    write(tmp_path, {"private/file": "made-up-key"})
    setup = f'cd "$VIRTUAL_ENV"; ln -s {tmp_path}/private files; cd lib/*/site-packages; echo {tmp_path}/private >x.pth'
    repo_env = RepoEnv(make_repo(tmp_path / "repo"), setup=f"touch new; {setup}")
    assert repo_env.run(f"cat file {tmp_path}/private/file 2>&-; ls new") == "new"
    assert os.listdir(tmp_path / "private") == ["file"]


def test_a_file_in_the_tree_does_not_stand_in_for_pytest(repo):
    assert RepoEnv(repo).run("pytest --version", {"src/pytest.py": "print('forged')"}).startswith("pytest ")


def test_a_build_gives_metadata_and_generated_files_and_sees_no_key(tmp_path, index, monkeypatch):
    monkeypatch.setenv("SOME_API_KEY", "1")
    manifest = '[project]\nname = "shop"\ndynamic = ["version"]\n[build-system]\nrequires = []\n'
    manifest += 'build-backend = "backend"\nbackend-path = ["."]\n'
    repo_env = RepoEnv(make_repo(tmp_path / "repo", SHOP | index | {"pyproject.toml": manifest, "backend.py": BACKEND}))
    code = "import tiny, shop.made, importlib.metadata as m; print(m.version('shop'), shop.made.key)"
    assert repo_env.run(f'python -c "{code}"') == "7 None"
    assert repo_env.changed == []


def test_setup_runs_once_and_what_it_makes_reaches_each_tree(tmp_path, index):
    setup = "uv pip install tiny==1 && mkdir made && date +%N >made/stamp"
    repo_env = RepoEnv(make_repo(tmp_path / "repo", CALC | index), setup=setup)
    first, second = (repo_env.run("python -c 'import tiny' && cat made/stamp") for _ in range(2))
    assert first.isdigit()
    assert (second, repo_env.changed) == (first, [])
    with pytest.raises(EnvironmentFault, match="no compiler"):
        asyncio.run(RepoEnv(repo_env.repo, setup="echo no compiler; false").environment())


@pytest.mark.parametrize(
    "text",
    ["--index-url=x", "-e .", "./x", "x @ file:///x", "x.whl", "a\nb", "", "npm:--force", "npm:a/b", "npm:a@file:x"],
)
def test_a_dependency_is_only_a_name_and_a_version(repo, text):
    with pytest.raises(InputError, match="not a package's name"):
        asyncio.run(RepoEnv(repo).environment(text))


def test_a_package_that_is_named_like_a_registry_comes_from_the_projects_own(tmp_path, index):
    with pytest.raises(EnvironmentFault, match="Installing npm failed"):
        asyncio.run(RepoEnv(make_repo(tmp_path / "repo", index)).environment("npm"))


@pytest.mark.parametrize(("python", "words"), [("missing/python", "does not exist"), ("false", "does not run as")])
def test_a_wrong_interpreter_is_named(repo, python, words):
    with pytest.raises(EnvironmentFault, match=words):
        asyncio.run(RepoEnv(repo, python=python).environment())


WORKSPACES = {
    ".gitignore": "node_modules\n",
    "package.json": json.dumps({"name": "top", "workspaces": ["packages/*"]}),
    "packages/lib/package.json": json.dumps({"name": "@top/lib", "version": "1.0.0"}),
    "packages/lib/index.js": "console.log('old')",
}
NEW_LIB = {"packages/lib/index.js": "console.log('new')"}


@needs_node
def test_the_checkouts_node_modules_serve_with_the_trees_workspaces(tmp_path):
    repo = make_repo(tmp_path / "repo", WORKSPACES)
    write(repo / "node_modules", {"dep/cli.js": "#!/usr/bin/env node\nrequire('other')", "other/index.js": ""})
    write(repo / "node_modules", {".cache/old": "", ".bin/.keep": "", "@top/.keep": ""})
    (repo / "node_modules/dep/cli.js").chmod(0o755)
    (repo / "node_modules/.bin/dep").symlink_to("../dep/cli.js")
    (repo / "node_modules/@top/lib").symlink_to("../../packages/lib")
    before, repo_env = listing(repo), RepoEnv(repo)
    script = "touch node_modules/dep/x 2>&-; mkdir node_modules/.cache && dep && node -r @top/lib -e ''"
    assert repo_env.run(script, NEW_LIB) == "new"
    assert (listing(repo), repo_env.changed, python_of(repo_env).versions) == (before, [], {})


@needs_node
def test_without_node_modules_npm_installs_them(tmp_path):
    assert RepoEnv(make_repo(tmp_path / "repo", WORKSPACES)).run("node -r @top/lib -e ''", NEW_LIB) == "new"


def test_a_layer_is_built_once_never_half_and_pruned_when_idle(tmp_path, monkeypatch):
    monkeypatch.setenv("TDR_CACHE", str(tmp_path))
    builds = []

    async def build(folder):
        builds.append(os.listdir(folder))
        (folder / "file").touch()
        await asyncio.sleep(0.1)
        return {"number": len(builds)}

    async def work():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(store.cached("test", 1, build, dict), 0.05)
        return await asyncio.gather(*(store.cached("test", 1, build, dict) for _ in range(4)))

    layers = asyncio.run(work())
    assert (builds, [layer.record for layer in layers]) == ([[], []], [{"number": 2}] * 4)
    assert asyncio.run(prune_environments(1)) == 0
    os.utime(layers[0].folder.with_suffix(".json"), (0, 0))
    assert asyncio.run(prune_environments(1)) == 1
    assert not layers[0].folder.exists()


POSTGRES = {
    "services": [
        {
            "command": "PATH=$(echo /usr/lib/postgresql/*/bin):$PATH; initdb -N -A trust -U postgres ~/pg && "
            "exec postgres -D ~/pg -F -k ~",
            "ready": "pg_isready -h localhost",
        }
    ],
    "env": {"PGHOST": "localhost", "PGUSER": "postgres"},
}
DJANGO = {
    "requirements.txt": "django\npsycopg[binary]\n",
    "settings.py": 'SECRET_KEY = "x"\nINSTALLED_APPS = ["shop"]\n'
    'DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "postgres"}}\n',
    "shop/__init__.py": "",
    "shop/models.py": "from django.db import models\nclass Item(models.Model):\n    data = models.JSONField()\n",
    "shop/tests.py": "from django.test import TestCase\nfrom shop.models import Item\n"
    "class Items(TestCase):\n    def test_contains(self):\n        Item.objects.create(data={'a': 1, 'b': 2})\n"
    "        self.assertEqual(Item.objects.filter(data__contains={'a': 1}).count(), 1)\n",
}


@pytest.mark.slow
@pytest.mark.skipif(not os.path.isdir("/usr/lib/postgresql"), reason="Debian's PostgreSQL is not installed")
@pytest.mark.parametrize("level", ["bubblewrap", "landlock"])
def test_a_django_app_runs_on_postgresql(tmp_path, level):
    repo_env = RepoEnv(make_repo(tmp_path / "repo", DJANGO), level, **POSTGRES)
    output = repo_env.run("django-admin test --settings settings")
    assert "Ran 1 test" in output
    assert "\nOK" in output


@pytest.mark.slow
@needs_node
def test_vitest_runs_with_a_supplied_tool(tmp_path):
    test = "import {test} from 'vitest'; import fc from 'fast-check';\n"
    test += "test('it', () => fc.assert(fc.property(fc.nat(), (n) => n >= 0)))"
    files = {"package.json": json.dumps({"type": "module", "devDependencies": {"vitest": "^3"}}), "a.test.js": test}
    repo_env = RepoEnv(make_repo(tmp_path / "repo", files))

    async def work():
        environment = await (await repo_env.environment()).with_tools(["npm:fast-check"])
        async with environment.tree(repo_env.base) as tree:
            return await environment.run(["vitest", "run"], tree)

    assert "1 passed" in asyncio.run(work()).output
