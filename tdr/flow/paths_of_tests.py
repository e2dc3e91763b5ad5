"""Which of a job's test files to run, and what to name a new one."""

import itertools
import re
from collections.abc import Collection, Iterable

from tdr.languages.parts.guidance import Guidance
from tdr.languages.paths import is_test_module, may_hold_tests, numbered

HOLDOUT_MARK = "tdr_holdout"  # the Reviewer is asked to put it in the name of a file of held-out tests


def runnable(paths: Iterable[str]) -> list[str]:
    """Those of these test files that hold tests, as against their helpers and data."""
    code = [path for path in paths if may_hold_tests(path)]
    return [path for path in code if is_test_module(path)] or code


def new_test_path(subject: str, guidance: Guidance, existing: Collection[str]) -> str:
    """Where a new test file goes, named for the first words of its `subject`."""
    words = re.findall(r"[a-z0-9]+", subject.lower())
    return unused(guidance.test_file("_".join(words[:4])), existing)


def is_marked_held_out(path: str) -> bool:
    """In any language's way of writing a name."""
    return HOLDOUT_MARK.replace("_", "") in path.lower().replace("_", "")


def unused(path: str, taken: Collection[str]) -> str:
    """The path, numbered if it is taken, in a way that leaves it the name of a test file."""
    numbers = itertools.count(2)
    free = path
    while free in taken:
        free = numbered(path, next(numbers))
    return free
