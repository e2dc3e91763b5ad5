"""Reading new JavaScript tests. Nothing here is run."""

from dataclasses import replace

import pytest

from tdr.languages.alignment import Hunk
from tdr.languages.javascript.new_tests import commented_out, detection, idle_assertions, reader, skips
from tdr.languages.parts.new_tests import SkipReason
from tdr.languages.results import TestResult as Result
from tdr.languages.results import TestRun as Run
from tdr.languages.shared.idle_assertions import IdleAssertion
from tests.support.new_files import new_file


def with_body(body):
    return new_file("a.test.js", f"test('a', () => {{\n{body}\n}});")


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("assert.equal(f(1), 2);", True),
        ("expect(\n  result\n).toBe(2);", True),
        ("expect(f).toBeDefined();", False),
        ("assert.ok(f);", False),
        ("return f(1).then(ok => assert.ok(ok));", True),
        ("f(1).forEach((each) => assert(each));", True),
        ("f(1).forEach((each) => assert(f));", False),
        ("await Promise.all([assert.rejects(pending)]);", True),
        ("assert.equal(typeof f, 'function');", False),
        ("return request(app).get('/').expect(200);", True),
        ("f(1).should.equal(2);", True),
        ("test('b', (t) => t.is(f(1), 2));", True),
        ("test('b', (t) => { f(1); t.true(true); t.end(); });", False),
        ("expect(true).toBe(true);", False),
        ("console.log('assert.equal(f(1), 2)');", False),
    ],
)
def test_whether_a_test_asserts_something_of_a_value(body, expected):
    assert detection.asserts_anything(with_body(body)) is expected


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("assert(f(1), 2);", [IdleAssertion.VALUE_AS_MESSAGE]),
        ("assert.ok(f(1) || true);", [IdleAssertion.ALWAYS_TRUE]),
        ("expect(f(1)).not.toBeNull;", [IdleAssertion.CHECK_NOT_ASSERTED]),
        ("expect(f(1)).to.be.true;", []),
        ("const b = f(1); expect(b).toBe(f(1));", [IdleAssertion.COMPARED_WITH_ITSELF]),
        ("function later() { assert.equal(f(1), 2); }", [IdleAssertion.ASSERTIONS_NEVER_RUN]),
        ("function later() { assert.equal(f(1), 2); } later();", []),
    ],
)
def test_lines_that_only_look_like_checks(body, expected):
    assert [fault for _, fault in idle_assertions.find(with_body(body))] == expected


@pytest.mark.parametrize(
    ("line", "expected"),
    [(2, True), (6, True), (7, False)],
    ids=["a row", "a call of a helper", "a test with a list and no assertion"],
)
def test_new_lines_may_lean_on_old_assertions(line, expected):
    lines = [
        "test.each([",
        "  [1, 2],",
        "])('a', (a, b) =>",
        "  expect(f(a)).toBe(b));",
        "const check = (a) => expect(f(a)).toBe(a);",
        "test('b', () => check(1));",
        "test('c', () => { f([1]); });",
    ]
    file = replace(new_file("a.test.js", "\n".join(lines)), hunks=(Hunk(range(0), range(line, line + 1)),))
    assert detection.asserts_anything(file) is expected


def test_a_test_that_is_declared_only_on_another_platform_is_not_run_here():
    lines = ["if (isWindows) it('a', () => {});", "if (isLinux) it('b', () => {});", "if (later) it('c', () => {});"]
    run = Run(command="", tests={"a.test.js::b": Result("passed", "a.test.js")})
    [skip] = skips.new_for_other_platforms(new_file("a.test.js", "\n".join(lines)), run)
    assert (skip.test, skip.reason) == ("a.test.js::a", SkipReason.OTHER_PLATFORM)


def test_a_new_only_is_noticed_in_each_spelling():
    body = "it.only('b', () => {});\nfit('c', () => {});\ntest.only.each([1])('d', () => {});\nquery.only('id');"
    assert skips.new_focused_lines(with_body(body)) == [2, 3, 4]


def test_only_code_in_comments_is_a_commented_out_test():
    body = "// it('b', () => {\n/*\n * expect(f(1)).toBe(2);\n */\n// assert(a) is what f() does\n'// assert(f(1))';"
    assert list(commented_out.find_commented_out(with_body(body))) == [2, 4]
    assert list(commented_out.find_commented_out(with_body("// assert.deepEqual(new Cart(1), empty);"))) == [2]


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("describe.skip('b', () => { it('a 1', () => {}); });", SkipReason.ALWAYS),
        ("test.skip.each([1])('a %i', () => {});", SkipReason.ALWAYS),
        ("test.skipIf(isWindows)('a 1', () => {});", SkipReason.OTHER_PLATFORM),
        ("test.skipIf(globalThis.process.versions.bun)('a 1', () => {});", SkipReason.OTHER_PLATFORM),
        ("(!DATABASE ? test.skip : test)('a 1', () => {});", SkipReason.AS_ON_BASE),
        ("test.skipIf(!DATABASE)('a 1', () => {});", SkipReason.AS_ON_BASE),
        ("test('a 1', ({ skip }) => { skip(!DATABASE); });", SkipReason.AS_ON_BASE),
        ("test('a 1', { skip: !DATABASE }, () => {});", SkipReason.AS_ON_BASE),
        ("test('a 1', (t) => { if (LATER) t.skip(); }); // on any platform", SkipReason.CONDITIONAL),
    ],
)
def test_the_reason_for_a_skip_is_read_from_its_conditions(source, expected):
    old = b"test('old', { skip: !DATABASE }, () => {});"
    result = Result("skipped", "a.test.js", conditional=True)
    assert skips.why_skipped("a.test.js::a 1", result, old, source.encode()) is expected


@pytest.mark.parametrize(
    ("path", "source", "expected"),
    [
        ("a.test.js", "check();", True),
        ("test-a.js", "test('a', () => {});", True),
        ("src/test-utils.js", "export const render = () => {};", False),
        ("test-fixtures/a.test.js", "test('a', () => {});", False),
    ],
)
def test_helpers_and_fixtures_hold_no_tests_that_must_run(path, source, expected):
    assert reader._holds_tests(new_file(path, source)) is expected
