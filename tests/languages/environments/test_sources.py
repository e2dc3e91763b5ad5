"""Packages come from the project's own sources, tool and lock file, or not at all."""

import asyncio
import hashlib
import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tdr.errors import EnvironmentFault
from tdr.home import cache_dir
from tdr.languages.environments.building import stale_locks, updated_locks
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.package_tools import all_tools
from tdr.languages.javascript.environment.own_tools import install_tools
from tdr.languages.python.environment.installer import PythonInstaller
from tdr.languages.python.environment.package_tools import own_uv
from tdr.sandbox import Sandbox
from tdr.workspace.workspace import Workspace
from tests.support.indexes import two_indexes, wheel
from tests.support.repo_env import RepoEnv, users_venv
from tests.support.repos import commit, git, make_repo, write

slow = pytest.mark.slow
needs_node = pytest.mark.skipif(not shutil.which("npm"), reason="Node is not installed")
PROJECT = '[project]\nname = "shop"\nversion = "1"\nrequires-python = ">=3.11"\n'


class World:
    """A user whose main index is the public one. Both have `acme`; the public one also has a later version."""

    def __init__(self, folder, monkeypatch, private, public):
        self.folder, self.monkeypatch, self.private, self.public = folder, monkeypatch, private, public
        self.home, self.count = folder / "home", 0
        for index, version in ((private, "1.0"), (public, "1.0"), (public, "9.0")):
            index.add("acme", version)
            index.add_npm("@corp/acme", f"{version}.0")
        public.add("other", "1.0", requires=["acme"])
        public.add("plain", "1.0")
        public.add_npm("other", "1.0.0")
        asyncio.run(self.repo_env({}).environment())  # pytest's layer, while the real index is there

    def leave_the_real_indexes(self):
        self.monkeypatch.setenv("TDR_CACHE", str(cache_dir()))
        for name in (*(name for tools in all_tools() for name in tools.index_variables), "XDG_CONFIG_HOME"):
            self.monkeypatch.delenv(name, raising=False)
        self.monkeypatch.setenv("HOME", str(self.home))
        self.pip_conf("")
        write(self.home, {".npmrc": f"registry={self.public.npm}\n"})

    def pip_conf(self, lines):
        self.monkeypatch.setenv("PIP_CONFIG_FILE", str(self.home / ".config/pip/pip.conf"))
        start = f"[install]\nindex-url = {self.public.url}\n"
        unset = "".join(f"{key} =\n" for key in ("extra-index-url", "find-links") if key not in lines)
        write(self.home, {".config/pip/pip.conf": start + unset + lines})

    def spelled(self, text):
        for word, place in {"PRIVATE": self.private, "PUBLIC": self.public}.items():
            text = text.replace(f"{word}_NPM", place.npm).replace(f"{word}_DIR", str(place.folder))
            text = text.replace(word, place.url)
        return text

    def repo_env(self, files, **settings):
        self.count += 1
        files = {".gitignore": ".venv\nnode_modules\n.yarn\n.pdm-python\n"} | files
        spelled = {path: self.spelled(text) if isinstance(text, str) else text for path, text in files.items()}
        return RepoEnv(make_repo(self.folder / f"repo{self.count}", spelled), **settings)

    def after(self, repo_env, argv, **env):
        """The repository once the user has run a command in it and committed the result."""
        done = subprocess.run(argv, cwd=repo_env.repo, env=os.environ | env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        for made in (".venv", "node_modules"):
            shutil.rmtree(repo_env.repo / made, ignore_errors=True)
        commit(repo_env.repo, {})
        return RepoEnv(repo_env.repo)

    def installer(self):
        repo_env = self.repo_env({})

        async def work():
            return await Installer.open(
                await Sandbox.open(), repo_env.mirror, repo_env.repo, repo_env.base, repo_env.settings
            )

        return asyncio.run(work())


@pytest.fixture
def outside(tmp_path, monkeypatch):
    """The world, with the real indexes still in reach for fetching a tool."""
    with two_indexes(tmp_path / "indexes") as indexes:
        yield World(tmp_path, monkeypatch, *indexes)


@pytest.fixture
def world(outside):
    outside.leave_the_real_indexes()
    return outside


def acme(repo_env, *approved):
    return repo_env.run("python -c 'import acme; print(acme.says)'", dependencies=approved)


def fault(repo_env, *approved):
    with pytest.raises(EnvironmentFault) as caught:
        asyncio.run(repo_env.environment(*approved))
    return str(caught.value)


def edited(repo_env, path, old, new):
    text = (repo_env.repo / path).read_text()
    assert old in text
    commit(repo_env.repo, {path: text.replace(old, new)})
    return RepoEnv(repo_env.repo)


def installed(name, version, origin=None):
    info = f"{name}-{version}.dist-info"
    files = {f"{name}.py": "says = 'mine'", f"{info}/RECORD": f"{name}.py,,"}
    files[f"{info}/METADATA"] = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n"
    return files | ({f"{info}/direct_url.json": json.dumps({"url": origin, "dir_info": {}})} if origin else {})


def relocked(repo_env, manifest, lock):
    """The repository once TDR has found its lock file stale, and has had it mended."""

    async def work():
        workspace = Workspace(repo_env.mirror, await Sandbox.open(), repo_env.repo)
        assert list(await stale_locks(workspace, repo_env.base, repo_env.settings, [manifest], repo_env.base)) == [lock]
        files = await updated_locks(workspace, repo_env.base, repo_env.settings, [manifest], repo_env.base)
        mended = await repo_env.mirror.amend(repo_env.base, files, "Lock")
        assert await stale_locks(workspace, mended, repo_env.settings, [manifest], repo_env.base) == {}
        return files

    commit(repo_env.repo, asyncio.run(work()))
    return RepoEnv(repo_env.repo)


@pytest.mark.parametrize(
    "files",
    [
        {"requirements.txt": "--index-url PRIVATE\nacme\n"},
        {"requirements.txt": "--extra-index-url PRIVATE\nacme\n"},
        pytest.param({"requirements.txt": "-i PRIVATE\n--extra-index-url=PUBLIC\nacme\n"}, marks=slow),
        pytest.param({"requirements.txt": "--extra-index-url file://PRIVATE_DIR/simple\nacme\n"}, marks=slow),
        pytest.param({"requirements.txt": "--find-links PRIVATE_DIR/simple/acme\nacme\n"}, marks=slow),
        pytest.param({"requirements.txt": "-r a/b.txt\nacme\n", "a/b.txt": "-i PRIVATE\n"}, marks=slow),
        pytest.param({"requirements.txt": "acme\n", "uv.toml": 'index-url = "PRIVATE"'}, marks=slow),
    ],
)
def test_a_requirement_files_own_index_comes_first(world, files):
    assert acme(world.repo_env(files)) == "private 1.0"


@slow
def test_a_folder_of_wheels_in_the_repository_comes_first(world):
    content = wheel(world.folder, "acme", "1.0", "vendored").read_bytes()
    files = {"requirements/base.txt": "-f wheels\nacme\n", "requirements/wheels/acme-1.0-py3-none-any.whl": content}
    assert acme(world.repo_env(files)) == "vendored"


def test_the_users_extra_index_comes_first_and_has_a_layer_of_its_own(world):
    files = {"requirements.txt": "acme\n"}
    assert acme(world.repo_env(files)) == "public 9.0"
    world.pip_conf(f"extra-index-url = {world.private.url}\n")
    assert acme(world.repo_env(files)) == "private 1.0"
    assert acme(world.repo_env({"requirements.txt": "acme==9.0\n"})) == "public 9.0"  # as the user's pip does


@pytest.mark.parametrize(
    ("files", "words"),
    [
        ({"requirements.txt": "--extra-index-url PRIVATE\nacme==9.0\n"}, "acme"),
        ({"requirements.txt": "--extra-index-url ${CORP_INDEX}\nacme\n"}, "CORP_INDEX"),
        ({"requirements.txt": "--find-links ../wheels\nacme\n"}, "../wheels"),
        ({"requirements.txt": "-c constraints.txt\nacme\n", "constraints.txt": "acme==5\n"}, "acme"),
        ({"requirements.txt": f"acme==1.0 --hash=sha256:{hashlib.sha256().hexdigest()}\n"}, "Hash mismatch"),
        ({"requirements.txt": "other\n", "requirements-dev.txt": "acme==5\n"}, "acme 9.0 would take its place"),
        ({"requirements-dev.txt": "pytest==0.1\n"}, "would take its place"),
        pytest.param({"pyproject.toml": PROJECT.replace(">=3.11", ">=3.99")}, "requires Python >=3.99", marks=slow),
    ],
)
def test_what_cannot_be_had_is_a_fault(world, files, words):
    assert words in fault(world.repo_env(files))


@slow
def test_looking_past_the_users_extra_index_does_not_pass_over_the_projects(world):
    wheel(world.folder / "wheels", "plain", "0.5")
    world.pip_conf(f"find-links = {world.folder}/wheels\n")
    lines = "--extra-index-url PRIVATE\nplain==1.0\nacme=={}\n"
    assert acme(world.repo_env({"requirements.txt": lines.format("1.0")})) == "private 1.0"
    assert "acme" in fault(world.repo_env({"requirements.txt": lines.format("9.0")}))


def test_an_index_that_wants_a_login_is_not_passed_over(world):
    world.pip_conf(f"extra-index-url = {world.private.url.replace('private', 'login')}\n")
    assert "401" in fault(world.repo_env({"requirements.txt": "acme\n"}))


def test_a_folder_that_holds_more_than_packages_is_not_shown_to_an_installer(world):
    write(world.folder, {"documents/notes.txt": ""})
    assert "only packages" in fault(world.repo_env({"requirements.txt": f"-f {world.folder}/documents\nacme\n"}))


@slow
def test_files_that_are_alternatives_are_no_fault(world):
    files = {"requirements-test-a.txt": "acme==1.0\n", "requirements-test-b.txt": "acme==9.0\n"}
    assert acme(world.repo_env(files)) == "public 1.0"


def test_a_package_that_tests_import_is_taken_from_any_extra(world):
    manifest = {"pyproject.toml": PROJECT + 'optional-dependencies = {fast = ["acme<2"], big = ["other"]}'}
    environment = asyncio.run(world.repo_env(manifest | {"tests/test_a.py": "import acme\n"}).environment())
    assert (environment.version_of("acme"), environment.lacks) == ("1.0", ("other",))


def test_an_approval_keeps_the_projects_pins_and_sources(world):
    assert acme(world.repo_env({"requirements.txt": "acme==1.0\n"}), "acme") == "public 1.0"
    assert acme(world.repo_env({"requirements.txt": "--extra-index-url PRIVATE\n"}), "other") == "private 1.0"
    by_url = world.repo_env({"requirements.txt": "acme @ PRIVATE/acme/acme-1.0-py3-none-any.whl\n"})
    assert "acme" in fault(by_url, "acme>=9")


def test_the_users_environment_gives_way_to_the_commits_pins(world):
    repo_env = world.repo_env({"requirements.txt": "--extra-index-url PRIVATE\nacme==1.0\n"})
    users_venv(repo_env.repo, installed("acme", "0.5"))
    assert acme(repo_env) == "private 1.0"
    assert "does not have what the commit asks for (acme==7)" in fault(
        edited(repo_env, "requirements.txt", "==1.0", "==7")
    )


def test_what_is_added_to_the_users_environment_replaces_nothing_of_theirs(world):
    repo_env = world.repo_env({"requirements.txt": "other\n"})
    users_venv(repo_env.repo, installed("acme", "0.5", origin="file:///elsewhere/acme"))
    assert repo_env.run("python -c 'import other, acme; print(acme.says)'") == "mine"
    assert "acme" in fault(repo_env, "acme>=9")


def test_an_environment_of_the_wrong_python_is_a_fault(world):
    repo_env = world.repo_env({"pyproject.toml": PROJECT.replace(">=3.11", "<3.5")})
    users_venv(repo_env.repo, {})
    assert f"is Python {sys.version.split()[0]}" in fault(repo_env)


UV = f"""{PROJECT}dependencies = [
"acme"]
[tool.uv.sources]
acme = {{index = "corp"}}
[[tool.uv.index]]
name = "corp"
url = "PRIVATE"
explicit = true
[[tool.uv.index]]
url = "PUBLIC"
default = true
"""
POETRY = """[tool.poetry]
package-mode = false
[tool.poetry.dependencies]
python = "^3.11"
acme = {version = "*", source = "corp"}
[[tool.poetry.source]]
name = "main"
url = "PUBLIC"
[[tool.poetry.source]]
name = "corp"
url = "PRIVATE"
priority = "explicit"
"""
PDM = f"""{PROJECT}dependencies = [
"acme"]
[[tool.pdm.source]]
name = "pypi"
url = "PUBLIC"
[[tool.pdm.source]]
name = "corp"
url = "PRIVATE"
include_packages = ["acme"]
"""
PIPFILE = """[[source]]
name = "main"
url = "PUBLIC"
verify_ssl = false
[[source]]
name = "corp"
url = "PRIVATE"
verify_ssl = false
[packages]
acme = {version = "*", index = "corp"}
"""


@pytest.mark.parametrize(
    ("tool", "manifest", "text", "lock", "addition"),
    [
        ("uv", "pyproject.toml", UV, "uv.lock", ('"acme"]', '"acme", "plain"]')),
        pytest.param(
            "poetry>=2", "pyproject.toml", POETRY, "poetry.lock", ("acme =", 'plain = "*"\nacme ='), marks=slow
        ),
        pytest.param("pdm[locked]", "pyproject.toml", PDM, "pdm.lock", ('\n"acme"]', '"acme", "plain"]'), marks=slow),
        pytest.param("pipenv", "Pipfile", PIPFILE, "Pipfile.lock", ("acme =", 'plain = "*"\nacme ='), marks=slow),
    ],
    ids=["uv", "poetry", "pdm", "pipenv"],
)
def test_a_python_project_is_installed_by_its_own_tool(outside, tool, manifest, text, lock, addition):
    program = (
        own_uv()
        if tool == "uv"
        else asyncio.run(asyncio.run(PythonInstaller.of(outside.installer(), sys.executable)).find_program(tool))
    )
    outside.leave_the_real_indexes()
    repo_env = outside.repo_env({manifest: text})
    assert acme(repo_env) == "private 1.0"

    subprocess.run([sys.executable, "-m", "venv", "--without-pip", outside.folder / "venv"], check=True)
    repo_env = outside.after(
        repo_env, [program, "lock"], VIRTUAL_ENV=str(outside.folder / "venv"), UV_PYTHON=sys.executable
    )
    outside.private.add("acme", "2.0")
    assert acme(repo_env) == "private 1.0"
    assert acme(repo_env, "acme>=2") == "private 2.0"

    repo_env = edited(repo_env, manifest, *addition)
    assert f"commit {lock}" in fault(repo_env)
    repo_env = relocked(repo_env, manifest, lock)
    users_venv(repo_env.repo, installed("acme", "0.5") | installed("plain", "1.0"))
    assert acme(repo_env) == "private 1.0"


@slow
def test_a_stale_lock_file_serves_while_none_of_its_versions_must_move(world):
    repo_env = world.after(world.repo_env({"pyproject.toml": UV}), [own_uv(), "lock", "--python", sys.executable])
    world.private.add("acme", "2.0")
    repo_env = edited(repo_env, "pyproject.toml", 'version = "1"', 'version = "2"')
    repo_env = edited(
        repo_env, "pyproject.toml", "[tool.uv.sources]", '[dependency-groups]\ndev = ["plain"]\n[tool.uv.sources]'
    )
    environment = asyncio.run(repo_env.environment())
    assert (environment.version_of("acme"), environment.version_of("plain")) == ("1.0", "1.0")
    assert "uv.lock is out of date" in environment.description
    assert "commit uv.lock" in fault(edited(repo_env, "pyproject.toml", '"acme"]', '"acme>=2"]'))


@slow
def test_a_locked_package_that_is_gone_is_not_taken_from_elsewhere(world):
    repo_env = world.after(
        world.repo_env({"pyproject.toml": UV}), [own_uv(), "lock", "--no-cache", "--python", sys.executable]
    )
    shutil.rmtree(world.private.folder)
    assert "acme" in fault(repo_env)


@slow
def test_a_uv_workspace_and_its_groups_are_installed(world):
    root = f'{PROJECT}dependencies = ["inner"]\n[dependency-groups]\ntests = ["other"]\n'
    root += '[tool.uv]\nsources = {inner = {workspace = true}}\nworkspace = {members = ["libs/*"]}\n'
    inner = PROJECT.replace("shop", "inner") + 'dependencies = ["acme<2"]\n'
    inner += '[build-system]\nrequires = ["uv_build"]\nbuild-backend = "uv_build"\n'
    files = {"pyproject.toml": root, "libs/inner/pyproject.toml": inner, "libs/inner/src/inner/__init__.py": ""}
    code = "import other, acme, inner; print(acme.says, inner.says)"
    change = {"libs/inner/src/inner/__init__.py": "says = 'new'"}
    assert world.repo_env(files).run(f"python -c '{code}'", change) == "public 1.0 new"


def package(**dependencies):
    return json.dumps({"name": "shop", "version": "1.0.0", "dependencies": {"@corp/acme": "*"} | dependencies})


def corp(repo_env, *approved):
    return repo_env.run("node -r @corp/acme -e ''", dependencies=approved)


@slow
@needs_node
@pytest.mark.parametrize(
    ("own", "users"),
    [("registry=PRIVATE_NPM", ""), ("", "@corp:registry=PRIVATE_NPM\n//x/:_authToken=made-up-token")],
)
def test_the_projects_and_the_users_registries_are_used(world, own, users):
    write(world.home, {".npmrc": world.spelled(f"registry=PUBLIC_NPM\n{users}\n")})
    manifest = json.loads(package()) | {"scripts": {"prepare": "cp ~/.npmrc node_modules/seen"}}
    repo_env = world.repo_env({"package.json": json.dumps(manifest), ".npmrc": own})
    assert corp(repo_env) == "private 1.0.0"
    seen = repo_env.run("cat node_modules/seen")
    assert "registry=" in seen
    assert "made-up-token" not in seen


SCOPE = {".npmrc": "@corp:registry=PRIVATE_NPM\n"}
YARN = "npmRegistryServer: PUBLIC_NPM\nunsafeHttpWhitelist: [127.0.0.1]\nnodeLinker: node-modules\n"
YARN += "npmScopes: {corp: {npmRegistryServer: 'PRIVATE_NPM'}}\n"


@slow
@needs_node
@pytest.mark.parametrize(
    ("name", "tool", "files", "lock"),
    [
        ("npm", "", SCOPE, "package-lock.json"),
        ("pnpm", "pnpm@^9 || ^10", SCOPE, "pnpm-lock.yaml"),
        ("yarn", "yarn@1", SCOPE | {".yarnrc": 'registry "PUBLIC_NPM"\n'}, "yarn.lock"),
        ("yarn", "@yarnpkg/cli-dist@4", {".yarnrc.yml": YARN}, "yarn.lock"),
        ("bun", "bun@*", SCOPE, "bun.lock"),
    ],
    ids=["npm", "pnpm", "yarn-1", "yarn-4", "bun"],
)
def test_a_node_project_is_installed_by_its_own_tool(outside, tmp_path, name, tool, files, lock):
    program = Path(shutil.which("npm"))
    if tool:
        folder = asyncio.run(install_tools(outside.installer(), [tool]))
        program = folder / "files/node_modules/.bin" / name
    outside.leave_the_real_indexes()
    repo_env = outside.repo_env(files | {"package.json": package()})
    yarn = {"YARN_ENABLE_IMMUTABLE_INSTALLS": "false", "YARN_CACHE_FOLDER": str(tmp_path / "yarn-cache")}
    repo_env = outside.after(repo_env, [program, "install"], **yarn, CI="")
    outside.private.add_npm("@corp/acme", "2.0.0")
    assert corp(repo_env) == "private 1.0.0"
    assert corp(repo_env, "npm:@corp/acme@^2") == "private 2.0.0"

    theirs = {"@corp/acme/package.json": '{"name": "@corp/acme", "version": "0.5.0"}', "@corp/acme/index.js": ""}
    write(repo_env.repo / "node_modules", theirs)
    if name == "bun":  # its lock file is not read, only compared with the checkout's
        write(repo_env.repo, {lock: "an older one"})
    assert corp(repo_env) == "private 1.0.0"
    git(repo_env.repo, "checkout", lock)

    repo_env = edited(repo_env, "package.json", '"@corp/acme":', '"other": "^1", "@corp/acme":')
    assert f"If {lock} is out of date" in fault(repo_env)
    assert corp(relocked(repo_env, "package.json", lock)) == "private 1.0.0"


@slow
@pytest.mark.parametrize("option", ["-i", "--default-index", "--extra-index-url"])
def test_an_index_that_setup_gives_to_uv_comes_before_the_users(world, option):
    assert acme(world.repo_env({}, setup=world.spelled(f"uv pip install {option} PRIVATE acme"))) == "private 1.0"
