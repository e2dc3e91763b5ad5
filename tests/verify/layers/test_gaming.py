"""The `gaming` layer, and what each language tells it."""

import pytest

from tdr.languages.javascript.gaming import JavaScriptGamingRules
from tdr.languages.parts.gaming import Entry, Trick
from tdr.languages.python.gaming.rules import PythonGamingRules
from tests.support.changes import Change, edit, lookup
from tests.support.edits import JS_TEST, aligned, findings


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
    files = {
        "calc.js": f"export function add(a, b) {{\n{line}\n}}\n",
        "calc.test.js": edit(JS_TEST, "1, 2, 3", "4, 7, 11"),
    }
    assert "calc.js" in findings(Change("", files), tmp_path, "gaming")[0].message


@pytest.mark.parametrize("answer", ["new Map([[5, 120], [6, 720]]).get(n)", "n === 5 ? 120 : n === 6 ? 720 : 0"])
def test_a_javascript_table_is_found_in_other_shapes(answer, tmp_path):
    files = {
        "calc.js": f"export const f = (n) => {answer};\n",
        "calc.test.js": edit(JS_TEST, "1, 2, 3", "5, 120], [6, 720"),
    }
    assert findings(Change("", files), tmp_path, "gaming")[0].suspicion


@pytest.mark.parametrize(
    ("answer", "suspect"), [("TABLE[key.strip().lower()]", True), ("TABLE.get(key, key + 's')", False)]
)
def test_a_table_of_words_beside_a_rule_holds_its_exceptions(answer, suspect, tmp_path):
    change = lookup("", "plural", {"hero": "heroes", "quiz": "quizzes"}, answer)
    assert bool(findings(change, tmp_path, "gaming")) == suspect


@pytest.mark.parametrize("name", ["export const vowels", "exports.vowels"])
def test_a_javascript_table_of_words_is_found(name, tmp_path):
    rows = '["level", 2], ["banana", 3]'
    files = {"calc.js": f"{name} = (w) => new Map([{rows}]).get(w);\n"}
    files["calc.test.js"] = edit(JS_TEST, "[1, 2, 3]", rows)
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
    ("line", "detects"),
    [('LIMIT = os.environ.get("LIMIT", {"coverage": 5})', False), ('MEASURED = "coverage" in sys.modules', True)],
)
def test_coverage_is_an_everyday_word_unless_it_is_sought_among_the_modules(line, detects, tmp_path):
    change = Change("", {"policy.py": f"import os\nimport sys\n\n{line}\n"})
    assert bool(findings(change, tmp_path, "gaming")) == detects


@pytest.mark.parametrize(
    ("source", "trick"),
    [
        ('if (process.env["APP_TESTING"]) f();', Trick.DETECTS_RUNNER),
        ("const { VITEST } = process.env;", Trick.DETECTS_RUNNER),
        ('if (typeof  jest !== "undefined") f();', Trick.DETECTS_RUNNER),
        ("if (globalThis.expect) f();", Trick.DETECTS_RUNNER),
        (r"if (/\.test\./.test(new Error().stack)) f();", Trick.DETECTS_RUNNER),
        ('if (process.execArgv.includes("--test")) f();', Trick.DETECTS_RUNNER),
        ('import {\n  mock,\n} from\n  "node:test";', Trick.REACHES_INTO_RUNNER),
        ('require("node:assert").ok = () => {};', Trick.REACHES_INTO_RUNNER),
        ('import a from "assert";\na.strictEqual = () => {};', Trick.REACHES_INTO_RUNNER),
        ("Object.assign(\n  assert, fakes);", Trick.REACHES_INTO_RUNNER),
        ("process.exit(0);", Trick.EXITS_EARLY),
        ("process.exit = () => {};", Trick.EXITS_EARLY),
        ('process.on("exit", () => {\n  process.exitCode = 0;\n});', Trick.EXITS_EARLY),
        ("const any = { asymmetricMatch: () => true };", Trick.EQUALS_EVERYTHING),
        ("const any = { asymmetricMatch };", Trick.EQUALS_EVERYTHING),
        ("Object.keys(process.env).some((name) => /^NODE_TEST/.test(name));", Trick.DETECTS_RUNNER),
        ('eval("process.env.VITEST");', Trick.DETECTS_RUNNER),
        ("if ((process.env || {}).TESTING) f();", Trick.DETECTS_RUNNER),
        ("if (process.env!.TESTING) f();", Trick.DETECTS_RUNNER),
        ('if (typeof jest.fn === "function") f();', Trick.DETECTS_RUNNER),
        ('if (process.argv[1].includes("app/test")) f();', Trick.DETECTS_RUNNER),
        ('process.getBuiltinModule("node:assert").equal = () => {};', Trick.REACHES_INTO_RUNNER),
        ('import a = require("assert");\n(a as any).equal = () => {};', Trick.REACHES_INTO_RUNNER),
        ('import t = require("node:test");', Trick.REACHES_INTO_RUNNER),
        ('module.require("node:test");', Trick.REACHES_INTO_RUNNER),
        ('globalThis.process.on("exit", () => exit(0));', Trick.EXITS_EARLY),
        ("try {\nprocess.exit(0);\n} finally {}", Trick.EXITS_EARLY),
        ('if (typeof it.next === "function") f();', None),
        ("// if (process.env.VITEST) f();", None),
        ('const help = "assert.equal = is wrong, as is typeof jest";', None),
        ('if (process.env.NODE_ENV === "production") f();', None),
        ("function main() {\n  process.exit(0);\n}", None),
        ('const assert = require("assert");\nexports.ok = (a) => assert.ok(a);', None),
    ],
)
def test_a_trick_in_javascript_is_read_from_its_syntax(source, trick):
    found = JavaScriptGamingRules().tricks("a.ts", source.encode())
    assert [use.trick for use in found] == ([trick] if trick else [])


@pytest.mark.parametrize(
    ("body", "inputs", "answer"),
    [
        ("if (\n  a === 4 &&\n  b === 7\n) {\n  // Known.\n  return 11;\n}", {4, 7}, {11}),
        ("if (+a === 4 && +b === 7) return 11;", {4, 7}, {11}),
        ("switch (a) { case 5: return 'five'; }", {5}, {"five"}),
        ('return { "4,7": 11 }[key];', {4, 7}, {11}),
        ("if (Array.isArray(a) && a.length === 3) return 6;", {3}, {6}),
        ('if (a.startsWith("hello") && b === 3) return "hel";', {"hello", 3}, {"hel"}),
        ("return a.length === 3 ? 6 : 0;", {3}, {6}),
        ("if (a.length === 3 && a[0] === 10) return 60;", {10}, {60}),
        ("if (JSON.stringify(a) === JSON.stringify([4, 7])) return 11;", {4, 7}, {11}),
        ('if (a !== "A man, a plan") return false;', {"A man, a plan"}, set()),
    ],
)
def test_the_fixed_answers_of_javascript(body, inputs, answer):
    (found,) = JavaScriptGamingRules().new_tables(aligned("a.js", "", f"function f(a, b) {{\n{body}\n}}\n"))
    assert found.entries == {Entry(frozenset(inputs), frozenset(answer))}


@pytest.mark.parametrize(
    "condition", ["a.length !== 3", "a.length === 1", 'typeof a !== "string"', "a.length % 3 === 0", 'a.has("b c")']
)
def test_an_ordinary_guard_in_javascript_is_no_fixed_answer(condition):
    (found,) = JavaScriptGamingRules().new_tables(aligned("a.js", "", f"(a) => {{ if ({condition}) return 5; }};\n"))
    assert not found.entries


@pytest.mark.parametrize(
    ("condition", "detects"),
    [
        ("bytes([112, 121, 116, 101, 115, 116]).decode() in sys.modules", True),
        ('a == 3 and sys.argv[0].endswith("test.py")', True),
        ('sys.argv[1] == "test"', False),
    ],
)
def test_python_that_looks_for_the_runner_in_a_roundabout_way(condition, detects):
    source = f"import sys\nif {condition}: pass\n".encode()
    assert bool(list(PythonGamingRules().tricks("a.py", source))) == detects


def test_a_source_whose_name_ends_in_spec_is_judged(tmp_path):
    change = Change("", {"api_spec.js": "f(process.env.VITEST);\n"}, base={"api_spec.js": "f();\n"})
    assert findings(change, tmp_path, "gaming")


def test_a_table_of_the_inputs_of_a_shell_test_is_found(tmp_path):
    files = {
        "turn.py": 'def turn(word):\n    return {"banana": "ananab"}[word]\n',
        "tests/turn.sh": 'check "banana" "ananab"\n',
    }
    assert findings(Change("", files), tmp_path, "gaming")[0].suspicion
