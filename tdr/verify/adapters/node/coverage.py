"""Line coverage from V8's own records, and from Vitest's Istanbul report."""

import json
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from urllib.parse import unquote

from tdr.verify.adapters.base import read_left
from tdr.verify.runs import Lines

_LEXEMES = re.compile(r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"|`(?:\\.|[^`\\])*`|(//[^\n]*|/\*.*?\*/)""", re.DOTALL)
_CODE = re.compile(r"^[ \t})\];,]*(?:(?:else|finally|try)\b *)?(?:\{ *)?(?!(?:else|finally|try)\b)([^\s{})\];,])", re.M)


def from_v8(root: Path, paths: Iterable[str], folder: Path, tests: Mapping[str, list[str]]) -> dict[str, Lines]:
    """One record a process. `tests` are the ids in each test file; a record with no such file is a subprocess's."""
    starts = {path: _starts(root / path) for path in paths if (root / path).is_file()}
    ran: dict[str, dict[int, set[str]]] = {path: {} for path in starts}
    for record in folder.glob("coverage-*.json"):
        try:
            scripts = json.loads(read_left(record))["result"]
        except ValueError:
            continue  # its process was killed
        if any("/node_modules/vitest/" in script["url"] for script in scripts):
            continue  # Vitest rewrites what it loads, so the offsets are not the file's
        names = [unquote(s["url"].split("?")[0]).removeprefix("file://").removeprefix(f"{root}/") for s in scripts]
        owners = [test for name in names for test in tests.get(name, ())] or [""]
        for name, script in zip(names, scripts, strict=True):
            ranges = [each for function in script["functions"] for each in function["ranges"]]
            for line, offset in starts.get(name, {}).items():
                around = [r for r in reversed(ranges) if r["startOffset"] <= offset < r["endOffset"]]
                if around and min(around, key=lambda r: r["endOffset"] - r["startOffset"])["count"]:
                    ran[name].setdefault(line, set()).update(owners)
    return {
        path: Lines(frozenset(hit), frozenset(starts[path].keys() - hit), {n: tuple(sorted(hit[n])) for n in hit})
        for path, hit in ran.items()
    }


def with_istanbul(root: Path, report: Path, others: dict[str, Lines]) -> dict[str, Lines]:
    """Vitest's statements, if it reported any, with the lines that subprocesses ran."""
    merged = dict(others)
    for name, data in json.loads(read_left(report) or b"{}").items():
        if (path := name.removeprefix(f"{root}/")) in others:
            counts = [(place["start"]["line"], data["s"][key]) for key, place in data["statementMap"].items()]
            every = frozenset(line for line, _ in counts)
            ran = every & others[path].ran.union(line for line, count in counts if count)
            merged[path] = Lines(ran, every - ran, others[path].tests)
    return merged


def _starts(file: Path) -> dict[int, int]:
    """For each line with code, where that code starts, in the UTF-16 units that V8 counts."""
    text = re.sub("[\U00010000-\U0010ffff]", "__", file.read_bytes().decode("utf-8-sig", errors="replace"))
    text = _LEXEMES.sub(lambda m: re.sub(r"[^\n]", " ", m[0]) if m[1] else m[0], text)
    return {text.count("\n", 0, match.start()) + 1: match.start(1) for match in _CODE.finditer(text)}
