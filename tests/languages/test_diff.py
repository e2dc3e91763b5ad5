import asyncio

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdr.languages.alignment import align
from tdr.languages.diff import FileDiff


@pytest.mark.parametrize(("path", "count"), [("rows.csv", 100_000), ("rows.csv", 10), ("rows.py", 2100)])
def test_the_changed_lines_of_a_file_of_any_length(path, count):
    old = "".join(f"{n},old\n" for n in range(1, count + 1)).encode()
    new = "".join(f"{n},{'old' if n % 2 else 'new'}\r\n" for n in range(1, count + 1)).encode()
    (hunks,) = asyncio.run(align([(old, new)]))
    file = FileDiff(path, "source", old, new, hunks=hunks)
    assert file.lines == file.removed == set(range(2, count + 1, 2))


LINES = st.lists(st.sampled_from([b"a", b"b", b"", b"@@ -1 +1 @@", b"diff --git a/old/0 b"]), max_size=8)


@given(st.lists(st.tuples(LINES, LINES), max_size=4))
def test_the_hunks_turn_the_old_lines_into_the_new(pairs):
    contents = [tuple(b"".join(line + b"\n" for line in side) for side in pair) for pair in pairs]
    for (old, new), hunks in zip(pairs, asyncio.run(align(contents)), strict=True):
        patched = list(old)
        for hunk in reversed(hunks):
            patched[hunk.old.start - 1 : hunk.old.stop - 1] = hunk.new_of(new)
        assert patched == new
