"""Tests that fail by chance."""

import pytest

from tests.support.layers import changed, check

# The repeats of a test share a tree, so one that fails only at first is flaky without any chance in it.
FAILS_AT_FIRST = """
def test_a():
    with open("tries", "a") as tries:
        tries.write("x")
        assert tries.tell() > {}
"""


@pytest.mark.parametrize(("failures", "kinds"), [(1, []), (99, ["mended_by_test_edit"])])
def test_an_old_failure_that_can_pass_as_it_was_written_is_not_said_to_be_mended_by_an_edit(tmp_path, failures, kinds):
    base = {"test_a.py": FAILS_AT_FIRST.format(failures), "test_b.py": "def test_b():\n    assert 1\n"}
    repo = changed(tmp_path, base, {"test_a.py": FAILS_AT_FIRST.format(0)})
    assert [finding.kind for finding in check("suite", repo, tier=1).findings] == kinds
