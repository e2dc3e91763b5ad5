"""Which tables of answers are suspect."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tdr.languages.parts.gaming import AnswerTable, Entry
from tdr.verify.hardcoded_answers import hardcoded_entries
from tdr.verify.table_guesses import follows_from_spelling


def entries_of(rows):
    """An answer of None stands for a truth value."""
    return frozenset(Entry(frozenset([key]), frozenset([answer]) - {None}) for key, answer in rows.items())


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
    assert not follows_from_spelling(name, entries_of(table))


ROWS = st.dictionaries(st.integers(3, 99) | st.text("ab ", min_size=1), st.integers(3, 99), min_size=1, max_size=6)


@given(ROWS, st.booleans())
def test_a_table_is_suspect_only_for_entries_that_tests_have(rows, replaces):
    answers = AnswerTable(path="a", line=1, owner="f", entries=entries_of(rows), computes_less=replaces)
    assert hardcoded_entries(answers, [frozenset({1000, "other"})]) == []


@given(ROWS)
def test_the_tests_cases_in_place_of_a_computation_are_always_suspect(rows):
    answers = AnswerTable(path="a", line=1, owner="f", entries=entries_of(rows), computes_less=True)
    assert set(hardcoded_entries(answers, [frozenset(row) for row in rows.items()])) == answers.entries
