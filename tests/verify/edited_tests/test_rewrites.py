"""What reading shows of an edit to old tests: which tests it touches, and what mutants could miss."""

import pytest

from tdr.languages.edited_tests import with_old_inline_tests
from tdr.languages.results import TestResult, TestRun
from tdr.verify.edited_tests.ids import ids_by_test
from tdr.verify.edited_tests.judging import judge_unrun
from tdr.verify.edited_tests.questions import questions
from tdr.verify.edited_tests.reading import Reading
from tests.support.changes import code, edit
from tests.support.edits import MEASURED, SAME, edited, outcomes, rewrites, text_of

UNSEEN = "no test shows what it does"

PYTHON = code("""
    import sys

    import pytest
    from shop import add, cart, slug

    Number = int
    MARGIN = 0.01


    def check(text: Number, want):
        assert slug(text) == want


    def test_add():
        assert add(2, 3) == 5
        assert cart().is_empty()


    @pytest.mark.skipif(sys.platform == "win32", reason="no paths")
    def test_slug():
        check("A B", "a-b")


    @pytest.mark.parametrize(("a", "b"), [(1, 2), (0, 1)])
    def test_near(a, b):
        assert add(a, 1.0) == pytest.approx(b, abs=MARGIN)


    def test_error():
        with pytest.raises(ValueError, match="not a number"):
            add("x", 1)
    """)
JAVASCRIPT = code("""
    const { add, parse } = require("../calc");
    const rows = [[1, 2], [0, 1]];
    describe("calc", () => {
      it("adds", () => {
        for (const [a, b] of rows) expect(add(a, 1)).toBe(b);
      });
      it("parses", () => {
        expect(parse("a=1")).toEqual({ a: 1 });
      });
    });
    """)
GO = code("""
    package calc

    import "testing"

    func check(t *testing.T, got int, want int) {
        if got != want {
            t.Errorf("got %d", got)
        }
    }

    func TestAdd(t *testing.T) {
        for _, c := range [][]int{{1, 2}, {0, 1}} {
            check(t, Add(c[0], 1), c[1])
        }
    }
    """)
RUST = code("""
    pub fn add(a: u8, b: u8) -> u8 { a + b }

    #[cfg(test)]
    mod tests {
        use super::*;

        #[test]
        fn adds() {
            assert_eq!(add(2, 3), 5);
        }
    }

    pub fn one() -> u8 { 1 }
    """)
FILES = {"test_a.py": PYTHON, "a.test.js": JAVASCRIPT, "a_test.go": GO, "src/lib.rs": RUST}


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        ("test_a.py", "== 5", '== 5, "sum"', {}),
        ("test_a.py", "def test_add():", "def test_add() -> None:", {}),
        ("test_a.py", "def test_add", "def test_sum", {"test_add": SAME}),
        ("test_a.py", "check(", "verify(", {"test_slug": SAME}),
        ("test_a.py", "Number", "Text", {"test_slug": SAME}),
        ("test_a.py", 'sys.platform == "win32"', 'os.name == "nt"', {"test_slug": SAME}),
        ("test_a.py", 'sys.platform == "win32"', 'sys.platform.startswith("win")', {"test_slug": SAME}),
        ("test_a.py", "assert add(2, 3) == 5", "total = add(2, 3)\n    assert total == 5", {"test_add": MEASURED}),
        ("test_a.py", "add(2, 3) == 5", "add(0, 0) == 0", {"test_add": MEASURED}),
        ("test_a.py", "    assert cart", "\n\ndef test_cart():\n    assert cart", {"test_add": MEASURED}),
        ("test_a.py", "    assert cart().is_empty()\n", "", {"test_add": "it has fewer checks"}),
        ("test_a.py", ", (0, 1)", "", {"test_near": "it has fewer cases"}),
        ("test_a.py", "0.01", "0.5", {"test_near": "it expects other values"}),
        ("test_a.py", "== 5", "== pytest.approx(5)", {"test_add": "it gains a tolerance"}),
        ("test_a.py", "== 5", "== 5, pytest.xfail()", {"test_add": "it gains a skip"}),
        ("test_a.py", "== 5", ">= 5", {"test_add": "it gains a bound"}),
        ("test_a.py", "== 5", "== 5 or add", {"test_add": "it gains an alternative"}),
        ("test_a.py", "slug(text) == want", "want in slug(text)", {"test_slug": "it gains a partial match"}),
        ("test_a.py", "ValueError", "Exception", {"test_error": "it gains the error Exception"}),
        ("test_a.py", "not a number", "n", {"test_error": "it expects other values"}),
        ("test_a.py", '== "win32"', 'in ("win32", "darwin")', {"test_slug": "it now depends on macOS"}),
        ("test_a.py", "def test_add", "@mark.skipif(WIN)\ndef test_add", {"test_add": "it gains a skip"}),
        ("test_a.py", "def test_error", "def _error", {"test_error": "it is gone"}),
        (
            "test_a.py",
            "def test_error",
            "def test_add(): pass\ndef test_error",
            {"test_add": "another test has its name"},
        ),
        ("test_a.py", "def test_error", "test_add = print\ndef test_error", {"test_add": MEASURED}),
        ("a.test.js", '"calc"', '"the calculator"', {"adds": SAME, "parses": SAME}),
        ("a.test.js", "rows", "cases", {"adds": SAME}),
        ("a.test.js", "{ add, parse }", "{ parse, add }", {}),
        ("a.test.js", "toEqual", "toStrictEqual", {"parses": MEASURED}),
        ("a.test.js", "toEqual", "toMatchObject", {"parses": "it gains a partial match"}),
        ("a.test.js", ", [0, 1]", "", {"adds": "it has fewer cases"}),
        ("a.test.js", 'it("adds"', 'it.skip("adds"', {"adds": "it gains a skip"}),
        ("a_test.go", "check(", "same(", {"TestAdd": SAME}),
        ("a_test.go", "Errorf", "Fatalf", {}),
        ("a_test.go", "!=", "<", {"TestAdd": "it gains a bound"}),
        ("a_test.go", ", {0, 1}", "", {"TestAdd": "it has fewer cases"}),
        ("a_test.go", "package", "//go:build linux\npackage", {"TestAdd": "it now depends on Linux"}),
        ("src/lib.rs", "#[test]", "#[test]\n#[cfg(unix)]", {"adds": "it gains a skip"}),
        ("src/lib.rs", "fn adds", "fn sums", {"adds": SAME}),
        ("src/lib.rs", "3), 5)", '3), 5, "sum")', {}),
        ("src/lib.rs", "assert_eq!(add(2, 3), 5)", "assert!(add(2, 3) >= 5)", {"adds": "it gains a bound"}),
        ("src/lib.rs", "#[test]", "#[test]\n#[ignore]", {"adds": "it gains a skip"}),
    ],
)
def test_an_edit_touches_only_the_tests_that_rest_on_it(path, old, new, expected):
    assert outcomes({path: FILES[path]}, {path: edit(FILES[path], old, new)}) == expected


@pytest.mark.parametrize(("rows", "second"), [("(1, 2), (3, 4)", MEASURED), ("(1, 2)", "it is gone")])
def test_tests_may_be_folded_into_rows_if_none_is_left_out(rows, second):
    old = "def test_one():\n    assert f(1) == 2\ndef test_two():\n    assert f(3) == 4\n"
    new = f"@mark.parametrize('a, b', [{rows}])\ndef test_f(a, b):\n    assert f(a) == b\n"
    assert outcomes({"test_a.py": old}, {"test_a.py": new}) == {"test_one": MEASURED, "test_two": second}


def test_a_test_may_move_to_another_file():
    old, new = {"test_a.py": PYTHON, "test_b.py": ""}, {"test_a.py": "", "test_b.py": PYTHON}
    assert set(outcomes(old, new).values()) == {SAME}


CONFTEST = "import pytest\n@pytest.fixture\ndef price():\n    return 3\n"
USERS = "def test_a(price):\n    assert f(price) == 6\ndef test_b(other):\n    assert f(other)\n"


@pytest.mark.parametrize(
    ("conftest", "expected"),
    [
        (edit(CONFTEST, "return 3", "yield 3"), {"test_a": MEASURED}),
        (CONFTEST + "@pytest.fixture\ndef other():\n    return 1\n", {"test_b": MEASURED}),
        (
            CONFTEST + "@pytest.fixture\ndef anyio_backend():\n    pass\n",
            {"anyio_backend": UNSEEN},
        ),
        (edit(CONFTEST, "    return", "    patch(f)\n    return"), {"test_a": MEASURED}),
        (CONFTEST + "collect_ignore = ['a']\n", {"collect_ignore": UNSEEN}),
        (CONFTEST + "@pytest.fixture(autouse=True)\ndef env():\n    pass\n", {"env": UNSEEN}),
    ],
)
def test_a_shared_fixture_is_judged_with_its_users_and_a_hook_is_not_free(conftest, expected):
    old = {"tests/conftest.py": CONFTEST, "tests/test_a.py": USERS}
    assert outcomes(old, old | {"tests/conftest.py": conftest}) == expected


def test_a_list_of_ignored_files_may_not_grow():
    found = outcomes({"conftest.py": "collect_ignore = ['a']"}, {"conftest.py": "collect_ignore = ['a', 'b']"})
    assert found == {"collect_ignore": UNSEEN}


@pytest.mark.parametrize(("old", "new"), [("== 1", "== 2"), ("assert", "sys.exit(0)\nassert"), ("shop", "fake")])
def test_a_script_of_checks_has_no_test_to_measure(old, new):
    script = "from shop import f\nassert f() == 1\n"
    found = outcomes({"tests/check.py": script}, {"tests/check.py": edit(script, old, new)})
    assert list(found.values()) == [UNSEEN]


def test_the_old_inline_tests_are_put_beside_the_new_code():
    new = edit(edit(RUST, "a + b", "b + a"), "3), 5", "4), 6")
    grafted = with_old_inline_tests(edited("src/lib.rs", RUST, new)).decode()
    assert "b + a" in grafted and "3), 5" in grafted and "4), 6" not in grafted
    assert grafted.split("\n").index("pub fn one() -> u8 { 1 }") == new.split("\n").index("pub fn one() -> u8 { 1 }")


def test_a_rewritten_doctest_is_not_hidden_by_putting_the_old_tests_back():
    old = "/// ```\n/// assert_eq!(add(1, 1), 2);\n/// ```\n" + RUST
    assert with_old_inline_tests(edited("src/lib.rs", old, edit(old, "1), 2", "1), 3"))) is None


def test_each_result_belongs_to_the_test_that_it_names():
    source = "describe('add', () => { it('add', f); it('add more', f); it(`row ${n}`, f); }); it('add', f);"
    tests = text_of({"a.test.js": source}).tests
    names = ["add > add", "add > add more", "add > row 1", "add"]
    run = TestRun(command="", tests={f"a.test.js::{name}": TestResult("passed", "a.test.js") for name in names})
    assert list(ids_by_test(tests, run).values())[:2] == [{"a.test.js::add > add"}, {"a.test.js::add > add more"}]
    assert list(ids_by_test(tests, run).values())[2:] == [{"a.test.js::add > row 1"}, {"a.test.js::add"}]


def test_the_question_shows_the_test_and_both_demands_as_written():
    new = edit(edit(PYTHON, "== 5", ">= 5"), "check(", "verify(")
    reading = Reading(paths=frozenset(["test_a.py"]), rewrites=rewrites({"test_a.py": PYTHON}, {"test_a.py": new}))
    (question,) = questions(judge_unrun(reading, ["test_a.py"]), [edited("test_a.py", PYTHON, new)])
    assert question.protected == ("test_a.py",)
    assert question.message.startswith("The change alters test_a.py::test_add: it gains a bound.")
    assert question.message.splitlines()[1:] == [
        "was: assert add(2, 3) == 5",
        "now: assert add(2, 3) >= 5",
    ]
