"""Which of Stryker's mutants are kept. Stryker is not run."""

import json

import pytest

from tdr.languages.javascript.mutation.stryker import read_listing


def mutants_of_the_string(source, lines=frozenset({1})):
    start = len(source.partition("'x'")[0].encode("utf-16-le")) // 2
    location = {"start": {"line": 0, "column": start}, "end": {"line": 0, "column": start + 3}}
    listing = [[{"location": location, "replacement": '""', "mutatorName": "StringLiteral"}]]
    return read_listing(json.dumps(listing), {"a.js": source}, {"a.js": lines})


@pytest.mark.parametrize(
    "source",
    [
        "throw new RangeError('x' + a);",
        "this.logger.info(f('x'));",
        "console.warn('x');",
        "const table = { a: 'x', b: ['y'] };",
        "const table = ['x', 'y'];",
    ],
)
def test_messages_and_rows_of_tables_are_left_alone(source):
    assert mutants_of_the_string(source) == []


@pytest.mark.parametrize("source", ["console.log('x');", "const a = isError(b) ? 'x' : c;", "f(/* 😀 */ 'x');"])
def test_other_strings_are_mutated_in_their_place(source):
    [mutant] = mutants_of_the_string(source)
    assert mutant.before + mutant.text + mutant.after == source.replace("'x'", '""')
    assert mutants_of_the_string(source, lines=frozenset({2})) == []
