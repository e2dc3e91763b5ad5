"""Imports of what only TDR supplies, and declaring such a tool."""

import pytest

from tdr.findings import NotApplicable
from tdr.languages.diff import FileDiff
from tdr.verify.manifest_edits import declares_only_tools
from tests.support.layers import changed, check, messages
from tests.support.repo_env import users_venv
from tests.support.repos import CALC

PROJECT = '[project]\nname = "calc"\nversion = "1"\n'
PYTHON = CALC | {"pyproject.toml": PROJECT}
UNITTEST = {"pyproject.toml": PROJECT, "test_a.py": "import unittest\nclass A(unittest.TestCase): ...\n"}
PROPERTY = {"tests/test_new.py": "from hypothesis import given\n"}
FAST_CHECK = {"a.test.js": 'import fc from "fast-check";\n'}


@pytest.mark.parametrize(
    ("base", "change", "place"),
    [
        (PYTHON, PROPERTY, "[dependency-groups] in pyproject.toml"),
        (CALC | {"requirements-test.txt": "pytest\n"}, PROPERTY, "requirements-test.txt"),
        (PYTHON, {"shop.py": "import packaging.version\n"}, "the project's dependencies"),
        (UNITTEST, {"test_b.py": "import pytest\n"}, "pyproject.toml"),
        ({"package.json": "{}"}, FAST_CHECK, "devDependencies in package.json"),
    ],
)
def test_an_undeclared_import_is_rejected_with_the_place_to_declare_it(tmp_path, base, change, place):
    [finding] = check("supply_chain", changed(tmp_path, base, change)).findings
    assert (place in finding.message, finding.approvable) == (True, False)


@pytest.mark.parametrize(
    ("base", "change"),
    [
        (PYTHON, {"tests/test_new.py": "import pytest\n"}),
        (PYTHON | {"tests/test_old.py": "import hypothesis\n"}, PROPERTY),
        (PYTHON, {"shop.py": "try:\n    import pygments\nexcept ImportError:\n    pygments = None\n"}),
    ],
)
def test_what_the_projects_run_already_has_or_can_do_without_is_no_fault(tmp_path, base, change):
    with pytest.raises(NotApplicable):
        check("supply_chain", changed(tmp_path, base, change))


def test_declaring_the_tool_needs_no_approval(tmp_path):
    change = FAST_CHECK | {"package.json": '{"devDependencies": {"fast-check": "^4"}}'}
    assert not check("supply_chain", changed(tmp_path, {"package.json": "{}"}, change)).findings


def test_with_no_manifest_it_is_a_note_unless_the_users_environment_lacks_it(tmp_path):
    repo = changed(tmp_path, CALC, PROPERTY)
    report = check("supply_chain", repo)
    assert (report.findings, "no manifest" in report.notes[0]) == ([], True)
    users_venv(repo, {})
    assert "requirements-dev.txt" in messages(check("supply_chain", repo))[0]


GROUP = f'{PROJECT}[dependency-groups]\ndev = ["pytest"'
LOCK = '[[package]]\nname = "{}"\nversion = "{}"\n'


@pytest.mark.parametrize(
    ("path", "old", "new", "free"),
    [
        ("pyproject.toml", PROJECT, f"{GROUP}]", True),
        ("pyproject.toml", f"{GROUP}]", f'{GROUP}, "hypothesis>=6"]', True),
        ("pyproject.toml", "", '[tool.poetry.group.dev.dependencies]\nhypothesis = "^6"', True),
        ("requirements-dev.txt", None, "-r requirements.txt\nhypothesis\n", True),
        (
            "setup.cfg",
            "[options.extras_require]\ntest =\n a\n",
            "[options.extras_require]\ntest =\n a\n coverage",
            True,
        ),
        ("setup.py", "setup(extras_require={'test': []})", "setup(extras_require={'test': ['hypothesis']})", True),
        ("uv.lock", LOCK.format("a", 1), LOCK.format("a", 1) + LOCK.format("hypothesis", 6), True),
        ("uv.lock", LOCK.format("a", 1), LOCK.format("a", 2) + LOCK.format("hypothesis", 6), False),
        ("uv.lock", LOCK.format("a", 1), LOCK.format("a", 1) + LOCK.format("other", 6), False),
        ("pyproject.toml", PROJECT, f'{PROJECT}dependencies = ["hypothesis"]', False),
        ("pyproject.toml", PROJECT, f'{GROUP}, "other"]', False),
        ("pyproject.toml", PROJECT, f'{GROUP}]\n[tool.pytest.ini_options]\naddopts = "-k none"', False),
        ("requirements-dev.txt", "", "hypothesis @ https://example.invalid/h.whl", False),
        ("package.json", "{}", '{"devDependencies": {"fast-check": "npm:other@1"}}', False),
        ("package.json", "{}", '{"devDependencies": {"fast-check": "4"}, "scripts": {"test": "true"}}', False),
    ],
)
def test_only_a_plain_declaration_is_free(path, old, new, free):
    assert declares_only_tools(FileDiff(path, "manifest", old and old.encode(), new.encode())) == free


@pytest.mark.parametrize(("path", "may_be_cleared"), [("scripts/release.py", True), ("release.py", False)])
def test_a_script_for_upkeep_may_be_cleared_of_a_package_that_nobody_supplies(tmp_path, path, may_be_cleared):
    base = CALC | {"pyproject.toml": '[project]\nname = "calc"\nversion = "1"\n'}
    [finding] = check("supply_chain", changed(tmp_path, base, {path: "import absent_package\n"})).findings
    assert (finding.kind, finding.suspicion) == ("missing_package", may_be_cleared)
