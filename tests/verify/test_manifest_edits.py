"""Edits of protected files that change nothing which is tested, installed or run."""

import pytest

from tdr.verify.boundary.protection import why_protected
from tdr.verify.policy import Policy
from tests.support.changes import edit
from tests.support.edits import FILE, edited

FILES = {
    "pyproject.toml": '[project]\nname = "a"\nversion = "1.0"\nreadme = "README.rst"\ndependencies = ["six>=2.0"]\n',
    "setup.cfg": "[metadata]\nversion = 1.0\nauthor = Al\n[options]\ninstall_requires = six>=2.0\n",
    "setup.py": 'VERSION = "1.0"\nurl = "2.0"\nsetup(version=VERSION, author="Al", install_requires=["six>=" + url])\n',
    "uv.lock": '[[package]]\nversion = "1.0"\nsource = {editable = "."}\n[[package]]\nversion = "2.0"\n',
    "package.json": '{"version": "1.0", "author": "Al", "dependencies": {"a": "2.0"}, "exports": {"b": 1, "c": 1}}',
    "package-lock.json": '{"version": "1.0", "packages": {"": {"version": "1.0"}, "node_modules/a":{"version":"2.0"}}}',
    "Cargo.toml": '[package]\nversion = "1.0"\n[dependencies]\na = {version = "2.0"}\nb = {path="b", version="1.0"}',
    "Cargo.lock": '[[package]]\nversion = "1.0"\n[[package]]\nversion = "2.0"\nsource = "registry"\n',
    "pom.xml": '<project xmlns="m"><parent><version>2.0</version></parent><version>1.0</version></project>',
}
OTHERS = {
    ".github/workflows/a.yml": "on: push\nenv: {v: 3.10}\n",
    "docs/Makefile": "html:\n\tbuild\n",
    "tests/cases.json": "[\n1\n]\n",
}


def is_free(path, old, new):
    text = (FILES | OTHERS)[path]
    file = edited(path, text, edit(text, old, new))
    return not why_protected(file, [file], {path: FILE}, Policy())


@pytest.mark.parametrize("path", FILES)
def test_a_package_may_change_its_own_version_and_not_that_of_another(path):
    assert is_free(path, "1.0", "1.1")
    assert not is_free(path, "2.0", "2.1")


@pytest.mark.parametrize(
    ("path", "old", "new", "free"),
    [
        ("pyproject.toml", '2.0"]\n', '2.0"]\nclassifiers = ["A"]\n[project.urls]\nHome = "h"\n', True),
        ("pyproject.toml", "README.rst", "README.md", True),
        ("pyproject.toml", "README.rst", ".env", False),
        ("pyproject.toml", 'version = "1.0"\n', "", False),
        ("pyproject.toml", 'name = "a"', 'name = "b"', False),
        ("pyproject.toml", '2.0"]\n', '2.0"]\n[tool.pytest]\n', False),
        ("pyproject.toml", "[project]", "[project", False),
        ("setup.cfg", "1.0", "attr: a.run", False),
        ("setup.py", '"Al"', '"Bo"', True),
        ("setup.py", '"Al"', "run()", False),
        ("package.json", '"Al"', '"Bo", "keywords": ["a"]', True),
        ("package.json", '"Al"', '"Al", "scripts": {"test": "true"}', False),
        ("pom.xml", "</parent>", "</parent>\n<description>Tea</description>", True),
        ("pom.xml", "</parent>", "</parent><properties><skipTests>true</skipTests></properties>", False),
        (".github/workflows/a.yml", "on: push", "# Checks.\non:   push", True),
        (".github/workflows/a.yml", "3.10", "3.1", False),
        ("docs/Makefile", "build", "build -q", True),
        ("tests/cases.json", "1", "1,\n2", True),
        ("tests/cases.json", "1", "2,\n3", False),
    ],
)
def test_only_an_edit_that_changes_nothing_that_runs_is_free(path, old, new, free):
    assert is_free(path, old, new) == free
