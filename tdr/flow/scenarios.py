"""Which tests stand for which of the SPEC's scenarios.

Tests are looked up through indexes, so the time grows with the scenarios plus the tests, and not with their product.
"""

import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Generic, TypeVar

from tdr.languages.defined_tests import defined_tests
from tdr.languages.guidance import guidance_for_file
from tdr.languages.results import WHOLE_SUITE, names
from tdr.roles.spec import Scenario

T = TypeVar("T")

_WORD = re.compile(r"[\u4e00-\u9fff]|[^\W_]+")
_CAMEL_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[0-9])(?=[A-Za-z])|(?<=[A-Z])(?=[0-9]|[A-Z][a-z]{2})")
_IDENTIFIER = re.compile(r"\w+")
_NEGATIONS = frozenset(("not", "non", "no", "never"))
_FILLER = frozenset(("test", "a", "an", "the", "is", "it", "of", "to", "for", "with", "and"))
_STEM_LENGTH = 5
_SHORTEST_INPUT = 4  # a shorter one occurs in too many tests by chance


@dataclass(frozen=True)
class WrittenTest:
    path: str
    name: str
    words: list[str]  # of its name
    remarks: list[str]  # the words of its comments and labels
    source: str  # with no spaces, and one kind of quote


class _Index(Generic[T]):
    """Items by their keys. It is built when it is first asked."""

    def __init__(self, items: Sequence[T], keys_of: Callable[[T], Iterable[str]]) -> None:
        self._items, self._keys_of = items, keys_of

    @cached_property
    def _by_key(self) -> Mapping[str, list[T]]:
        by_key = defaultdict(list)
        for item in self._items:
            for key in set(self._keys_of(item)):
                by_key[key].append(item)
        return by_key

    def candidates(self, keys: Iterable[str]) -> Sequence[T]:
        """The items that have the rarest of these keys. Any item that has them all is among those."""
        return min((self._by_key.get(key, []) for key in keys), key=len, default=self._items)


def match(scenarios: Sequence[Scenario], files: Mapping[str, bytes]) -> dict[str, list[WrittenTest]]:
    """For each scenario's name: the tests named for it, else those that name it in a comment or use its input."""
    finder = _Finder(_tests_in(files))
    return {scenario.name: finder.tests_for(scenario) for scenario in scenarios}


class _Finder:
    def __init__(self, tests: Sequence[WrittenTest]) -> None:
        self._by_letters = _Index(tests, lambda test: [_letters(test.name)])
        self._by_name = _Index(tests, lambda test: [_phrase(test.words)])
        self._by_stem = _Index(tests, lambda test: _stems(test.words))
        self._by_remark = _Index(tests, lambda test: test.remarks)
        self._by_source = _Index(tests, lambda test: _pieces(test.source))

    def tests_for(self, scenario: Scenario) -> list[WrittenTest]:
        words = _words(scenario.name)
        if not words:
            return self._using(scenario.given)
        named = self._named(words) or self._spelt_like(scenario.name) or self._named_alike(words)
        return named or self._mentioning(words) or self._using(scenario.given)

    def _spelt_like(self, name: str) -> list[WrittenTest]:
        """Capitals do not always show where a word ends, as in `TestXIsZero`."""
        return list(self._by_letters.candidates([_letters(name)]))

    def _named(self, words: list[str]) -> list[WrittenTest]:
        return list(self._by_name.candidates([_phrase(words)]))

    def _named_alike(self, words: list[str]) -> list[WrittenTest]:
        """Those whose name has all these words, and adds no "not"."""
        stems = _stems(words)
        alike = [test for test in self._by_stem.candidates(stems) if stems <= _stems(test.words)]
        return [test for test in alike if _NEGATIONS.isdisjoint(_stems(test.words) - stems)]

    def _mentioning(self, words: list[str]) -> list[WrittenTest]:
        return [test for test in self._by_remark.candidates(words) if _phrase(words) in _phrase(test.remarks)]

    def _using(self, given: str) -> list[WrittenTest]:
        given = _squeezed(given)
        if len(given) < _SHORTEST_INPUT:
            return []
        return [test for test in self._by_source.candidates(_pieces(given)) if given in test.source]


class PassedTests:
    """The ids of the tests that passed. Each answer has them in the order of the run."""

    def __init__(self, ids: Sequence[str]) -> None:
        self._places = {test_id: place for place, test_id in enumerate(ids)}
        self._index = _Index(ids, _IDENTIFIER.findall)

    def selected_by(self, selector: str) -> list[str]:
        """Those that a path, a folder or an id stands for."""
        return [test_id for test_id in self._near(selector) if names(selector, test_id)]

    def of(self, tests: Collection[WrittenTest]) -> list[str]:
        found: set[str] = set()
        for test in tests:
            found.update(test_id for test_id in self._near(test.name) if _is_id_of(test, test_id))
        if tests and WHOLE_SUITE in self._places:  # a runner that gives only an exit code has one id for all
            found.add(WHOLE_SUITE)
        return sorted(found, key=self._places.__getitem__)

    def _near(self, text: str) -> Sequence[str]:
        return self._index.candidates(_IDENTIFIER.findall(text))


def _is_id_of(test: WrittenTest, test_id: str) -> bool:
    """Whether the id ends with the test's name, and perhaps its parameters."""
    guidance = guidance_for_file(test.path)
    if guidance and guidance.ids_name_the_file and not test_id.startswith(test.path):
        return False
    return bool(re.search(rf"(^|\W){re.escape(test.name)}(\[.*)?$", test_id))


def _tests_in(files: Mapping[str, bytes]) -> list[WrittenTest]:
    tests = []
    for path, content in files.items():
        for test in defined_tests(path, content):
            tests.append(WrittenTest(path, test.name, _words(test.name), _words(test.remarks), _squeezed(test.source)))
    return tests


def _words(text: str) -> list[str]:
    """In lower case and the singular, without filler."""
    words = _WORD.findall(_CAMEL_HUMP.sub(" ", text).casefold())
    return [word.removesuffix("s") for word in words if word not in _FILLER]


def _letters(name: str) -> str:
    return "".join(_WORD.findall(name.casefold())).removeprefix("test")


def _phrase(words: list[str]) -> str:
    return f" {' '.join(words)} "


def _stems(words: list[str]) -> set[str]:
    return {word[:_STEM_LENGTH] for word in words}


def _squeezed(code: str) -> str:
    return "".join(code.split()).replace("'", '"')


def _pieces(code: str) -> Iterable[str]:
    return (code[start : start + _SHORTEST_INPUT] for start in range(len(code) - _SHORTEST_INPUT + 1))
