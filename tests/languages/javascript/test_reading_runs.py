"""What the Node runner reads from scripts and sources, with nothing run."""

import json

import pytest

from tdr.languages.javascript.running.coverage import code_starts
from tdr.languages.javascript.running.package import Package
from tdr.languages.javascript.running.sources import TestSources
from tdr.languages.javascript.typescript import tsc_on_project
from tdr.languages.shell_programs import only_program


def test_where_each_lines_code_starts():
    source = "// 😀\nif (/[/*]/.test(a)) {\n  b(`x\n  y`);\n} else {\n  /* no\n  code */ c();\n}\n"
    utf16 = source.encode("utf-16-le")
    starts = code_starts("a.js", f"\ufeff{source}".encode())
    assert {line: chr(utf16[2 * offset]) for line, offset in starts.items()} == {2: "i", 3: "b", 4: "y", 7: "c"}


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
