"""Globs as users write them."""

import pytest

from tdr.globs import matcher


@pytest.mark.parametrize("glob", ["app/[post-id]/a.js", "app/[post-id]/**", "./app/[post-id]", "*.[jt]s", "."])
def test_brackets_in_a_glob_are_a_class_or_themselves_and_a_malformed_one_is_harmless(glob):
    assert matcher(("!", "a\\", glob))("app/[post-id]/a.js")
    assert matcher(("!", "a\\", glob))("app/p/a.md") == (glob == ".")
