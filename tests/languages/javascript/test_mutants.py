"""Which faults are put into JavaScript and TypeScript. Nothing is run."""

import pytest

from tdr.languages.javascript.mutation import JavaScriptMutator
from tdr.languages.shared.mutation.mutants import mutants_of


def mutated(source):
    mutator = JavaScriptMutator()
    grammar = mutator.grammar_for("a.ts", b"")
    return [mutant.source.decode() for mutant in mutants_of("a.ts", source.encode(), {1}, grammar, mutator.rules)]


@pytest.mark.parametrize(
    "source",
    [
        "throw new RangeError('x' + a);",
        "this.logger.info(f('x'));",
        "console.warn('x');",
        "const table = { a: 'x', b: ['y'] };",
        "'use strict'; import a from 'a'; export * from 'b'; const c = require('c');",
        "type A = 'x' | 1; let b: 'y';",
        "if (process.platform === 'win32') {}",
    ],
)
def test_messages_tables_names_types_and_the_platform_are_left_alone(source):
    assert mutated(source) == []


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("console.log(/* 😀 */ 'x');", ['console.log(/* 😀 */ "");']),
        ("a = '';", ['a = "mutant";']),
        ("function f(a: A) { return g(a); }", ["function f(a: A) {  }"]),
        ("if (a === b) c();", ["if (a !== b) c();"]),
    ],
)
def test_the_faults_of_a_line(source, expected):
    assert mutated(source) == expected
