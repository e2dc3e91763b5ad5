"""What the arguments of a call of pytest do to its result."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

_WITH_A_VALUE = {
    *("-m", "-k", "-p", "-c", "-o", "-W", "-n", "-r"),
    *("--override-ini", "--config-file", "--rootdir", "--import-mode", "--ds", "--dc", "--asyncio-mode"),
    *("--ignore", "--ignore-glob", "--deselect", "--doctest-glob", "--maxfail", "--reruns", "--timeout"),
    *("--tb", "--color", "--capture", "--show-capture", "--durations", "--durations-min", "--pythonwarnings"),
    *("--basetemp", "--junitxml", "--junit-xml", "--junit-prefix", "--html", "--log-level", "--log-cli-level"),
    *("--dist", "--numprocesses", "--maxprocesses"),
    *("--cov", "--cov-report", "--cov-config", "--cov-fail-under", "--cov-context"),
}
# The tests may not start without these.
_SETUP = {
    *("-c", "-p", "-o", "--config-file", "--override-ini", "--ds", "--dc", "--import-mode", "--asyncio-mode"),
    *("--strict", "--strict-markers", "--strict-config"),
}
# These only write files, as do all that start with `--cov-`.
_REPORTS = {"--cov", "--basetemp", "--junitxml", "--junit-xml", "--html", "--self-contained-html"}
# These alter what is shown, or how quickly it comes, or leave tests out.
_NEUTRAL = {
    *("-r", "--verbose", "--quiet", "--showlocals", "--tb", "--color", "--capture", "--show-capture", "--full-trace"),
    *("--durations", "--durations-min", "--junit-prefix", "--log-cli-level", "--no-header", "--no-summary"),
    *("--disable-warnings", "--disable-pytest-warnings", "--no-cov", "--no-cov-on-fail"),
    *("-n", "--dist", "--numprocesses", "--maxprocesses", "--exitfirst", "--maxfail", "--timeout"),
    *("--ff", "--failed-first", "--nf", "--cache-clear", "--reuse-db", "--create-db"),
    *("--ignore", "--ignore-glob", "--deselect", "--benchmark-disable", "--benchmark-skip"),
}
_NEUTRAL_LETTERS = set("vqsxl")


@dataclass
class PytestArguments:
    paths: list[str] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)
    exclusions: list[str] = field(default_factory=list)  # -m and -k that only leave tests out
    others: list[str] = field(default_factory=list)  # which may change a result


def sort_arguments(words: Sequence[str]) -> PytestArguments:
    """The neutral ones are dropped."""
    found = PytestArguments()
    for name, group in _options(words):
        if not name:
            found.paths += group
        elif name in _SETUP:
            found.setup += group
        elif name in ("-m", "-k") and _only_excludes(group[-1]):
            found.exclusions += group
        elif not _is_neutral(name):
            found.others += group
    return found


def without_reports(words: Sequence[str]) -> tuple[str, ...]:
    """Less the options that only write files, often to folders that tox or CI would have made."""
    kept = []
    for name, group in _options(words):
        if not _is_report(name):
            kept += group
    return tuple(kept)


def _is_report(name: str) -> bool:
    return name in _REPORTS or name.startswith("--cov-")


def _is_neutral(name: str) -> bool:
    return name in _NEUTRAL or _is_report(name) or _NEUTRAL_LETTERS.issuperset(name[1:])


def _only_excludes(expression: str) -> bool:
    """As "not slow and not network" does."""
    return all(term.startswith("not ") and term[4:].isidentifier() for term in expression.split(" and "))


def _options(words: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Each option's name and its words. A path has no name."""
    waiting = list(reversed(words))
    while waiting:
        word = waiting.pop()
        value_follows = bool(waiting) and not waiting[-1].startswith("-")
        if not word.startswith("-"):
            yield "", [word]
        elif word in _WITH_A_VALUE and value_follows:
            yield word, [word, waiting.pop()]
        elif word[:2] in _WITH_A_VALUE:  # as -n4
            yield word[:2], [word]
        else:
            yield word.partition("=")[0], [word]
