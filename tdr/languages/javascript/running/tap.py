"""Reading the TAP of node-tap, in which each file is a subtest and each test a subtest of that."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field

from tdr.languages.javascript.running.rows import WHOLE_FILE, LastLine, Row

_POINT = re.compile(r"((?: {4})*)(ok|not ok)\b(?: \d+)?(?: -)? ?((?:[^#\\]|\\.)*?)(?: ?# ?(.*?))?( \{)?")
_PLAN = re.compile(r"1\.\.(\d+)")
_MESSAGE_LINES = 30


@dataclass
class _Point:
    """A test, or one of its assertions."""

    name: str
    ok: bool
    remark: str  # after its `#`
    parts: list["_Point"]
    details: list[str] = field(default_factory=list)  # the lines of its YAML

    @property
    def is_excused(self) -> bool:
        return self.remark.upper().startswith(("SKIP", "TODO"))

    @property
    def is_test(self) -> bool:
        return bool(self.parts) or self.is_excused or self.remark.startswith("time=")


def read_tap(text: str, folder: str) -> tuple[list[Row], LastLine]:
    """The files' names are relative to the `folder`."""
    lines = text.split("\n")
    files = _points(lines)
    rows = [row for file in files for row in _file_rows(file, posixpath.normpath(posixpath.join(folder, file.name)))]
    plans = [int(plan[1]) for plan in map(_PLAN.match, lines) if plan]
    return rows, LastLine(end=plans == [len(files)])


def _points(lines: list[str]) -> list[_Point]:
    """A test's parts stand before it, further in; or after it, if its line ends with a brace."""
    waiting: dict[int, list[_Point]] = defaultdict(list)  # by depth
    last, end_of_details = _Point("", True, "", []), ""
    for line in lines:
        match = _POINT.fullmatch(line)
        if end_of_details:
            last.details.append(line.strip())
            end_of_details = "" if line == end_of_details else end_of_details
        elif line.strip() == "---":
            end_of_details = line.replace("---", "...")
        elif line.strip() == "}" and waiting[line.index("}") // 4]:
            depth = line.index("}") // 4
            waiting[depth][-1].parts += waiting.pop(depth + 1, [])
        elif match:
            depth = len(match[1]) // 4
            name = re.sub(r"\\([#\\])", r"\1", match[3])
            last = _Point(name, match[2] == "ok", match[4] or "", waiting.pop(depth + 1, []))
            waiting[depth].append(last)
    return waiting[0]


def _file_rows(file: _Point, path: str) -> list[Row]:
    """Assertions outside any test are one test between them."""
    rows = [row for test in file.parts if test.is_test for row in _test_rows(test, path, test.name)]
    assertions = [part for part in file.parts if not part.is_test]
    if assertions or file.is_excused:
        whole = _Point("", all(each.ok for each in assertions), file.remark, assertions)
        rows.append(_row(whole, path, WHOLE_FILE))
    if not file.ok and not any(row.status == "failed" for row in rows):
        rows.append(_row(file, path, ""))
    return rows


def _test_rows(test: _Point, path: str, name: str) -> Iterator[Row]:
    for part in test.parts:
        if part.is_test:
            yield from _test_rows(part, path, f"{name} > {part.name}")
    yield _row(test, path, name)


def _row(test: _Point, path: str, name: str) -> Row:
    if test.ok or test.is_excused:
        return Row(file=path, name=name, status="skipped" if test.is_excused else "passed")
    failure = next((part for part in test.parts if not part.ok and not part.is_excused), test)
    raised = [line.removeprefix("type: ") for line in failure.details if line.startswith("type: ")]
    exception = raised[0] if raised else "AssertionError"
    message = "\n".join([f"{exception}: {failure.name}", *failure.details[:_MESSAGE_LINES]])
    return Row(file=path, name=name, status="failed", message=message[:2000])
