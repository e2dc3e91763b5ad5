"""Edits of old tests in a language that has no mutants, with the real Maven."""

import pytest

from tests.support import java
from tests.support.changes import edit
from tests.support.layers import changed, judge

FILE = f"{java.TESTS}/CalcTest.java"


@pytest.mark.slow
@java.needs_junit
def test_a_renamed_test_with_a_message_is_free_and_a_rewritten_one_is_asked_about(tmp_path, monkeypatch):
    java.use_own_home(tmp_path, monkeypatch)
    java.use_mirror(tmp_path, (tmp_path / "empty").as_uri(), f"<localRepository>{java.DEBIAN}</localRepository>")
    old = java.junit_class("CalcTest", f"{java.TWICE}\n@Test public void one() {{ assertEquals(2, Calc.twice(1)); }}")
    new = edit(old, "twice() { assertEquals(", 'doubles() throws Exception { assertEquals("of three", ')
    new = edit(new, "2, Calc.twice(1)", "0, Calc.twice(0)")
    evidence = judge(changed(tmp_path, java.maven_project() | {FILE: old}, {FILE: new}), tier=1)
    assert evidence.verdict == "needs_approval", evidence.reasons
    (reason,) = evidence.reasons
    assert "CalcTest::one: it cannot be measured" in reason.message
