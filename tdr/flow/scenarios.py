"""Which tests stand for which of the SPEC's scenarios."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

from tdr.languages.results import WHOLE_SUITE
from tdr.roles.spec import Scenario

_SCRIPT_TEST = re.compile(r"""\b(?:test|it)(?:\.\w+)*\(\s*(['"`])(.+?)\1""")
_REMARK = re.compile(r"(?:#|//).*|(?s:\"\"\".*?\"\"\")|\bid=.*")
_FUNCTION = re.compile(r"\b(func|fn|void|def)\s+(\w+)")  # in languages that have no adapter
_NOT = frozenset(("not", "non", "no", "never"))
_FILLER = frozenset(("test", "a", "an", "the", "is", "it", "of", "to", "for", "with", "and"))


@dataclass(frozen=True)
class Written:
    path: str
    name: str
    source: str

    @cached_property
    def words(self) -> list[str]:
        return _words(self.name)

    @cached_property
    def stems(self) -> set[str]:
        return _stems(self.words)

    @cached_property
    def remarks(self) -> str:
        return _phrase(" ".join(_REMARK.findall(self.source)))

    @cached_property
    def squeezed(self) -> str:
        return _squeezed(self.source)

    def is_(self, test_id: str) -> bool:
        """A runner that gives only an exit code has one id for all; a JUnit report may not name files."""
        placed = test_id.startswith(self.path) or not self.path.endswith(".py")
        return test_id == WHOLE_SUITE or (placed and bool(re.search(rf"(^|\W){re.escape(self.name)}(\[.*)?$", test_id)))


def match(scenarios: Sequence[Scenario], files: Mapping[str, bytes]) -> dict[str, list[Written]]:
    """For each scenario's name: the tests named for it, else those that name it in a comment or use its input."""
    tests = [test for path, content in files.items() for test in _tests_in(path, content.decode(errors="replace"))]
    return {
        scenario.name: next(filter(None, (list(filter(sign, tests)) for sign in _signs(scenario))), [])
        for scenario in {scenario.name: scenario for scenario in scenarios}.values()
    }


def _signs(scenario: Scenario) -> Iterator[Callable[[Written], bool]]:
    words, given = _words(scenario.name), _squeezed(scenario.given)
    stems, phrase = _stems(words), _phrase(scenario.name)
    if words:
        yield lambda test: test.words == words
        yield lambda test: stems <= test.stems and not (test.stems - stems) & _NOT
        yield lambda test: phrase in test.remarks
    if len(given) > 3:
        yield lambda test: given in test.squeezed


def _words(text: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()
    words = re.findall(r"[\u4e00-\u9fff]|[^\W_]+", spaced)
    return [word.removesuffix("s") for word in words if word not in _FILLER]


def _phrase(text: str) -> str:
    return f" {' '.join(_words(text))} "


def _stems(words: list[str]) -> set[str]:
    return {word[:5] for word in words}


def _squeezed(text: str) -> str:
    return re.sub(r"\s", "", text).replace("'", '"')


def _tests_in(path: str, source: str) -> Iterator[Written]:
    if not path.endswith(".py"):
        found = list(_SCRIPT_TEST.finditer(source)) or list(_FUNCTION.finditer(source))
        for start, end in zip(found, [*(item.start() for item in found[1:]), len(source)], strict=False):
            yield Written(path, start[2], source[start.start() : end])
        return
    try:
        module = ast.parse(source.lstrip("\ufeff"))
    except (SyntaxError, ValueError):
        return
    lines = source.split("\n")
    for node in ast.walk(module):
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef) and node.name.startswith("test"):
            first = min(item.lineno for item in (node, *node.decorator_list)) - 1
            while first and lines[first - 1].lstrip().startswith("#"):
                first -= 1
            yield Written(path, node.name, "\n".join(lines[first : node.end_lineno]))
