"""What the Node runner reads from scripts and sources, with nothing run."""

import json
from pathlib import Path

import pytest

from tdr.languages.javascript.platforms import lines_for_elsewhere
from tdr.languages.javascript.running.package import Package
from tdr.languages.javascript.running.probes import with_probes
from tdr.languages.javascript.running.sources import TestSources
from tdr.languages.javascript.running.tap import read_tap
from tdr.languages.javascript.typescript import tsc_on_project
from tdr.languages.shared import grammar
from tdr.languages.shell_programs import only_program


def probed(source):
    root = grammar.read("a.ts", source.encode())
    text = with_probes(source.encode(), root, 0, Path("probe.cjs")).decode()
    assert not grammar.read("a.ts", text.encode()).has_error
    return text.partition("\nfunction __tdr0")[0].replace("// @ts-nocheck\n", "").replace("__tdr0", "p")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("#!/bin/node\n'use strict'\nf('😀')\n;[g] = h", "#!/bin/node\n'use strict'\np(3); f('😀')\n;p(4); [g] = h"),
        ("if (a) b(); else if (c) d();", "p(1); if (a) { p(1); b(); } else { p(1); if (c) { p(1); d(); } }"),
        ("export const f = (a) => () => a;", "p(1); export const f = (a) => (p(1), () => (p(1), a));"),
        ("l: for (let a;;) continue l;", "p(1); l: for (let a;;) { p(1); continue l; }"),
        ("switch (a) { case 1: b(); }", "p(1); switch (a) { case 1: p(1); b(); }"),
        ("import a from 'a'; export type B = 1; declare const c: B; export function d() {}", None),
    ],
)
def test_a_probe_stands_before_each_statement_that_does_something(source, expected):
    assert probed(source) == (expected or source)


@pytest.mark.parametrize(
    ("condition", "elsewhere"),
    [
        ("process.platform === 'win32'", {3, 4}),
        ("parseInt(process.versions.node) > 99 || isWindows", {3, 4}),
        ("isWindows || rare", set()),
        ("isWindows || process.env.RARE", set()),
    ],
)
def test_code_is_for_elsewhere_if_only_the_platform_kept_it_from_running(condition, elsewhere):
    root = grammar.read("a.js", f"a();\nif ({condition}) {{\n  b();\n}}\nc();".encode())
    assert lines_for_elsewhere(root, frozenset({1, 2, 5})) == elsewhere


def test_a_runner_that_gives_no_line_has_its_tests_found_by_name(tmp_path):
    lines = [
        'describe("here", () => { it("a", function () { if (later) this.skip(); }); });',
        'describe("there", () => {',
        '  before(function () { if (process.platform !== "win32") this.skip(); });',
        '  it("a", () => {});',
        "});",
    ]
    (tmp_path / "a.js").write_text("\n".join(lines))
    sources = TestSources(tmp_path)
    assert [sources.skips_by_platform("a.js", name) for name in ("here > a", "there > a")] == [
        False,
        True,
    ]


TAP = """TAP version 14
1..3
# Subtest: test/a.js
    ok 1 - outside
    # Subtest: sums \\#1
        ok 1 - should be equal
        not ok 2 - should be equal
          ---
          source: |
            ok 9 - no result
          ...
        1..2
    not ok 2 - sums \\#1 # time=1ms
    ok 3 - later # SKIP
    1..3
not ok 1 - test/a.js # time=9ms
ok 2 - test/b.js # time=2ms {
    ok 1 - buffered # time=1ms {
        ok 1 - fine
    }
}
not ok 3 - test/c.js # time=2ms
"""


def test_tap_gives_each_test_with_its_file():
    rows, last = read_tap(TAP, "/p")
    assert last.end and [(row.file, row.name, row.status) for row in rows] == [
        ("/p/test/a.js", "sums #1", "failed"),
        ("/p/test/a.js", "later", "skipped"),
        ("/p/test/a.js", "(file)", "passed"),
        ("/p/test/b.js", "buffered", "passed"),
        ("/p/test/c.js", "", "failed"),
    ]
    assert not read_tap(TAP.partition("not ok 3")[0], "/p")[1].end


@pytest.mark.parametrize(
    ("test", "by_platform"),
    [
        ('test("a", { skip: process.platform === "linux" }, () => {})', True),
        ('test("a", { skip: "linux" === process.platform }, () => {})', True),
        ('test.skipIf(isWindows)("a", () => {})', True),
        ('test.skipIf(off).each([1])("a", () => {}); var off = os.type() !== "x"', True),
        ('test("a", (t) => { if (process.arch) t.skip() })', True),
        ('test("a", { skip: "process.platform" }, () => {})', False),
        ('test("a", { skip: true /* process.platform */ }, () => {})', False),
        ('test.skipIf(later("process.platform"))("a", () => {})', False),
        ('describe.skip("b", () => test.skipIf(isWindows)("a", () => {}))', False),
        ('test("a", { skip: isWindows && "why" }, () => {})', True),
        ('test("a", { skip: true || isWindows }, () => {})', False),
        ('test("a", { skip: (isWindows || "why") }, () => {})', False),
        ('test("a", { skip: "broken on " + process.platform }, () => {})', False),
        ('test("a", { todo: isWindows }, () => {})', False),
    ],
)
def test_whether_the_platform_decides_a_skip(tmp_path, test, by_platform):
    (tmp_path / "a.test.js").write_text(test)
    assert TestSources(tmp_path).skips_by_platform("a.test.js", 1) == by_platform


def test_a_comment_makes_no_property_test(tmp_path):
    lines = [
        'import fc from "fast-check";',
        'test("a", () => fc.assert(fc.property(fc.nat(), (n) => n >= 0)));',
        'test("b", () => { /* fc.property(fc.nat()) */ });',
    ]
    (tmp_path / "a.test.js").write_text("\n".join(lines))
    assert [TestSources(tmp_path).is_property("a.test.js", line) for line in (2, 3)] == [True, False]


@pytest.mark.parametrize(
    ("test", "is_property"),
    [
        ('test.prop([fc.nat()])("a", (n) => n >= 0)', True),
        ('test("a", () => fc.assert(sortedProperty(fc.nat())))', True),
        ('test("a", () => schema.property("name"))', False),
        ('test("a", () => node.prop.slice(1))', False),
    ],
)
def test_whether_a_test_is_a_property(tmp_path, test, is_property):
    (tmp_path / "a.test.js").write_text(f'import fc from "fast-check";\n{test}')
    assert TestSources(tmp_path).is_property("a.test.js", 2) == is_property


@pytest.mark.parametrize(
    "script",
    [
        *("npm run unit", "tsc&&(yarn unit)", 'concurrently "npm run unit"', "run-s 'un*'", "node --run unit"),
        *('run-s "unit -- -u"', 'conc "yarn:un*"', "npx pnpm@9 run unit", "sh -c 'a&&vitest'"),
    ],
)
def test_a_script_reaches_those_that_it_calls(script):
    package = Package.read(json.dumps({"scripts": {"test": script, "unit": "vitest", "old": "mocha"}}).encode(), [])
    assert package.words("test") & {"vitest", "mocha"} == {"vitest"}


@pytest.mark.parametrize("script", ["pnpm -r test", "npx pnpm@9 run unit", 'concurrently "pnpm:unit"'])
def test_a_scripts_package_manager_is_seen_however_it_is_called(script):
    assert "pnpm" in Package.read(json.dumps({"scripts": {"test": script}}).encode(), []).programs("test")


def test_references_are_followed_though_a_comment_is_not_utf8():
    assert "--build" in tsc_on_project("tsconfig.json", b'// caf\xe9\n{"references": [{"path": "a"}]}').shown


@pytest.mark.parametrize(
    ("script", "program"), [("A=1 node --test", "node"), ("node a; node b", ""), ("node $A", ""), ("node a | b", "")]
)
def test_the_only_program_of_a_script(script, program):
    assert only_program(script) == program
