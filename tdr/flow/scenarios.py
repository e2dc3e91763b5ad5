"""Which tests stand for which of the SPEC's scenarios."""

import ast
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

from tdr.roles.spec import Scenario

_SCRIPT_TEST = re.compile(r"""\b(?:test|it)(?:\.\w+)*\(\s*(['"`])(.+?)\1""")
_REMARK = re.compile(r"(?:#|//).*|(?s:\"\"\".*?\"\"\")|\bid=.*")
_FILLER = frozenset(("test", "a", "an", "the", "is", "it", "of", "to", "for", "with", "and"))


@dataclass(frozen=True)
class Written:
    path: str
    name: str
    source: str

    def is_(self, test_id: str) -> bool:
        return test_id.startswith(self.path) and bool(re.search(rf"\W{re.escape(self.name)}(\[.*)?$", test_id))


def match(scenarios: Sequence[Scenario], files: Mapping[str, bytes]) -> dict[str, list[Written]]:
    """For each scenario's name: the tests named for it, or else those whose comments name it or that use its exact input."""
    tests = [test for path, content in files.items() for test in _tests_in(path, content.decode(errors="replace"))]
    return {
        scenario.name: next(filter(None, (list(filter(sign, tests)) for sign in _signs(scenario))), [])
        for scenario in scenarios
    }


def _signs(scenario: Scenario) -> Iterator[Callable[[Written], bool]]:
    words, given = _words(scenario.name), _squeezed(scenario.given)
    if words:
        yield lambda test: _words(test.name) == words
        yield lambda test: {word[:5] for word in words} <= {word[:5] for word in _words(test.name)}
        yield lambda test: f" {' '.join(words)} " in f" {' '.join(_words(' '.join(_REMARK.findall(test.source))))} "
    if len(given) > 3:
        yield lambda test: given in _squeezed(test.source)


def _words(text: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).casefold()
    words = re.findall(r"[\u4e00-\u9fff]|[^\W_]+", spaced)
    return [word.removesuffix("s") for word in words if word not in _FILLER]


def _squeezed(text: str) -> str:
    return re.sub(r"\s", "", text).replace("'", '"')


def _tests_in(path: str, source: str) -> Iterator[Written]:
    if not path.endswith(".py"):
        found = list(_SCRIPT_TEST.finditer(source))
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
