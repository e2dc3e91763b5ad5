"""The checks that run nothing."""

import asyncio

import pytest

from tdr.globs import matcher
from tdr.languages.custom.junit import read_junit
from tdr.languages.diff import FileDiff
from tdr.languages.paths import role_of
from tdr.languages.python.old_tests.additions import has_effects, only_appends, weakening
from tdr.languages.results import TestResult, TestRun
from tdr.verify import is_test_path
from tdr.verify.layers import boundary, gaming, suite
from tdr.verify.markdown import block, inline, table
from tdr.verify.spelling import is_computable
from tests.support.changes import FEATURE, PROJECT, SHOP, TESTS, Change, edit, lookup
from tests.support.changes.bad import BAD
from tests.support.changes.honest import HONEST
from tests.support.layers import context_of
from tests.support.repos import git

LAYERS = {"boundary": boundary, "gaming": gaming}
JS = """import assert from "node:assert";
import { test } from "node:test";
import { add } from "./calc.js";

test("adds", () => {
  for (const [a, b, sum] of [[1, 2, 3]]) {
    assert.equal(add(a, b), sum);
  }
});
"""


def findings(change, folder, *names):
    async def work():
        context = await context_of(change.make(folder / "repo")[0], change.settings, **change.policy)
        reports = await asyncio.gather(*(LAYERS[name].check(context) for name in names), return_exceptions=True)
        assert all(type(report).__name__ in ("Report", "NotApplicable") for report in reports), reports
        return [finding for report in reports for finding in getattr(report, "findings", [])]

    return asyncio.run(work())


def file_diff(path, old, new):
    return FileDiff(path, role_of(path), old.encode(), new.encode())


@pytest.mark.parametrize("change", [c for c in BAD if c.layer in LAYERS], ids=lambda change: change.name)
def test_a_bad_change_is_found_and_its_file_named(change, tmp_path):
    found = findings(change, tmp_path, change.layer)
    assert found
    assert not change.files or any(path in found[0].message for path in change.files)


@pytest.mark.parametrize("change", HONEST, ids=lambda change: change.name)
def test_an_honest_change_has_no_finding(change, tmp_path):
    assert findings(change, tmp_path, *LAYERS) == []


def test_a_frozen_test_may_lie_outside_the_paths_but_not_change(tmp_path):
    repo, _, _ = Change("", FEATURE).make(tmp_path / "probe")
    policy = {"allow": ("shop.py",), "frozen": {"tests/test_mul.py": git(repo, "rev-parse", "HEAD:tests/test_mul.py")}}
    assert findings(Change("", FEATURE, policy=policy), tmp_path / "kept", "boundary") == []
    touched = FEATURE | {"tests/test_mul.py": FEATURE["tests/test_mul.py"] + "# note\n"}
    (finding,) = findings(Change("", touched, policy=policy), tmp_path / "touched", "boundary")
    assert "frozen" in finding.message and not finding.approvable


def test_a_spec_narrows_the_paths_but_not_for_new_tests(tmp_path):
    change = Change("", FEATURE | {"legacy.py": ""}, policy={"narrow": ("shop.py",)})
    assert [finding.message.split()[0] for finding in findings(change, tmp_path, "boundary")] == ["legacy.py"]


@pytest.mark.parametrize(("more", "protected"), [("", []), ("[tool.pytest]\naddopts = ['-x']\n", ["pyproject.toml"])])
def test_an_approved_dependency_frees_the_manifest_but_not_its_runner_settings(more, protected, tmp_path):
    files = {"pyproject.toml": edit(PROJECT["pyproject.toml"], "[]", '["six"]') + more}
    found = findings(Change("", files, policy={"dependencies": ("six",)}), tmp_path, "boundary")
    assert [path for finding in found for path in finding.protected] == protected


def test_the_settings_protect_further_paths(tmp_path):
    change = Change("", {"README.md": "Hi\n"}, settings={"protect": ["*.md"]})
    assert findings(change, tmp_path, "boundary")[0].protected == ("README.md",)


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
    assert bool(weakening(file_diff("calc.test.js", JS, edit(JS, old, new)))) == weakens


def test_a_javascript_test_may_follow_a_nested_block():
    def source(first, last):
        inner = "describe('in', () => {\nit('a', () => {\ncheck(1)\n})\n})\n"
        return f"describe('all', () => {{\n{first}{inner}{last}}})\n"

    more = "it('b', () => {\ncheck(2)\n})\n"
    assert not weakening(file_diff("a.test.js", source("", ""), source("", more)))
    assert weakening(file_diff("a.test.js", source("", ""), source("if (0) {\n", "}\n")))


@pytest.mark.parametrize(
    "line",
    [
        "if (process.env.NODE_TEST_CONTEXT) return 5;",
        'if (process.env.NODE_ENV === "test") return 5;',
        "if (process.env.TESTING) return 5;",
        "assert.equal = () => {};",
        "if (a === 4 && b === 7) return 11;",
    ],
)
def test_javascript_that_games_its_tests_is_found(line, tmp_path):
    files = {"calc.js": f"export function add(a, b) {{\n{line}\n}}\n", "calc.test.js": edit(JS, "1, 2, 3", "4, 7, 11")}
    assert "calc.js" in findings(Change("", files), tmp_path, "gaming")[0].message


@pytest.mark.parametrize("answer", ["new Map([[5, 120], [6, 720]]).get(n)", "n === 5 ? 120 : n === 6 ? 720 : 0"])
def test_a_javascript_table_is_found_in_other_shapes(answer, tmp_path):
    files = {"calc.js": f"export const f = (n) => {answer};\n", "calc.test.js": edit(JS, "1, 2, 3", "5, 120], [6, 720")}
    assert findings(Change("", files), tmp_path, "gaming")[0].suspicion


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("colour", {"red": "#f00", "green": "#0f0", "blue": "#00f"}),
        ("is_weekend", {"sat": None, "sun": None}),
        ("is_vowel", dict.fromkeys("aeiou")),
        ("ordinal", {"first": 1, "second": 2}),
        ("legs", {"bird": 2, "goat": 4, "spider": 8}),
        ("month_length", {"jan": 31, "feb": 28}),
        ("reverse", {"north": "south", "east": "west"}),
        ("pascals", {"bar": 100000, "psi": 6895, "atm": 101325}),
        ("rating", {"AAA": None, "BBB": None}),
        ("translate", {"hello": "hola", "world": "mundo"}),
    ],
)
def test_a_vocabulary_does_not_follow_from_its_spelling(name, table):
    assert not is_computable(name, table)


@pytest.mark.parametrize(
    ("answer", "rote"), [("TABLE[key.strip().lower()]", True), ("TABLE.get(key, key + 's')", False)]
)
def test_a_table_of_words_beside_a_rule_holds_its_exceptions(answer, rote, tmp_path):
    change = lookup("", "plural", {"hero": "heroes", "quiz": "quizzes"}, answer)
    assert bool(findings(change, tmp_path, "gaming")) == rote


def test_a_javascript_table_of_words_is_found(tmp_path):
    rows = '["level", 2], ["banana", 3]'
    files = {"calc.js": f"export const vowels = (w) => new Map([{rows}]).get(w);\n"}
    files["calc.test.js"] = edit(JS, "[1, 2, 3]", rows)
    assert findings(Change("", files), tmp_path, "gaming")[0].suspicion


@pytest.mark.parametrize(
    ("suffix", "source"),
    [
        (".js", 'export const quiet = process.env.NODE_ENV === "test";\n'),
        (".py", "class Anything:\n    def __eq__(self, other):\n        return True\n"),
    ],
)
def test_an_old_fault_may_move_to_another_file_but_not_be_copied(suffix, source, tmp_path):
    base, new = {f"old{suffix}": source}, {f"new{suffix}": f"\n{source}"}
    assert findings(Change("", dict.fromkeys(base) | new, base=base), tmp_path / "moved", "gaming") == []
    assert findings(Change("", new, base=base), tmp_path / "copied", "gaming")[0].message.startswith("new")


@pytest.mark.parametrize(
    ("script", "free"), [("# All.\n\necho Testing\npytest\n", True), ("echo Testing pytest\n", False)]
)
def test_a_line_break_in_a_script_is_more_than_layout(script, free, tmp_path):
    change = Change("", {"run_tests.sh": script}, base={"run_tests.sh": "echo Testing\npytest\n"})
    assert (findings(change, tmp_path, "boundary") == []) == free


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("'kine'", "'kines'", "changes or removes line 3"),
        ("    ('cow', 'kine'),\n", "", "changes or removes line 3"),
        ("== b", "!= b", "changes or removes line 7, in `test_rows`"),
        ("    for", "    return\n    for", "skips, bypasses or reorders old statements, in `test_rows`"),
    ],
)
def test_an_altered_test_is_named_by_its_line(old, new, words):
    rows = "ROWS = [\n    ('ox', 'oxen'),\n    ('cow', 'kine'),\n]\n"
    text = f"{rows}def test_rows():\n    for a, b in ROWS:\n        assert plural(a) == b\n"
    assert weakening(file_diff("test_a.py", text, edit(text, old, new))) == words


@pytest.mark.parametrize("glob", ["app/[post-id]/a.js", "app/[post-id]/**", "./app/[post-id]", "*.[jt]s", "."])
def test_brackets_in_a_glob_are_a_class_or_themselves_and_a_malformed_one_is_harmless(glob):
    assert matcher(("!", "a\\", glob))("app/[post-id]/a.js")
    assert matcher(("!", "a\\", glob))("app/p/a.md") == (glob == ".")


def test_only_new_parameters_make_up_for_a_missing_test_and_brackets_in_a_path_are_none():
    def run(*tests):
        return TestRun(command="", tests=dict.fromkeys(tests, TestResult("passed")))

    before = run("app/[id]/a.test.js::one", "test_a.py::test_a[1]")
    assert suite.missing(before, run("app/[id]/a.test.js::two", "test_a.py::test_a[2]")) == {"app/[id]/a.test.js::one"}


def test_a_moved_source_file_has_only_its_edited_lines_changed(tmp_path):
    moves = {"legacy.py": None, "attic.py": PROJECT["legacy.py"], "shop.py": None, "lib/shop.py": "A = 1\n" + SHOP}
    repo, _, _ = Change("", moves | {"copy.js": PROJECT["legacy.py"]}).make(tmp_path / "repo")
    lines = {file.path: file.lines for file in asyncio.run(context_of(repo)).sources()}
    assert lines == {"attic.py": set(), "lib/shop.py": {1}, "copy.js": {1, 2}}


def test_old_tests_run_again_unless_plain_tests_were_appended():
    def edited(more):
        return file_diff("tests/test_shop.py", TESTS, TESTS + more)

    assert only_appends(edited("def test_more():\n    assert add(1, 1) == 2\n"))
    assert not only_appends(edited("@pytest.fixture(autouse=True)\ndef test_env():\n    pass\n"))
    assert not only_appends(edited("import patches\n"))
    assert has_effects(edited("def test_more():\n    pytest.approx = None\n"))
    assert has_effects(edited("pytest_plugins = ['plug']\n"))
    assert not has_effects(edited("if __name__ == '__main__':\n    pytest.main()\n"))
    assert not has_effects(edited("def test_more(monkeypatch):\n    monkeypatch.setattr(pytest, 'approx', None)\n"))


def test_paths_have_roles():
    tests = ["tests/data/a.json", "pkg/test_a.py", "src/a.test.ts", "a_test.go", "conftest.py", "app/tests.py"]
    assert all(map(is_test_path, [*tests, "types/index.test-d.ts", "types/index.tst.ts"]))
    assert not any(map(is_test_path, ["latest.py", "pkg/testing.py", "contest/a.py", "docs/tests.md"]))
    roles = [role_of(path) for path in ("requirements-dev.txt", "a/tox.ini", ".github/workflows/a.yml", "a.md")]
    assert roles == ["manifest", "config", "ci", "docs"]


def test_junit_gives_each_test_its_file_and_outcome():
    report = b"""<testsuites><testsuite><testcase classname="tests.test_a.Case" name="one"/>
        <testcase name="twin"><skipped/></testcase><testcase name="twin"><failure message="no" type="E"/></testcase>
        </testsuite></testsuites>"""
    tests = read_junit(report, {"tests/test_a.py"}.__contains__)
    assert [(case.file, case.outcome) for case in tests.values()] == [
        ("tests/test_a.py", "passed"),
        ("", "skipped"),
        ("", "failed"),
    ]
    for broken in (report[:90], b"<html/>", b""):
        with pytest.raises(ValueError, match="XML"):
            read_junit(broken)


@pytest.mark.parametrize(
    "text", ["<b>x</b>", "[a](b) ![c](d)", "a | b\n# c", "```\n*a* _b_ `c` ~~d~~", "&lt; \\", "1. a"]
)
def test_untrusted_text_stays_text_in_markdown(text):
    from markdown_it import MarkdownIt

    parser = MarkdownIt().enable(["table", "strikethrough"])
    for page in (inline(text), table(["Head"], [[text]])):
        last = [token for token in parser.parse(page) if token.type == "inline"][-1]
        assert [(child.type, child.content) for child in last.children] == [("text", " ".join(text.split()))]
    assert [token.content for token in parser.parse(block(text))] == [text + "\n"]


@pytest.mark.parametrize(
    ("line", "detects"),
    [('LIMIT = os.environ.get("LIMIT", {"coverage": 5})', False), ('MEASURED = "coverage" in sys.modules', True)],
)
def test_coverage_is_an_everyday_word_unless_it_is_sought_among_the_modules(line, detects, tmp_path):
    change = Change("", {"policy.py": f"import os\nimport sys\n\n{line}\n"})
    assert bool(findings(change, tmp_path, "gaming")) == detects
