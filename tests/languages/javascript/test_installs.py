"""A project gets the package manager and the Node that it needs, and the packages that it locks."""

import asyncio
import json
import shutil
import subprocess

import pytest

from tdr.errors import EnvironmentFault
from tdr.findings import Unavailable
from tdr.languages.environments import conda_forge
from tdr.languages.environments.tables import TextFiles
from tdr.languages.javascript.environment import node_needs
from tdr.languages.javascript.environment.managers import NodeManager
from tests.support.layers import changed, check
from tests.support.repo_env import RepoEnv
from tests.support.repos import make_repo, write

needs_node = pytest.mark.skipif(not shutil.which("npm"), reason="needs Node")


def spelled(files):
    return {path: text if isinstance(text, str) else json.dumps(text) for path, text in files.items()}


def manifests(files):
    return TextFiles({path: text.encode() for path, text in spelled(files).items()})


def project_env(tmp_path, files):
    return RepoEnv(make_repo(tmp_path / "repo", spelled({".gitignore": "node_modules\n"} | files)))


@pytest.mark.parametrize(
    ("files", "requirement"),
    [
        ({"package.json": {"packageManager": "pnpm@9.1.0+sha512.ab"}, "pnpm-lock.yaml": ""}, "pnpm@9.1.0"),
        ({"package.json": {"packageManager": "pnpm@7.9.0"}, "pnpm-lock.yaml": "lockfileVersion: 5.4"}, "pnpm@7"),
        ({"package.json": {"devEngines": {"packageManager": {"name": "pnpm", "version": "^11"}}}}, "pnpm@^11"),
        ({"pnpm-lock.yaml": "lockfileVersion: '6.0'"}, "pnpm@8"),
        ({"yarn.lock": "# yarn lockfile v1", ".yarnrc.yml": ""}, "yarn@1"),
        ({"yarn.lock": "__metadata:\n  version: 6"}, "@yarnpkg/cli-dist@3"),
        ({"package.json": {"packageManager": "yarn@4.0.0-rc.1"}, ".yarnrc.yml": "yarnPath: y.cjs"}, "yarn@1"),
        ({"package.json": {"packageManager": "yarn@4.1.0"}, "package-lock.json": {}}, "npm@*"),
        ({".yarnrc.yml": "npmScopes: {shop: {npmRegistryServer: 'http://localhost'}}"}, "@yarnpkg/cli-dist@4"),
    ],
)
def test_the_package_manager_is_the_one_that_can_read_the_lock_file(files, requirement):
    assert NodeManager.of(manifests(files)).requirement == requirement


@pytest.mark.parametrize(
    ("files", "older", "setting"),
    [
        ({"package-lock.json": {"lockfileVersion": 1}}, "6", {"package.json": {"workspaces": ["a"]}}),
        ({"pnpm-lock.yaml": "lockfileVersion: '9.0'"}, "9", {"pnpm-workspace.yaml": "linkWorkspacePackages: true"}),
    ],
)
def test_no_older_tool_is_tried_that_would_look_for_a_member_in_a_registry(files, older, setting):
    def tried(files):
        return [each.versions for each in NodeManager.of(manifests(files)).alternatives(manifests(files))]

    assert older in tried(files)
    assert older not in tried(files | setting)


def locked(**row):
    return {"package-lock.json": {"packages": {"node_modules/vite": row}}}


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        ({"package.json": {"engines": {"node": ">=22.18"}}}, ("package.json", ">=22.18,<23")),
        ({"package.json": {"engines": {"node": "^18 || 23.x"}}}, ("package.json", ">=23,<25")),
        ({"package.json": {"engines": {"node": "14"}}}, None),
        ({".nvmrc": "v24.1.0\r\n"}, (".nvmrc", ">=24,<25")),
        ({".nvmrc": "20.18.1", ".node-version": "lts/*"}, None),
        (locked(engines={"node": "^20.19.0 || >=22.12.0"}), ("vite", ">=20.19.0,<21")),
        (locked(engines={"node": ">=22"}, optional=True), None),
        (locked(engines=["node >= 0.4"]), None),
        ({"pnpm-lock.yaml": "packages:\n  a@1.0.0:\n    engines: {node: '>=22'}"}, ("a@1.0.0", ">=22,<23")),
    ],
)
def test_only_a_need_for_a_newer_node_counts(files, wanted):
    newer = node_needs.newer_than("20.11.0", node_needs.of_project(manifests(files)))
    found = [(each.need.who, each.conda_requirement.removeprefix("nodejs")) for each in newer]
    assert found == ([wanted] if wanted else [])


@pytest.mark.slow
@needs_node
def test_a_newer_node_comes_from_a_version_manager_or_its_lack_is_said_before_the_install(tmp_path, monkeypatch):
    monkeypatch.setenv("NVM_DIR", str(tmp_path / "nvm"))
    monkeypatch.setattr(conda_forge, "_PROGRAMS", ())
    needs = {"devEngines": {"runtime": {"name": "node", "version": ">=900"}}}
    project = {"package.json": needs | {"dependencies": {"a": "file:absent.tgz"}}}
    with pytest.raises(EnvironmentFault, match=r"^package\.json asks for Node >=900, and this machine has"):
        asyncio.run(project_env(tmp_path / "lacking", project).environment())
    for version in ("v899.0.0", "v901.0.0", "v902.0.0"):
        folder = tmp_path / "nvm/versions/node" / version / "bin"
        write(folder, {"node": f"#!/bin/sh\necho {version}", "npm": ""})
        (folder / "node").chmod(0o755)
    assert project_env(tmp_path, {"package.json": {}, ".nvmrc": "900"}).run("node") == "v901.0.0"


@pytest.mark.slow
@needs_node
def test_under_too_old_a_node_an_old_failure_is_excused_only_if_the_newer_one_is_a_wish(tmp_path, monkeypatch):
    monkeypatch.setattr(conda_forge, "_PROGRAMS", ())
    tests = 'const test = require("node:test"); test("a", () => {}); test("b", () => absent());'

    def suite(name, files):
        return check("suite", changed(tmp_path / name, spelled(files | {"a.test.js": tests}), {"a.js": ""}))

    report = suite("wish", {"package.json": {}, ".nvmrc": "900"})
    assert not report.findings and ".nvmrc asks for >=900" in report.notes[-1]
    with pytest.raises(Unavailable, match="Install Node 900"):
        suite("claim", {"package.json": {"engines": {"node": ">=900"}}})


@pytest.mark.slow
@needs_node
@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_a_pnpm_that_needs_a_newer_node_gets_one_from_conda_forge(tmp_path):
    script = "node -p \"[parseInt(process.versions.node) >= 22, require('is-number/package.json').version].join()\""
    files = {
        "package.json": {
            "packageManager": "pnpm@11.29.1",
            "dependencies": {"is-number": "catalog:"},
            "scripts": {"which": script},
        },
        "pnpm-workspace.yaml": "catalog: {is-number: 4.0.0}",
    }
    assert project_env(tmp_path, files).run("pnpm --silent run which") == "true,4.0.0"


def folder_packages(**packages):
    """Each is a folder of the repository, which npm is told to install as a copy."""
    files = {".npmrc": "install-links=true\n"}
    for name, about in packages.items():
        files[f"{name}/package.json"] = {"name": name, "version": "1.0.0"} | about
        files[f"{name}/index.js"] = "console.log('old')"
    return files


@pytest.mark.slow
@needs_node
def test_a_folder_that_is_installed_as_a_copy_is_the_trees(tmp_path):
    files = folder_packages(lib={}) | {"package.json": {"dependencies": {"lib": "file:lib"}}}
    assert project_env(tmp_path, files).run("node -r lib -e ''", {"lib/index.js": "console.log('new')"}) == "new"


@pytest.mark.slow
@needs_node
def test_a_lock_file_with_a_conflict_between_peers_is_installed_as_it_is(tmp_path):
    files = folder_packages(plugin={"peerDependencies": {"is-number": "^7"}})
    files["package.json"] = {"dependencies": {"plugin": "file:plugin", "is-number": "4.0.0"}}
    write(tmp_path / "made", spelled(files))
    subprocess.run(["npm", "install", "--legacy-peer-deps", "--package-lock-only"], cwd=tmp_path / "made", check=True)
    project = project_env(tmp_path, files | {"package-lock.json": (tmp_path / "made/package-lock.json").read_text()})
    assert project.run("node -p \"require('is-number/package.json').version\"") == "4.0.0"
    assert "npm --legacy-peer-deps" in asyncio.run(project.environment()).description


@pytest.mark.slow
@needs_node
def test_an_install_script_that_fails_stops_no_other_unless_it_is_to_patch_packages(tmp_path):
    files = folder_packages(
        browser={"scripts": {"postinstall": "false"}}, addon={"scripts": {"install": "echo built >../built"}}
    )
    wanted = {"browser": "file:browser", "addon": "file:addon"}
    files["package.json"] = {"dependencies": wanted, "scripts": {"postinstall": "false"}}
    project = project_env(tmp_path, files)
    assert project.run("cat node_modules/built") == "built"
    environment = asyncio.run(project.environment())
    assert "the install scripts of browser failed" in environment.description
    assert environment.explains("at launch (node_modules/browser/index.js:1)") == "npm:browser"
    with pytest.raises(EnvironmentFault, match='"postinstall" script'):
        asyncio.run(project_env(tmp_path / "patched", files | {"patches/addon.patch": ""}).environment())
