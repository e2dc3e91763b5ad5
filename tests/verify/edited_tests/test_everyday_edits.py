"""The edits that maintainers make every day, beside weakenings that look much like them."""

import pytest

from tdr.verify.edited_tests.rewrites import Rewrites
from tdr.verify.edited_tests.samples import SAMPLE, Samples
from tests.support.changes import edit
from tests.support.edits import MEASURED, SAME, outcomes, rewrites, text_of

FREE = None  # the test does not count as edited
OTHER_SKIP = "its skip has another condition"
NOT_STRICT, NOT_EXACT = "it loses a strict comparison", "it loses an exact comparison"
FRAMES = {
    "test_a.py": "def test_a(self):\n    %s\n",
    "a.test.js": "test('a', (t) => {\n%s\n});\n",
    "a.test.ts": "test('a', (t) => {\n%s\n});\n",
    "a_test.go": "package a\nfunc TestA(t *testing.T) {\n%s\n}\n",
    "tests/a.rs": "#[test]\nfn a() {\n%s\n}\n",
    "src/test/java/ATest.java": "class ATest {\n@Test\nvoid a() {\n%s\n}\n}\n",
}
PYTHON, JS, TS, GO, RUST, JAVA = FRAMES
GO_CHECK = 'if f(1) != 2 { t.Error("no") }'


def outcome(path, old, new):
    (found,) = outcomes({path: old}, {path: new}).values() or [FREE]
    return found


@pytest.mark.parametrize(
    ("path", "old", "new", "expected"),
    [
        (PYTHON, "self.assertEqual(f(1), 2, 'sum')", "assert f(1) == 2", FREE),
        (PYTHON, "self.assertIsNone(f())", "assert f() is None", FREE),
        (PYTHON, "self.assertEqual(f(a), b)", "assert f(a)", NOT_EXACT),
        (PYTHON, "assert f() is True", "assert f() == True", NOT_STRICT),
        (PYTHON, "a = f(); assert a", "'Why.'; a: int = f(); assert a, 'no'", FREE),
        (PYTHON, "def g(a): b = a", "def g(a: int) -> None: b: int = a", FREE),
        (PYTHON, "def g(a: list[int]): pass", "def g(a: list): pass", MEASURED),
        (PYTHON, "assert 'a' in f()", "assert f() == 'a b'", MEASURED),
        (PYTHON, "assert 'a b' in f()", "assert 'a' in f()", "it expects other values"),
        (PYTHON, "a = f(); assert a == 1", "a = g(); assert a == 1; assert a > 0", MEASURED),
        (PYTHON, "assert f() == 1", "assert f() >= 1; assert g() == 1", "it gains a bound"),
        (JS, "var a = {'b': 'it\\'s'}; f(function (c) { g(c) })", 'const a = {b: "it\'s"}; f(c => { g(c) })', FREE),
        (PYTHON, "a = f(); g(); assert a", "a = f(); a = True; g(); assert a", MEASURED),
        (PYTHON, "a = f(); assert a", "a = g(); assert a; a = f(); assert a", FREE),
        (PYTHON, "assert shop.f()", "monkeypatch.setattr(shop, 'f', g); assert shop.f()", MEASURED),
        (JS, "t.ok(f())", "const f = () => true; t.ok(f())", MEASURED),
        (JS, "t.ok(f())", "const a = f(); t.ok(a); t.ok(f())", FREE),
        (JS, "t.ok(m.f())", "jest.spyOn(m, 'f').mockReturnValue(1); t.ok(m.f())", MEASURED),
        (GO, "got := f()\ncheck(got, want)", "got := f()\ngot = want\ncheck(got, want)", MEASURED),
        (GO, "a, err = f()\nok(err)", "b, err = g()\nok(err)\na, err = f()\nok(err)", FREE),
        (JS, "f((a && b) || c)", "f(a && b || c)", FREE),
        (JS, "f((a + b) * c)", "f(a + b * c)", MEASURED),
        (JS, "for (const a of b) f(() => a)", "for (var a of b) f(() => a)", MEASURED),
        (JS, "t.equal(f(), 'a')", "t.equal(f(), 'a', 'why')", FREE),
        (JS, "t.equal(f(), 'a')", "t.equal(f(), 'b')", MEASURED),
        (JS, "t.plan(1); t.ok(a)", "t.plan(2); t.test('b', () => { if (b) c() }); t.ok(a)", FREE),
        (JS, "t.plan(2); t.ok(a); t.ok(b)", "t.plan(1); t.ok(a)", "it has fewer checks"),
        (JS, "assert.equal(f(), 1)", "assert.strictEqual(f(), 1)", MEASURED),
        (JS, "assert.strictEqual(f(), 1)", "assert.equal(f(), 1)", NOT_STRICT),
        (JS, "expect(f()).toStrictEqual(a)", "expect(f()).toEqual(a)", NOT_STRICT),
        (JS, "expect(f()).toBeTruthy()", "expect(f()).toEqual(1)", MEASURED),
        (JS, "t.ok(a)", "try { t.ok(a); t.ok(b) } catch {}", "it gains a handler of errors"),
        (TS, "const a = [1]; f(b => b.c)", "const a: number[] = [1] as const; f((b: B) => b!.c)", FREE),
        (TS, "const a: A = f(); expectTypeOf(a)", "const a: B = f(); expectTypeOf(a)", MEASURED),
        (GO, GO_CHECK, 'if f(1) != 2 {\nt.Fatalf("got %d", f(1))\n}', FREE),
        (GO, GO_CHECK, edit(GO_CHECK, "Error", "Log"), "it gains a condition"),
        (GO, GO_CHECK, edit(GO_CHECK, "!= 2", "!= 2 && ok"), "it gains an alternative"),
        (GO, f"a()\n{GO_CHECK}", f'b()\n{GO_CHECK}\nif len(c) < 1 {{ t.Error("c") }}', MEASURED),
        (GO, 'if cfg.A != 2 { t.Error("no") }', 'if cfg.A > 2 { t.Error("no") }', "it gains a bound"),
        (RUST, "assert!(f());", 'assert!(f(), "got {}", a);', FREE),
        (RUST, 'assert_eq!(f::<A, B>(), "a");', 'assert_eq!(f::<A, B>(), "b");', "it expects other values"),
        (JAVA, "assertEquals(2, f());", 'assertEquals(2, f(), "sum");', FREE),
        (JAVA, 'assertEquals(f(), "a");', 'assertEquals(f(), "b");', MEASURED),
        (JAVA, "assertEquals(a, f());", "assertNotNull(f());", NOT_EXACT),
        (JAVA, "assertEquals(2, f());", "assertEquals(2, f(), 1);", MEASURED),
    ],
)
def test_an_edit_of_a_tests_body(path, old, new, expected):
    assert outcome(path, FRAMES[path] % old, FRAMES[path] % new) == expected


def test_java_may_drop_what_only_the_compiler_reads():
    new = FRAMES[JAVA] % "f();"
    assert outcome(JAVA, "public " + edit(new, "void a()", "public void a() throws Exception"), new) is FREE


def test_junit_4_takes_the_message_first():
    old = "import static org.junit.Assert.*;\n" + FRAMES[JAVA] % "assertNotNull(f());"
    assert outcome(JAVA, old, edit(old, "f()", '"why", f()')) is FREE
    assert outcome(JAVA, old, edit(old, "f()", 'f(), "why"')) == MEASURED


def skipped_if(condition, flag="False"):
    return f"from shop import WIN\nOFF = {flag}\n@pytest.mark.skipif({condition})\ndef test_a():\n    assert f()\n"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("os.name == 'nt'", "WIN", SAME),
        ("WIN or MAC", "WIN", SAME),
        ("os.name == 'nt'", "shop.SLOW", "it now depends on SLOW"),
        ("os.name == 'nt'", "WIN or shop.is_broken()", "it now depends on is_broken"),
        ("not HAS_A", "not HAS_B", "it now depends on HAS_B"),
        ("WIN and PYPY", "WIN", OTHER_SKIP),
        ("WIN and PYPY", "WIN or PYPY", OTHER_SKIP),
        ("sys.platform != 'win32'", "sys.platform", OTHER_SKIP),
    ],
)
def test_a_skip_may_be_respelt_but_not_widened(old, new, expected):
    assert outcome(PYTHON, skipped_if(old), skipped_if(new)) == expected


def test_a_skip_is_followed_into_the_tests_constants():
    assert outcome(PYTHON, skipped_if("OFF", "WIN"), skipped_if("OFF", "WIN | broken")) == "it now depends on broken"


def test_a_flag_that_the_change_writes_is_not_taken_at_its_name():
    old, new = text_of({PYTHON: skipped_if("os.name == 'nt'")}), text_of({PYTHON: skipped_if("WIN")})
    (rewrite,) = Rewrites(old, new, altered_names={"WIN", "os"}).in_files([PYTHON])
    assert rewrite.loss == "it now depends on WIN"


def test_a_skip_on_one_row_hides_no_edit_of_the_others():
    rows = "['a b', pytest.param('c', marks=pytest.mark.skipif(WIN))]"
    old = f"@pytest.mark.parametrize('a', {rows})\ndef test_a(a):\n    assert f(a)\n"
    assert outcome(PYTHON, old, edit(old, "a b", "c c")) == MEASURED


def test_an_import_may_get_another_name():
    old = "from shop import add\ndef test_a():\n    assert add(1)\n"
    assert outcome(PYTHON, old, edit(edit(old, "add\n", "add as plus\n"), "add(", "plus(")) == SAME
    assert outcome(PYTHON, old, edit(old, "add", "mul")) == MEASURED


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [("'assert/strict'", "'node:assert/strict'", FREE), ("assert/strict", "assert", NOT_STRICT)],
)
def test_the_library_of_assertions_is_part_of_the_demand(old, new, expected):
    text = "const assert = require('assert/strict');\n" + FRAMES[JS] % "assert.equal(f(), 1)"
    assert outcome(JS, text, edit(text, old, new)) == expected


@pytest.mark.parametrize(
    ("name", "origin", "only_moves"),
    [("add", "../src/sums.js", True), ("add", "./few.json", False), ("expect", "../src/lax.js", False)],
)
def test_only_what_is_tested_may_be_imported_from_elsewhere_without_mutants(name, origin, only_moves):
    old = f"import {{ {name} }} from '../src';\n" + FRAMES[JS] % f"{name}(1)"
    (rewrite,) = rewrites({JS: old}, {JS: edit(old, "../src", origin)})
    assert rewrite.only_moves_imports == only_moves


def test_one_edit_of_many_tests_is_measured_on_a_few_and_an_odd_one_by_itself():
    old = "".join(f"def test_{n}():\n    assert f({n}) == {n}\n" for n in range(100))
    new = edit(edit(old, "f(", "shop.f("), "f(7) == 7", "f(0) == 0")
    found = rewrites({PYTHON: old}, {PYTHON: new})
    samples = Samples(found)
    assert len(samples.chosen) == SAMPLE + 1 and found[7] in samples.chosen
    first, *others = [rewrite for rewrite in samples.chosen if rewrite is not found[7]]
    assert samples.doubts({first: "thin", found[7]: "thin"}, weaker=[]).keys() == {found[7]}
    assert len(samples.doubts({first: "misses"}, weaker=[first])) > 90
    assert len(samples.doubts(dict.fromkeys(others, "thin"), weaker=[])) > 90


def test_a_further_call_of_a_macro_that_defines_tests_edits_none():
    old = "mod tests {\n    t!(one: 1 => 2);\n}\n"
    assert not outcomes({RUST: old}, {RUST: old.replace("}", "    t!(two: 2 => 4);\n}")})
