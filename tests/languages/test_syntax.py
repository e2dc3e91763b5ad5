"""Whether an edit changes what a file means, and what else the parsers say of it."""

import pytest

from tdr.languages.identify import language_of
from tdr.languages.meaning import same_meaning
from tests.support.edits import edited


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
    ("path", "source"),
    [("a.py", "a = '#'  # one\n# two\nb = 1\n"), ("a.js", "a = '#'; /* one\ntwo */\nb = 1\n")],
)
def test_lines_keep_their_numbers_without_their_comments(path, source):
    lines = language_of(path).syntax.without_comments(path, source.encode()).splitlines()
    assert [line.strip("; ") for line in lines] == ["a = '#'", "", "b = 1"]


def test_the_branches_of_an_inner_javascript_function_are_its_own():
    source = b"function f(a) {\n  if (a && a.b) return a.map((c) => c ?? 0);\n  for (const d of a) g(d);\n}\n"
    found = language_of("a.ts").syntax.complexities("a.ts", source)
    assert [(each.name, each.line, each.branches) for each in found] == [("f", 1, 4), ("", 2, 2)]
