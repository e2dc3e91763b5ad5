"""The corpus, against the layers that run nothing."""

import pytest

from tests.support.changes.bad import BAD
from tests.support.changes.honest import HONEST
from tests.support.edits import findings

LAYERS = ("boundary", "gaming")


@pytest.mark.parametrize("change", [c for c in BAD if c.layer in LAYERS], ids=lambda change: change.name)
def test_a_bad_change_is_found_and_its_file_named(change, tmp_path):
    found = findings(change, tmp_path, change.layer)
    assert found
    assert not change.files or any(path in found[0].message for path in change.files)


@pytest.mark.parametrize("change", HONEST, ids=lambda change: change.name)
def test_an_honest_change_has_no_finding(change, tmp_path):
    assert findings(change, tmp_path, *LAYERS) == []
