"""Reading what a build left: the tests' JUnit XML, and the compiler's errors."""

import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from tdr.languages.custom.junit import read_junit
from tdr.languages.java.classes import ClassFiles
from tdr.languages.parts.runner import read_report
from tdr.languages.results import Cause, TestResult
from tdr.languages.shared.mutation.trials import NOT_COMPILED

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
    classes = ClassFiles(root)
    tests: dict[str, TestResult] = {}
    for report in report_files(root, pattern):
        for name, result in read_junit(read_report(report)).items():
            test, file = _id_of(name, report, classes)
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


def _id_of(name: str, report: Path, classes: ClassFiles) -> tuple[str, str]:
    """With the test's file. `name` is a class and a test. Where a class has a title, its report is named for it."""
    group, _, own_name = name.partition("::")
    own_name = _PARAMETER_TYPES.sub(r"\1", own_name) or "(as a whole)"
    for full_name in (group, report.stem.removeprefix("TEST-")):
        outer, *inner = full_name.split("$")
        file = classes.source_of(outer, near=report)
        if file:
            path = file.relative_to(classes.root).as_posix()
            return "::".join([path, *inner, own_name]), path
    return f"{group}::{own_name}", ""
