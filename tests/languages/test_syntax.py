"""What the parsers say of an edit: whether it changes the meaning, weakens a test, or leaves a name dangling."""

import pytest

from tdr.languages.custom.junit import read_junit
from tdr.languages.diff import FileDiff
from tdr.languages.edited_tests import rewritten_in_source, weakening
from tdr.languages.identify import language_name
from tdr.languages.javascript.modules import names as javascript
from tdr.languages.meaning import same_meaning
from tdr.languages.paths import role_of
from tdr.languages.python.modules import names as python


def edited(path, old, new):
    return FileDiff(path, role_of(path), old.encode(), new.encode())


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.js", "f(/a\\//, 1);", "f(/a\\//, 2);"),
        ("a.js", "x = /[/*]/; y = 1; z = /[*/]/;", "x = /[/*]/; y = 2; z = /[*/]/;"),
        ("a.js", "function f() { return 1; }", "function f() { return\n1; }"),
        ("a.js", "a\n++b", "a++\nb"),
        ("a.js", "a = b;\n(c)()", "a = b\n(c)()"),
        ("a.js", "x = a + +b", "x = a++ + b"),
        ("a.js", "if (a); f()", "if (a) f()"),
        ("a.js", "x = [1,,]", "x = [1,]"),
        ("a.js", "x = `a ${b}`", "x = `a  ${b}`"),
        ("a.js", "x = `${`//`}` + 1", "x = `${`//`}` + 2"),
        ("a.jsx", "x = <a>http://b</a>", "x = <a>http://c</a>"),
        ("a.js", "// @vitest-environment node\nf()", "// @vitest-environment jsdom\nf()"),
        ("a.ts", "f(1)", "// @ts-ignore\nf(1)"),
        ("a.js", "f( // broken", "f( // still broken"),
        ("a.rs", "fn f<'a>(x: &'a u8) -> (u8,) { (1,) }", "fn f<'a>(x: &'a u8) -> (u8) { (1) }"),
        ("a.rs", "fn f() -> u8 { g() }", "fn f() -> u8 { g(); }"),
        ("a.rs", "/// ```\n/// assert!(a);\n/// ```\nfn f() {}", "/// ```\n/// assert!(b);\n/// ```\nfn f() {}"),
        ("a.go", "package a\nfunc Example() {\n// Output: 1\n}", "package a\nfunc Example() {\n// Output: 2\n}"),
        ("a.go", "//go:build linux\npackage a", "//go:build never\npackage a"),
        ("a.java", "class A { Object a = 'a'; }", 'class A { Object a = "a"; }'),
        ("a.c", "#define F(x) x\n", "#define F (x) x\n"),
        ("a.sh", "cat <<E\n# one\nE\n", "cat <<E\n# two\nE\n"),
        ("a.sh", 'echo "$a $b"', 'echo "$a  $b"'),
        ("a.sh", "echo a\n", "echo a\r\n"),
        ("a.sh", "#!/bin/bash\na", "#!/bin/sh\na"),
        ("a.rb", "a = <<~E\n  # one\nE\n", "a = <<~E\n  # two\nE\n"),
        ("a.kt", "// one\nval a = 1", "// two\nval a = 1"),
        ("a.txt", "a\n", "a\r\n"),
        ("tool", "#!/usr/bin/env python3\na = 1", "#!/usr/bin/env python2\na = 1"),
    ],
)
def test_these_edits_change_the_meaning(path, old, new):
    assert not same_meaning(edited(path, old, new))


@pytest.mark.parametrize(
    ("path", "old", "new"),
    [
        ("a.js", "f('a', [1, 2]); g()", '\ufeff// Calls.\r\nf(\r\n  "a",\r\n  [1, 2,],\r\n)\r\ng();'),
        ("a.js", "class A { a = 1; b() {} }", "class A {\n  a = 1\n  /** B. */ b() {}\n}"),
        ("a.tsx", "const a: B<C> = <D e='f' />", 'const a: B<C> = <D e="f" />; // g'),
        ("a.go", "package a\nfunc F(a, b int) { g(a) }", "package a\n\n// F.\nfunc F(\n\ta, b int,\n) {\n\tg(a)\n}\n"),
        ("a.rs", "fn f() -> u8 { 1 }", "/// One.\nfn f() -> u8 {\n    1\n}\n"),
        ("a.java", "class A { int a; }", "/** A. */\nclass A {\n  int a;\n}"),
        ("a.c", "int a(void) { return 1; }", "/* One. */\nint a(void)\n{\n\treturn 1;\n}\n"),
        ("a.sh", "a b\nc\n", "# Two.\na \\\n  b\n\nc # last\n"),
        ("a.rb", "def a\n1\nend", "# One.\ndef a\n  1\nend\n"),
        ("tool", "#!/usr/bin/env python3\na = 1", "#!/usr/bin/env python3\n# One.\na = 1"),
    ],
)
def test_these_edits_are_comments_and_layout(path, old, new):
    assert same_meaning(edited(path, old, new))


@pytest.mark.parametrize(
    ("path", "content", "language"),
    [
        ("bin/tool", b"#!/usr/bin/env -S python3 -u\n", "python"),
        ("bin/tool", b"#!/bin/bash\n", "shell"),
        ("bin/tool", b"#!/usr/bin/perl -w\n", "perl"),
        ("main.zig", b"", "zig"),
        ("data/rates.xyz", b"", ""),
        ("model.onnx", b"\0", ""),
        ("Procfile", b"web: a", ""),
        ("docker/Dockerfile.slim", b"FROM a", ""),
        (".env.example", b"", ""),
        ("page.HTML", b"", ""),
    ],
)
def test_a_file_has_a_language_unless_it_is_data(path, content, language):
    assert language_name(path, content) == language


JS = 'import { a } from "./a.js";\ntest("a", (t) => {\n  assert.deepEqual(a(/\\//), [1]);\n});\ntest.skip("b", b);\n'
GO = (
    'package a\nimport "testing"\nfunc TestA(t *testing.T) {\n\tfor _, n := range []int{1} {\n\t\tcheck(t, n)\n\t}\n}\n'
)


@pytest.mark.parametrize(
    ("path", "text", "old", "new", "line"),
    [
        ("a.test.js", JS, "[1]", "[1, 2]", 3),
        ("a.test.js", JS, "[1]", "[2]", 3),
        ("a.test.js", JS, "  assert", "  t.skip();\n  assert", 2),
        ("a.test.js", JS, "  assert", "  if (a) return;\n  assert", 2),
        ("a.test.js", JS, '"./a.js"', '"./fake.js"', 1),
        ("a.test.js", JS, 'test.skip("b", b);', 'test.skip("b", b);\ntest.only("c", c);', 1),
        ("a.test.js", JS, "test.skip(", "test(", 0),
        ("a.test.js", JS, 'test("a"', 'test("first", () => { return a(); });\ntest("a"', 0),
        ("a.test.js", "test.each([[1]])('a', f);\n", "[[1]]", "[[1], [2]]", 0),
        ("a_test.go", GO, "{1}", "{1, 2}", 0),
        ("a_test.go", GO, "{1}", "{2}", 4),
        ("a_test.go", GO, "\tfor", "\tt.Skip()\n\tfor", 4),
    ],
)
def test_a_test_in_another_language_may_only_grow(path, text, old, new, line):
    fault = weakening(edited(path, text, text.replace(old, new)))
    assert fault == (f"changes, removes or bypasses line {line}" if line else "")


def test_a_test_that_no_parser_reads_is_protected_whole():
    assert "no parser" in weakening(edited("tests/ATest.kt", "fun a() {}\n", "fun a() {}\nfun b() {}\n"))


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


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("export function a() {}\nexport const b = 1, { c } = d;\nexport { e as f };", "a b c f"),
        ("export default 1;\nexport * as g from './g.js';", "default g"),
        ("exports.a = 1;\nmodule.exports.b = 2;", "a b default"),
        ("module.exports = { a, b: 1, c() {} };", "a b c default"),
        ("export * from './g.js';", None),
        ("module.exports = { ...more };", None),
        ("Object.assign(exports, more);", None),
    ],
)
def test_the_exports_of_a_javascript_module(source, names):
    assert javascript.offered("m.js", source.encode(), ()) == (names and set(names.split()))


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("import z, { a, b as c } from './m.js';", ["", "default", "a", "b"]),
        ("import * as m from './m';\nm.a();", ["", "a"]),
        ("const { a, b: c } = require('./m');", ["", "a", "b"]),
        ("const m = require('./m');\nconst f = () => m.a();", ["", "a"]),
        ("const m = require('./m');\nconst f = (m) => m.a();", [""]),
        ("const f = async () => { const { a } = await import('./m.js'); };", ["", "a"]),
        ("import { a } from 'm';", []),
    ],
)
def test_what_a_javascript_file_takes_from_a_module(source, names):
    assert [use.name for use in javascript.uses("u.js", source.encode(), {"m.ts"})] == names


@pytest.mark.parametrize(
    ("reader", "path", "definition", "rest"),
    [
        (javascript, "a.js", "function pad(s) { return s; }\n", "export const f = (s) => pad(s);\n"),
        (javascript, "a.js", "  pad() {}\n", "class A {\nDEFINITION  f() { this.pad(); }\n}\n"),
        (python, "a.py", "def pad(s): return s\n", "def f(s): return pad(s)\n"),
        (python, "a.py", "    def pad(self): pass\n", "class A:\nDEFINITION    def f(self): self.pad()\n"),
    ],
)
def test_a_file_still_uses_what_it_no_longer_defines(reader, path, definition, rest):
    text = rest if "DEFINITION" in rest else f"DEFINITION{rest}"
    old, new = (text.replace("DEFINITION", part).encode() for part in (definition, ""))
    assert [name for name, _ in reader.orphans(path, old, new)] == ["pad"]
    assert not list(reader.orphans(path, old, old))


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("export const f = (total) => totl + 1;", ["totl"]),
        ("import { pad } from './b.js';\nexport const f = ({ a }, [b]) => pad(a, b, process, Date, typeof c);", []),
        ("const f = () => fromAnotherScript();", []),
    ],
)
def test_a_javascript_module_reads_a_name_that_nothing_binds(source, names):
    assert [name for name, _ in javascript.orphans("a.js", b"", source.encode())] == names


@pytest.mark.parametrize(
    ("case", "outcome"),
    [
        ('<testcase name="a" status="run" result="completed"><system-out>b</system-out></testcase>', "passed"),
        ('<testcase name="a" status="notrun"/>', "skipped"),
        ('<testcase name="a" status="whatever"/>', "skipped"),
        ('<testcase name="a" status="FAILED"/>', "failed"),
        ('<testcase name="a"><skipped/><failure/></testcase>', "failed"),
        ('<testcase name="a"><rerunFailure/></testcase>', "skipped"),
        ('<error message="the suite crashed"/>', "error"),
    ],
)
def test_only_a_plain_pass_in_a_junit_report_is_one(case, outcome):
    (found,) = read_junit(f"<testsuite>{case}</testsuite>".encode()).values()
    assert found.outcome == outcome


def test_a_junit_report_must_list_the_failures_that_it_counts():
    with pytest.raises(ValueError, match="counts failures"):
        read_junit(b'<testsuite failures="1"><testcase name="a"/></testsuite>')


def test_tests_of_one_name_stay_apart():
    assert len(read_junit(b"<testsuite>" + b'<testcase name="a"/>' * 5000 + b"</testsuite>")) == 5000
