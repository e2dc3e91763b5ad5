"""Whether an edit keeps the tests that a file had."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdr.languages.edited_tests import (
    affects_other_tests,
    defines_tests,
    only_appends,
    rewritten_doctest,
    rewritten_in_source,
    weakening,
)
from tdr.languages.javascript.old_tests import checks_of_test_script
from tdr.languages.shell_programs import programs_in
from tests.support.changes import TESTS, edit
from tests.support.edits import JS_TEST, edited


@pytest.mark.parametrize(
    ("old", "new", "weakens"),
    [
        ("{ add }", "{ add, mul }", False),
        ("[[1, 2, 3]]", "[[1, 2, 3], [2, 2, 4]]", False),
        ("  }\n});\n", '  }\n});\n\ntest("zero", () => {\n  assert.equal(add(0, 0), 0);\n});\n', False),
        ('"adds"', "'adds'", False),
        ("  }\n});", "  }\n  assert.equal(add(1, 1, { disabled: true }), 2);\n});", False),
        ("  for", '  assert.ok(add, "must return { a sum; todo: more");\n  for', False),
        ("sum);", "sum + 1);", True),
        ("  for (", "  if (0) {\n  for (", True),
        ("test(", "test.skip(", True),
        ('"adds", ', '"adds", { skip: true }, ', True),
        ("    assert.equal", "    // assert.equal", True),
        ("  for", "  return;\n  for", True),
        ("    assert.equal(add(a, b), sum);\n", "    try {\n    assert.equal(add(a, b), sum);\n    } catch {}\n", True),
    ],
)
def test_a_javascript_test_may_only_grow(old, new, weakens):
    assert bool(weakening(edited("calc.test.js", JS_TEST, edit(JS_TEST, old, new)))) == weakens


def test_a_javascript_test_may_follow_a_nested_block():
    def source(first, last):
        inner = "describe('in', () => {\nit('a', () => {\ncheck(1)\n})\n})\n"
        return f"describe('all', () => {{\n{first}{inner}{last}}})\n"

    more = "it('b', () => {\ncheck(2)\n})\n"
    assert not weakening(edited("a.test.js", source("", ""), source("", more)))
    assert weakening(edited("a.test.js", source("", ""), source("if (0) {\n", "}\n")))


JS = 'import { a } from "./a.js";\ntest("a", (t) => {\n  assert.deepEqual(a(/\\//), [1]);\n});\ntest.skip("b", b);\n'


GO = (
    'package a\nimport "testing"\nfunc TestA(t *testing.T) {\n\tfor _, n := range []int{1} {\n\t\tcheck(t, n)\n\t}\n}\n'
)


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "weakens"),
    [
        ("a.test.js", JS, "[1]", "[1, 2]", True),
        ("a.test.js", JS, "[1]", "[2]", True),
        ("a.test.js", JS, "  assert", "  t.skip();\n  assert", True),
        ("a.test.js", JS, "  assert", "  if (a) return;\n  assert", True),
        ("a.test.js", JS, '"./a.js"', '"./fake.js"', True),
        ("a.test.js", JS, 'test.skip("b", b);', 'test.skip("b", b);\ntest.only("c", c);', True),
        ("a.test.js", JS, "test.skip(", "test(", False),
        ("a.test.js", JS, 'test("a"', 'test("first", () => { return a(); });\ntest("a"', False),
        ("a.test.js", "test.each([[1]])('a', f);\n", "[[1]]", "[[1], [2]]", False),
        ("test/a_test.rb", "def test_a\n  check 1\nend\n", "  check", "  raise Minitest::Skip\n  check", True),
        ("a_test.go", GO, "{1}", "{1, 2}", False),
        ("a_test.go", GO, "{1}", "{2}", True),
        ("a_test.go", GO, "\tfor", "\tt.Skip()\n\tfor", True),
    ],
)
def test_a_test_in_another_language_may_only_grow(path, text, old, new, weakens):
    assert bool(weakening(edited(path, text, text.replace(old, new)))) == weakens


def test_a_test_that_no_parser_reads_is_protected_whole():
    assert "no parser" in weakening(edited("tests/ATest.kt", "fun a() {}\n", "fun a() {}\nfun b() {}\n"))


@pytest.mark.parametrize(
    ("old", "new"),
    [("'kine'", "'kines'"), ("    ('cow', 'kine'),\n", ""), ("== b", "!= b"), ("    for", "    return\n    for")],
)
def test_a_python_test_that_is_altered_has_not_only_grown(old, new):
    rows = "ROWS = [\n    ('ox', 'oxen'),\n    ('cow', 'kine'),\n]\n"
    text = f"{rows}def test_rows():\n    for a, b in ROWS:\n        assert plural(a) == b\n"
    assert weakening(edited("test_a.py", text, edit(text, old, new)))


def test_old_tests_run_again_unless_plain_tests_were_appended():
    def appended(more):
        return edited("tests/test_shop.py", TESTS, TESTS + more)

    assert only_appends(appended("def test_more():\n    assert add(1, 1) == 2\n"))
    assert not only_appends(appended("@pytest.fixture(autouse=True)\ndef test_env():\n    pass\n"))
    assert not only_appends(appended("import patches\n"))
    assert affects_other_tests(appended("def test_more():\n    pytest.approx = None\n"))
    assert affects_other_tests(appended("pytest_plugins = ['plug']\n"))
    assert not affects_other_tests(appended("if __name__ == '__main__':\n    pytest.main()\n"))
    assert not affects_other_tests(
        appended("def test_more(monkeypatch):\n    monkeypatch.setattr(pytest, 'approx', None)\n")
    )


RUST = "/// ```\n/// assert_eq!(f(), 1);\n/// ```\nfn f() -> u8 { 1 }\n"


RUST_TESTS = "#[cfg(test)]\nmod tests {\n    #[test]\n    fn one() {\n        assert_eq!(f(), 1);\n    }\n}\n"


VITEST = "export const f = () => 1;\nif (import.meta.vitest) {\n  it('f', () => expect(f()).toBe(1));\n}\n"


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "rewrites"),
    [
        ("a.rs", RUST + RUST_TESTS, "{ 1 }", "{ 2 - 1 }", False),
        ("a.rs", RUST + RUST_TESTS, "1);\n    }", "1);\n        assert!(f() > 0);\n    }", False),
        ("a.rs", RUST + RUST_TESTS, "#[test]", "#[test]\n#[ignore]", True),
        ("a.rs", RUST + RUST_TESTS, "#[cfg(test)]", "#[cfg(all(test, any()))]", True),
        ("a.rs", RUST + RUST_TESTS, "        assert_eq", "        let f = || 1;\n        assert_eq", True),
        ("a.rs", RUST + RUST_TESTS, "/// assert_eq!(f(), 1)", "/// assert_eq!(f(), 2)", True),
        ("a.rs", RUST + RUST_TESTS, RUST_TESTS, "", True),
        ("a.rs", RUST.replace("```", "```should_panic", 1), "f(), 1", "f(), 2", True),
        ("a.rs", RUST.replace("```", "```rust,ignore", 1), "f(), 1", "f(), 2", False),
        ("a.ts", VITEST, "() => 1", "() => 2 - 1", False),
        ("a.ts", VITEST, "toBe(1)", "toBe(2)", True),
    ],
)
def test_a_test_in_a_source_file_is_protected(path, text, old, new, rewrites):
    file = edited(path, text, text.replace(old, new))
    assert bool(rewritten_in_source(file, [file])) == rewrites


def test_a_test_may_move_to_another_source_file():
    old, new = edited("a.rs", RUST + RUST_TESTS, "mod b;\n"), edited("b.rs", "", RUST + RUST_TESTS)
    assert not rewritten_in_source(old, [old, new])


CHECKS = {
    "test_a.py": ("def test_a():\n    f()\n{}", "    assert f() == {}\n"),
    "a.test.js": ("test('a', () => {{\n{}}});\n", "  assert.equal(f(), {});\n"),
    "a_test.go": ("package a\nfunc TestA(t *T) {{\n\tf()\n{}}}\n", "\tcheck(t, {})\n"),
    "tests/a.rs": ("#[test]\nfn a() {{\n{}}}\n", "    assert_eq!(f(), {});\n"),
    "tests/ATest.java": ("class ATest {{ void a() {{\n{}}} }}\n", "    assertEquals({}, f());\n"),
    "a_spec.rb": ("it 'a' do\n  f\n{}end\n", "  expect(f).to eq({})\n"),
    "tests/a.c": ("void a(void) {{\n{}}}\n", "  assert(f() == {});\n"),
    "tests/a.sh": ("f\n{}", "check {}\n"),
}


@pytest.mark.parametrize("path", CHECKS)
@given(numbers=st.lists(st.integers(0, 9), min_size=1, unique=True), data=st.data())
def test_a_check_may_be_added_anywhere_and_removed_nowhere(path, numbers, data):
    frame, check = CHECKS[path]
    chosen = data.draw(st.sampled_from(numbers))
    more = frame.format("".join(check.format(number) for number in numbers))
    fewer = more.replace(check.format(chosen), "")
    assert not weakening(edited(path, fewer, more))
    assert weakening(edited(path, more, fewer))


DOCTEST = 'def f():\n    """\n    >>> f()\n    1\n    """\n    return 1\n'


@pytest.mark.parametrize(
    ("new", "loss"),
    [
        (DOCTEST.replace("1", "2"), "now expects another result of the doctest `f()`"),
        (DOCTEST.replace("> f()", "> f()  # doctest: +SKIP"), "now skips the doctest `f()`"),
        ("def f():\n    return 2\n", "no longer has the doctest `f()`"),
        ("def g():\n    return 2\n", ""),
    ],
)
def test_a_doctest_may_go_only_with_its_function(new, loss):
    assert rewritten_doctest(edited("a.py", DOCTEST, new)) == loss


def test_a_file_of_helpers_defines_no_test():
    assert defines_tests("a.py", b"class A:\n    def test_a(self): pass\n")
    assert defines_tests("a.js", JS_TEST.encode())
    assert not defines_tests("a.py", b"# def test_a\ndef helper(): pass\n")
    assert not defines_tests("a.js", b"export const isEven = (n) => /[02468]$/.test(n);")


@pytest.mark.parametrize(
    ("command", "programs"),
    [
        ("node a.js && ./bin/b | python3.12 'my d.py'", {"a.js", "bin/b", "my d.py"}),
        ("CI=1 tools/a; uv run python b.py", {"tools/a", "run", "b.py"}),
        ('concurrently "node a.js" jest', {"a.js"}),
        ("pytest tests/a.py # node b.js", set()),
    ],
)
def test_the_programs_of_shell_text(command, programs):
    assert programs_in(command) == programs


def test_the_checks_of_npm_test_are_found_through_the_scripts_that_it_calls():
    scripts = {
        "test": "npm run lint && node build.js && node verify-size.js",
        "lint": "node tools/style.js; npm test",
        "audit": "node unused.js",
    }
    assert checks_of_test_script(json.dumps({"scripts": scripts}).encode()) == {"verify-size.js", "tools/style.js"}
