"""What the arguments of a call of pytest do to its result."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

_VALUED = """
    -m -k -p -c -o -W -n -r --override-ini --config-file --rootdir --import-mode --ignore --ignore-glob --deselect
    --ds --dc --asyncio-mode --tb --color --capture --maxfail --durations --durations-min --basetemp --junitxml
    --junit-xml --junit-prefix --html --dist --numprocesses --maxprocesses --log-level --log-cli-level --timeout
    --cov-report --cov-config --cov-fail-under --cov-context --doctest-glob --reruns --show-capture --pythonwarnings
"""
# These alter what is shown, how quickly it comes, or leave tests out.
_NEUTRAL = re.compile(
    r"-[vqsxl]+|-r|-n|--(verbose|quiet|exitfirst|maxfail|showlocals|tb|color|capture|show-capture|durations(-min)?|"
    r"basetemp|junit-?xml|junit-prefix|html|self-contained-html|dist|numprocesses|maxprocesses|cov(-.*)?|no-cov.*|"
    r"log-cli-level|no-header|no-summary|disable-(pytest-)?warnings|ff|failed-first|nf|cache-clear|full-trace|"
    r"ignore(-glob)?|deselect|benchmark-(disable|skip)|reuse-db|create-db|timeout)"
)
# The tests may not start without these.
_SETUP = re.compile(r"-[cpo]|--(config-file|override-ini|ds|dc|import-mode|asyncio-mode|strict(-markers|-config)?)")
_REPORTS = re.compile(r"--(cov(-.*)?|basetemp|junit-?xml|html|self-contained-html)")


@dataclass
class Arguments:
    paths: list[str] = field(default_factory=list)
    setup: list[str] = field(default_factory=list)
    exclusions: list[str] = field(default_factory=list)  # -m and -k that only leave tests out
    others: list[str] = field(default_factory=list)  # which may change a result


def sort_arguments(words: Sequence[str]) -> Arguments:
    """The neutral ones are dropped."""
    found = Arguments()
    for name, group in _groups(words):
        if not name:
            found.paths += group
        elif _SETUP.fullmatch(name):
            found.setup += group
        elif name in ("-m", "-k") and re.fullmatch(r"not \w+( and not \w+)*", group[-1]):
            found.exclusions += group
        elif not _NEUTRAL.fullmatch(name):
            found.others += group
    return found


def without_reports(words: Sequence[str]) -> tuple[str, ...]:
    """Less the options that only write files, often to folders that tox or CI would have made."""
    return tuple(word for name, group in _groups(words) if not _REPORTS.fullmatch(name) for word in group)


def _groups(words: Sequence[str]) -> Iterator[tuple[str, list[str]]]:
    """Each option's name and its words. A path has no name."""
    waiting = list(reversed(words))
    while waiting:
        word = waiting.pop()
        has_next = bool(waiting) and not waiting[-1].startswith("-")
        if not word.startswith("-"):
            yield "", [word]
        elif has_next and word in (*_VALUED.split(), "--cov"):
            yield word, [word, waiting.pop()]
        elif not word.startswith("--") and word[:2] in _VALUED.split():
            yield word[:2], [word]
        else:
            yield word.partition("=")[0], [word]
