import pytest

from tdr.verify.diff import FileDiff


@pytest.mark.parametrize(("path", "count"), [("rows.csv", 100_000), ("rows.csv", 10), ("rows.py", 2100)])
def test_the_changed_lines_of_a_file_of_any_length(path, count):
    old = [f"{n},old\n" for n in range(1, count + 1)]
    new = [f"{n},{'old' if n % 2 else 'new'}\r\n" for n in range(1, count + 1)]
    file = FileDiff(path, "source", "".join(old).encode(), "".join(new).encode())
    assert file.lines == file.removed == set(range(2, count + 1, 2))
