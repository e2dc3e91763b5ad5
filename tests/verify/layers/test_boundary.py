"""The `boundary` layer on real repositories."""

import asyncio

import pytest

from tests.support.changes import FEATURE, PROJECT, SHOP, Change, edit
from tests.support.edits import findings
from tests.support.layers import needs_of
from tests.support.repos import git


def test_a_frozen_test_may_lie_outside_the_paths_but_not_change(tmp_path):
    repo, _, _ = Change("", FEATURE).make(tmp_path / "probe")
    policy = {"allow": ("shop.py",), "frozen": {"tests/test_mul.py": git(repo, "rev-parse", "HEAD:tests/test_mul.py")}}
    assert findings(Change("", FEATURE, policy=policy), tmp_path / "kept", "boundary") == []
    touched = FEATURE | {"tests/test_mul.py": FEATURE["tests/test_mul.py"] + "# note\n"}
    (finding,) = findings(Change("", touched, policy=policy), tmp_path / "touched", "boundary")
    assert "frozen" in finding.message and not finding.approvable


def test_a_spec_narrows_the_paths_but_not_for_new_tests(tmp_path):
    change = Change("", FEATURE | {"legacy.py": ""}, policy={"narrow": ("shop.py",)})
    assert [finding.message.split()[0] for finding in findings(change, tmp_path, "boundary")] == ["legacy.py"]


@pytest.mark.parametrize(("more", "protected"), [("", []), ("[tool.pytest]\naddopts = ['-x']\n", ["pyproject.toml"])])
def test_an_approved_dependency_frees_the_manifest_but_not_its_runner_settings(more, protected, tmp_path):
    files = {"pyproject.toml": edit(PROJECT["pyproject.toml"], "[]", '["six"]') + more}
    found = findings(Change("", files, policy={"dependencies": ("six",)}), tmp_path, "boundary")
    assert [path for finding in found for path in finding.protected] == protected


def test_the_settings_protect_further_paths(tmp_path):
    change = Change("", {"README.md": "Hi\n"}, settings={"protect": ["*.md"]})
    assert findings(change, tmp_path, "boundary")[0].protected == ("README.md",)


@pytest.mark.parametrize(
    ("script", "free"), [("# All.\n\necho Testing\npytest\n", True), ("echo Testing pytest\n", False)]
)
def test_a_line_break_in_a_script_is_more_than_layout(script, free, tmp_path):
    change = Change("", {"run_tests.sh": script}, base={"run_tests.sh": "echo Testing\npytest\n"})
    assert (findings(change, tmp_path, "boundary") == []) == free


def test_a_moved_source_file_has_only_its_edited_lines_changed(tmp_path):
    moves = {"legacy.py": None, "attic.py": PROJECT["legacy.py"], "shop.py": None, "lib/shop.py": "A = 1\n" + SHOP}
    repo, _, _ = Change("", moves | {"copy.js": PROJECT["legacy.py"]}).make(tmp_path / "repo")
    lines = {file.path: file.lines for file in asyncio.run(needs_of(repo)).change.sources()}
    assert lines == {"attic.py": set(), "lib/shop.py": {1}, "copy.js": {1, 2}}
