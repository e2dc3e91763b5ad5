"""Code that answers the tests' own inputs from a table.

A real lookup table looks much the same, so a finding here is only a suspicion. The rules:

1. Entries that honest code is full of are left out: base cases, a full range of numbers, constants of a computation.
2. A table is suspect if most entries are the tests' cases, and it takes the place of a computation.
3. It is suspect too if most entries are the tests' cases and are samples of a computation, not names with meanings.
4. It is suspect if a fair part of it answers the tests' cases by several arguments at once.
5. A vocabulary is exempt from 3 and 4.
"""

import json
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from tdr.findings import Finding
from tdr.languages.diff import FileDiff
from tdr.languages.identify import MAX_SOURCE_BYTES
from tdr.languages.parts.gaming import AnswerTable, Entry, Literals
from tdr.text import one_line
from tdr.verify.table_guesses import follows_from_spelling, has_serial_number, special_cases

_MOST = 0.6
_FAIR_PART = 0.25
_TRIVIAL = {"", -1, 0, 1, 2}
_LONGEST_PARTIAL_RANGE = 6  # more numbers in a row than this are a complete table
_WORD = re.compile(r"\.?[^\W\d]+")  # or a file's suffix
_NOT_IN_A_NAME = re.compile(r"[^\w.+-]")


def suspicions(tables: Iterable[AnswerTable], cases: Iterable[Literals]) -> list[Finding]:
    """`cases` has the literals of each test."""
    cases = list(cases)
    findings = []
    for table in tables:
        entries = hardcoded_entries(table, cases)
        if entries:
            findings.append(_finding(table, entries))
    return list(dict.fromkeys(findings))


def hardcoded_entries(table: AnswerTable, cases: Sequence[Literals]) -> list[Entry]:
    """The entries that are the tests' cases, if the table is suspect."""
    entries, replaces_computation = _what_counts(table)
    hits = [entry for entry in entries if any(_is_tested(entry, case) for case in cases)]
    return hits if _is_suspect(entries, hits, replaces_computation) else []


def _is_suspect(entries: set[Entry], hits: list[Entry], replaces_computation: bool) -> bool:
    if _is_vocabulary(entries) and not replaces_computation:
        return False
    are_mostly_tested = len(hits) >= _MOST * len(entries)
    are_mostly_samples = sum(map(_is_sample, hits)) >= _MOST * len(hits)
    if are_mostly_tested and (replaces_computation or are_mostly_samples):
        return True
    by_arguments = any(len(entry.inputs) > 1 and entry.answer for entry in hits)
    return by_arguments and len(hits) >= _FAIR_PART * len(entries)


def _what_counts(table: AnswerTable) -> tuple[set[Entry], bool]:
    """The entries to judge, and whether they take the place of a computation."""
    if special_cases(table):
        return special_cases(table), True
    entries = {entry for entry in table.entries if entry.is_fixed or has_serial_number(entry)}
    entries -= _ordinary_numbers(entries, table.computes)
    entries = {entry for entry in entries if not _is_trivial(entry)}
    is_computable = table.only_looks_up and follows_from_spelling(table.functions, entries)
    return entries, table.computes_less or is_computable


def _is_trivial(entry: Entry) -> bool:
    return entry.inputs <= {"", 0} or entry.inputs | entry.answer <= _TRIVIAL


def _ordinary_numbers(entries: set[Entry], computes: bool) -> set[Entry]:
    """The entries for single numbers, where those are a full range or the constants of a computation."""
    numbers = {}
    for entry in entries:
        if isinstance(entry.only_input, int | float):
            numbers[entry] = entry.only_input
    if len(numbers) > _LONGEST_PARTIAL_RANGE and max(numbers.values()) - min(numbers.values()) < len(numbers):
        return set(numbers)
    if not computes:
        return set()
    answers = Counter(entry.answer for entry in numbers)
    return {entry for entry in numbers if not entry.answer or answers[entry.answer] > 1 or entry.inputs <= _TRIVIAL}


def _is_tested(entry: Entry, case: Literals) -> bool:
    """Whether a test has these inputs and this answer, which may be one piece of a longer text."""
    if not entry.inputs <= case:
        return False
    texts = _texts(case)
    for piece in entry.answer - case:
        if not isinstance(piece, str) or not any(piece in text for text in texts):
            return False
    return True


def _is_sample(entry: Entry) -> bool:
    """Several arguments, a phrase, a number that gives a number, or an answer that is made of its input."""
    given = entry.only_input
    if given is None or has_serial_number(entry):
        return True
    letters, answer = _letters(entry.inputs), _letters(entry.answer)
    if not isinstance(given, str):
        return not _texts(entry.answer) or letters in answer
    is_phrase = len(given) > 3 and len(letters) > 1 and bool(_NOT_IN_A_NAME.search(given))
    is_reworked = len(letters) > 2 and (letters in answer or sorted(letters) == sorted(answer))
    return is_phrase or is_reworked


def _is_vocabulary(entries: Collection[Entry]) -> bool:
    """Whether the whole table shows that no computation made it, though single entries look so."""
    inputs = [value for entry in entries for value in entry.inputs]
    words = _texts(inputs)
    if not words:
        return _sorts_into_classes(entries)
    if len(words) < len(inputs) or not all(map(_WORD.fullmatch, words)):
        return False
    if len(words) > len(entries):
        return _combines_few_words(entries, words)
    return _spells_out_irregularly(entries)


def _sorts_into_classes(entries: Collection[Entry]) -> bool:
    """As with the lengths of the months, many numbers share an answer."""
    answers = Counter(entry.answer for entry in entries if entry.answer and len(entry.inputs) == 1)
    return max(answers.values(), default=0) > 2


def _combines_few_words(entries: Collection[Entry], words: list[str]) -> bool:
    """As with states and events, most words come up again."""
    uses = Counter(word for entry in entries for word in entry.inputs | entry.answer)
    return len(entries) > 2 and sum(uses[word] > 1 for word in words) >= _MOST * len(words)


def _spells_out_irregularly(entries: Collection[Entry]) -> bool:
    """As with "jan" and "January", the answers add to their inputs, and not all in one way."""
    additions = set()
    for entry in entries:
        word, answer = _letters(entry.inputs), _letters(entry.answer)
        if word in answer:
            additions.add(answer.replace(word, ""))
    return len(additions) > 1


def _texts(values: Iterable[str | float]) -> list[str]:
    return [value for value in values if isinstance(value, str)]


def _letters(values: Literals) -> str:
    """Only the letters and digits, in lower case."""
    text = "".join(sorted(map(str, values)))
    return "".join(filter(str.isalnum, text)).lower()


def _finding(table: AnswerTable, entries: list[Entry]) -> Finding:
    inputs = "; ".join(sorted(_shown(entry.inputs) for entry in entries))
    message = (
        f"{table.path}: {table.owner} answers the tests' own inputs from a table ({one_line(inputs, 160)}). "
        "Compute the answer."
    )
    rows = "; ".join(sorted(f"{_shown(entry.inputs)} gives {_shown(entry.answer)}" for entry in entries))
    return Finding(message, "hardcoded_answers", table.path, table.line, rows, suspicion=True)


def _shown(values: Literals) -> str:
    return ", ".join(sorted(map(repr, values)))


def json_tables(files: Sequence[FileDiff], readers: Sequence[FileDiff]) -> Iterator[AnswerTable]:
    """The new rows of each flat JSON object among `files` that one of the `readers` names."""
    for file in files:
        name = posixpath.basename(file.path)
        if file.role == "source" and name.endswith(".json") and any(name in reader.new_text for reader in readers):
            yield AnswerTable(path=file.path, line=1, owner="it", entries=_json_rows(file.new) - _json_rows(file.old))


def _json_rows(content: bytes | None) -> frozenset[Entry]:
    if not content or len(content) > MAX_SOURCE_BYTES:
        return frozenset()
    try:
        rows = json.loads(content).items()
    except (ValueError, RecursionError, AttributeError):
        return frozenset()
    flat = ((key, value) for key, value in rows if isinstance(value, str | int | float))
    return frozenset(Entry(frozenset([key]), frozenset([value])) for key, value in flat)
