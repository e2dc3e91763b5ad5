"""A project gets the package manager and the Node that it needs, and the packages that it locks."""

import asyncio
import json
import shutil
import subprocess

import pytest

from tdr.errors import EnvironmentFault
from tdr.languages.environments.tables import TextFiles
from tdr.languages.javascript.environment import node_needs
from tdr.languages.javascript.environment.managers import NodeManager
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
    ],
)
def test_the_package_manager_is_the_one_that_can_read_the_lock_file(files, requirement):
    assert NodeManager.of(manifests(files)).requirement == requirement


def locked(**row):
    return {"package-lock.json": {"packages": {"node_modules/vite": row}}}


@pytest.mark.parametrize(
    ("files", "wanted"),
    [
        ({"package.json": {"engines": {"node": ">=22.18"}}}, ("package.json", "^22.18")),
        ({"package.json": {"engines": {"node": "^18 || 23.x"}}}, ("package.json", "^24")),
        ({"package.json": {"engines": {"node": "14"}}}, None),
        ({".nvmrc": "v24.1.0\r\n"}, (".nvmrc", "^24")),
        ({".nvmrc": "20.18.1", ".node-version": "lts/*"}, None),
        (locked(engines={"node": "^20.19.0 || >=22.12.0"}), ("vite", "^20.19.0")),
        (locked(engines={"node": ">=22"}, optional=True), None),
        (locked(engines=["node >= 0.4"]), None),
        ({"pnpm-lock.yaml": "packages:\n  a@1.0.0:\n    engines: {node: '>=22'}"}, ("a@1.0.0", "^22")),
    ],
)
def test_only_a_need_for_a_newer_node_counts(files, wanted):
    newer = node_needs.newer_than("20.11.0", node_needs.of_project(manifests(files)))
    assert (newer and (newer.need.who, newer.to_fetch)) == wanted


@pytest.mark.slow
@needs_node
def test_a_newer_node_comes_from_a_version_manager_or_its_lack_is_said_before_the_install(tmp_path, monkeypatch):
    monkeypatch.setenv("NVM_DIR", str(tmp_path / "nvm"))
    project = {"package.json": {"engines": {"node": ">=900"}, "dependencies": {"a": "file:absent.tgz"}}}
    with pytest.raises(EnvironmentFault, match=r"^package\.json needs Node >=900, this machine has"):
        asyncio.run(project_env(tmp_path / "lacking", project).environment())
    for version in ("v899.0.0", "v901.0.0", "v902.0.0"):
        folder = tmp_path / "nvm/versions/node" / version / "bin"
        write(folder, {"node": f"#!/bin/sh\necho {version}", "npm": ""})
        (folder / "node").chmod(0o755)
    assert project_env(tmp_path, {"package.json": {}, ".nvmrc": "900"}).run("node") == "v901.0.0"


@pytest.mark.slow
@needs_node
def test_a_pnpm_that_needs_a_newer_node_gets_one_from_the_registry(tmp_path):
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
