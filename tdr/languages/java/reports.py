"""Reading what a build left: the tests' JUnit XML, and the compiler's errors."""

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from tdr.languages.custom.junit import read_junit
from tdr.languages.parts.runner import read_report
from tdr.languages.results import Cause, TestResult
from tdr.languages.shared.mutation.trials import NOT_COMPILED

_SUFFIXES = (".java", ".kt", ".groovy", ".scala")
_HOLD_COPIES = {"src", "classes", "test-classes", "resources"}  # a report in one of these is a test's data
_PARAMETER_TYPES = re.compile(r"^(\w+)[({][\w\s,.$\[\]]*[)}]")
# As Maven and as javac itself write them.
_ERROR = re.compile(r"^(?:\[ERROR\] (/.+\.java):\[(\d+),\d+\]|(/.+\.java):(\d+): error:) (.*)", re.MULTILINE)
_SYMBOL = re.compile(r"symbol: +\w+ (?:<.*>)?([\w$]+)")
_MOST_ERRORS = 5  # of one file
_MISSING = ("cannot find symbol", "does not exist")


def report_files(root: Path, pattern: str) -> list[Path]:
    return sorted(file for file in root.glob(pattern) if _HOLD_COPIES.isdisjoint(file.relative_to(root).parts))


def read_reports(root: Path, pattern: str) -> dict[str, TestResult]:
    """By id, such as `src/test/java/a/CartTest.java::adds`. Raises ValueError."""
    classes = _ClassFiles(root)
    tests: dict[str, TestResult] = {}
    for report in report_files(root, pattern):
        for name, result in read_junit(read_report(report)).items():
            test, file = classes.id_of(name, report)
            if test not in tests or tests[test].outcome == "passed":  # a build may run a class twice
                tests[test] = replace(result, file=file, exception=_short_name(result.exception))
    return tests


def compile_errors(output: str, root: Path) -> dict[str, TestResult]:
    """By file, with a line for each of its first errors. Maven prints them all twice."""
    found = list(_ERROR.finditer(output))
    ends = [error.start() for error in found[1:]] + [len(output)]
    lines: dict[str, list[str]] = defaultdict(list)
    for error, end in zip(found, ends, strict=False):
        symbol = _SYMBOL.search(output, error.end(), end)
        said = f"{error[5]} {symbol[1]}" if symbol else error[5]
        path = os.path.relpath(error[1] or error[3], root)
        lines[path].append(f"it does not compile: {said}, at line {error[2] or error[4]}")
    return {path: _not_compiled(path, list(dict.fromkeys(said))) for path, said in lines.items()}


def _not_compiled(path: str, lines: list[str]) -> TestResult:
    cause = Cause.MISSING_NAME if any(words in lines[0] for words in _MISSING) else Cause.OTHER
    return TestResult("error", path, "\n".join(lines[:_MOST_ERRORS]), NOT_COMPILED, cause=cause, raised_in=path)


def _short_name(exception: str) -> str:
    return exception.rpartition(".")[2]


@dataclass
class _ClassFiles:
    root: Path
    _by_stem: dict[str, list[Path]] = field(default_factory=lambda: defaultdict(list))

    def __post_init__(self) -> None:
        for folder, _, names in os.walk(self.root):
            for name in names:
                if name.endswith(_SUFFIXES):
                    self._by_stem[name.rpartition(".")[0]].append(Path(folder, name))

    def id_of(self, name: str, report: Path) -> tuple[str, str]:
        """With the test's file. `name` is a class and a test. Where a class has a title, its report is named for it."""
        group, _, own_name = name.partition("::")
        own_name = _PARAMETER_TYPES.sub(r"\1", own_name) or "(as a whole)"
        for full_name in (group, report.stem.removeprefix("TEST-")):
            outer, *inner = full_name.split("$")
            file = max(self._files_of(outer), key=lambda file: _nearness(file, report), default=None)
            if file:
                path = file.relative_to(self.root).as_posix()
                return "::".join([path, *inner, own_name]), path
        return f"{group}::{own_name}", ""

    def _files_of(self, name: str) -> Iterator[Path]:
        parts = tuple(name.split("."))
        return (file for file in sorted(self._by_stem[parts[-1]]) if file.with_suffix("").parts[-len(parts) :] == parts)


def _nearness(file: Path, report: Path) -> int:
    """Two modules may each have a class of one name."""
    return len(os.path.commonpath([file, report]))
