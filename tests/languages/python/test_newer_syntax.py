"""A project's Python may be newer than the one that runs TDR."""

import pytest

from tdr.languages.python.meaning import PythonSyntax
from tdr.languages.python.newer_syntax.stand_ins import source_of
from tdr.languages.python.syntax import comments_in, functions, names_in, parse_afresh

NEWER = """\
type Pair[T: (int, str) = int] = tuple[T, T]
type Name = str


class Box[
    T: list[int],  # what it holds
    *Rest,
](Base):
    async def label[U](self, row: dict[str, U]) -> str:
        text = "é" f"{row["#"]!r:>{width}} {"\\n".join(parts)=} {{not}} \\N{EM DASH}" f'{plain}'  # a remark
        try:
            return t"{
                text + f"{inner["a"]}"
            }"
        except KeyError, ValueError:
            return "def quoted[T](): type A = 1"


def last():
    return (
        type in [int]
    )
""".encode()


def test_every_definition_and_name_is_read_in_its_line():
    module = parse_afresh(NEWER)
    assert [(name, function.lineno) for name, function in functions(module)] == [("Box::label", 9), ("last", 19)]
    assert {"Pair", "Name", "row", "width", "parts", "plain", "inner", "KeyError", "ValueError"} <= names_in(module)
    assert comments_in(NEWER.decode())[10] == "# a remark"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (b"(int, str)", b"(int, set)"),
        (b"type Name", b"Name"),
        (b"list[int]", b"list[str]"),
        (b'row["#"]', b'row["%"]'),
        (b"{{not}}", b"{{now}}"),
        (b'return t"', b'return f"'),
        (b"KeyError, ", b""),
        (b"type A", b"type B"),
    ],
)
def test_no_edit_of_newer_syntax_passes_for_layout(old, new):
    meaning = PythonSyntax().meaning
    assert meaning("a.py", NEWER.replace(old, new)) not in (None, meaning("a.py", NEWER))
    assert meaning("a.py", NEWER.replace(b"a remark", b"another")) == meaning("a.py", NEWER)


@pytest.mark.parametrize("saved", [NEWER, b"\xef\xbb\xbf" + NEWER.replace(b"\n", b"\r\n")], ids=["plain", "windows"])
def test_it_is_written_out_as_it_was(saved):
    text = source_of(parse_afresh(saved))
    pieces = ["type Pair[T: (int, str) = int] =", "type Name =", "def label[U](", "except (KeyError, ValueError):"]
    assert [piece for piece in pieces if piece not in text] == []
    assert names_in(parse_afresh(text.encode())) == names_in(parse_afresh(NEWER))


@pytest.mark.parametrize(
    "source", [b'f"{a["', b"def f[T(): pass", b"try: pass\nexcept A, : x y", b"type A[", b'f"{' * 500]
)
def test_broken_source_is_still_refused(source):
    assert parse_afresh(source) is None
