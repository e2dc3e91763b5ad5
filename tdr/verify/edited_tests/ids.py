"""Which results of a run belong to which test of a file's text."""

import re
from collections import defaultdict
from collections.abc import Sequence

from tdr.languages.outline import CodePiece
from tdr.languages.results import TestRun, family

_PLACEHOLDER = re.compile(r"\$\{.*?\}|\$[\w.]+|%[a-z#]")  # in a title that the run fills in


def ids_by_test(tests: Sequence[CodePiece], run: TestRun) -> dict[CodePiece, set[str]]:
    """A result goes to the test of its file whose title and groups fit its id best."""
    by_file = defaultdict(list)
    for test in tests:
        by_file[test.path].append(test)
    ids: dict[CodePiece, set[str]] = {test: set() for test in tests}
    for id_, result in run.tests.items():
        for test in _owners(id_, by_file.get(result.file, [])):
            ids[test].add(id_)
    return ids


def _owners(id_: str, tests: Sequence[CodePiece]) -> list[CodePiece]:
    name = id_.partition("::")[2]
    fits = {test: _fit(test, name, family(id_).partition("::")[2]) for test in tests}
    best = max(filter(None, fits.values()), default=None)
    return [test for test, fit in fits.items() if fit and fit == best]


def _fit(test: CodePiece, name: str, without_parameters: str) -> tuple[bool, int, int] | None:
    """The higher, the better. None if the name does not hold the test's title."""
    parts = _PLACEHOLDER.split(test.names[0])
    if not all(part in name for part in parts):
        return None
    title = r"(?<!\w)" + ".*?".join(map(re.escape, parts))
    at_the_end = re.match(rf"(?s)(.*){title}$", name) or re.match(rf"(?s)(.*){title}$", without_parameters)
    found = at_the_end or re.match(rf"(?s)(.*){title}(?!\w)", name)
    if not found:
        return None
    groups = sum(1 if group in found[1] else -1 for group in test.groups if group)
    return bool(at_the_end), groups, sum(map(len, parts))
