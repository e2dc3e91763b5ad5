"""Reading JUnit XML."""

import functools
import io
from collections import Counter
from collections.abc import Callable, Iterator
from xml.etree.ElementTree import Element, ParseError, iterparse

from tdr.languages.registry import from_every_language
from tdr.languages.results import TestResult, TestStatus
from tdr.text import clip

_MARKS: dict[str, TestStatus] = {"failure": "failed", "error": "error", "skipped": "skipped"}
_HARMLESS_MARKS = frozenset(("system-out", "system-err", "properties", "flakyFailure", "flakyError"))
# The words that writers put in a case's `status` or `result`. Any other is no pass.
_STATUSES: dict[str, TestStatus] = {
    **dict.fromkeys(("", "run", "completed", "pass", "passed", "success", "successful", "ok"), "passed"),
    **dict.fromkeys(("fail", "failed", "failure"), "failed"),
    **dict.fromkeys(("error", "errored", "broken", "timeout", "timedout", "crashed", "aborted"), "error"),
}
_SUITES = ("testsuites", "testsuite")


def read_junit(data: bytes, is_file: Callable[[str], bool] = lambda path: False) -> dict[str, TestResult]:
    """Each test by id. `is_file` says which paths the tree has. ValueError if the report is unreadable or partial."""
    tests: dict[str, TestResult] = {}
    seen = Counter[str]()
    claims_failures = False
    file_of = functools.cache(functools.partial(_file_of, is_file))
    for element, suite in _elements(data):
        if element.tag in _SUITES:
            claims_failures |= any(element.get(key, "0") not in ("0", "") for key in ("failures", "errors"))
            continue
        group = element.get("classname", "")
        file = file_of(element.get("file") or suite.get("file", ""), group)
        own_name = element.get("name", "") if element.tag == "testcase" else f"{suite.get('name', '')} (as a whole)"
        name = "::".join(dict.fromkeys(filter(None, [file, group, own_name])))
        seen[name] += 1
        if seen[name] > 1:
            name = f"{name}[{seen[name]}]"
        tests[name] = _case(element, file)
    if claims_failures and all(case.outcome == "passed" for case in tests.values()):
        raise ValueError("it counts failures, and lists none")
    return tests


def _elements(data: bytes) -> Iterator[tuple[Element, Element]]:
    """Each suite, case, and failure outside any case, with the suite around it. They are dropped once read."""
    above: list[Element] = []
    try:
        for event, element in iterparse(io.BytesIO(data), ("start", "end")):
            if event == "start":
                if not above and element.tag not in _SUITES:
                    raise ValueError(f"it is not JUnit XML, but <{element.tag}>")
                above.append(element)
                continue
            above.pop()
            parent = above[-1] if above else element
            if element.tag in (*_SUITES, "testcase") or (element.tag in ("failure", "error") and parent.tag in _SUITES):
                yield element, parent
                element.clear()
    except (ParseError, LookupError) as error:
        raise ValueError(f"it is not XML ({error})") from None


def _case(element: Element, file: str) -> TestResult:
    marks = [part for part in (element, *element) if part.tag in _MARKS]
    if marks:
        mark = min(marks, key=lambda part: part.tag == "skipped")
        message = clip((mark.get("message") or mark.text or "").strip(), 1500)
        return TestResult(_MARKS[mark.tag], file, message, mark.get("type", ""))
    for status in (element.get("status", ""), element.get("result", "")):
        outcome = _STATUSES.get(status.strip().lower(), "skipped")
        if outcome != "passed":
            return TestResult(outcome, file, f'its status is "{clip(status, 100)}"')
    for part in element:
        if part.tag not in _HARMLESS_MARKS and part.tag != "testcase":
            return TestResult("skipped", file, f"it is marked <{part.tag}>, which TDR does not take for a pass")
    return TestResult("passed", file)


def _file_of(is_file: Callable[[str], bool], named: str, group: str) -> str:
    for guess in (named.removeprefix("./"), group, *_class_files(group)):
        if guess and is_file(guess):
            return guess
    return ""


def _class_files(group: str) -> list[str]:
    """The files that a dotted class name may stand for."""
    parts = group.split(".")[:20]
    stems = ["/".join(parts[:n]) for n in range(len(parts), 0, -1)]
    forms = from_every_language(lambda files: files.class_files)
    return [form.format(stem) for stem in stems for form in forms]
