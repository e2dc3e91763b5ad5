"""Line coverage from V8's own records, and from Vitest's Istanbul report."""

import json
import re
from bisect import bisect_left
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path
from urllib.parse import unquote

from tdr.documents import Json
from tdr.languages.javascript.files import PLAIN_JAVASCRIPT
from tdr.languages.javascript.running.launches import Launch
from tdr.languages.parts.runner import read_report
from tdr.languages.results import LineCoverage

_LEXEMES = re.compile(r"""'(?:\\.|[^'\\\n])*'|"(?:\\.|[^"\\\n])*"|`(?:\\.|[^`\\])*`|(//[^\n]*|/\*.*?\*/)""", re.DOTALL)
_CODE = re.compile(r"^[ \t})\];,]*(?:(?:else|finally|try)\b *)?(?:\{ *)?(?!(?:else|finally|try)\b)([^\s{})\];,])", re.M)
_TRANSPILER = re.compile(r"/node_modules/(tsx|ts-node|@swc-node|@swc|@babel/register|esbuild-register)/")


def measure(
    root: Path, paths: Iterable[str], launches: list[Launch], tests: Mapping[str, list[str]], tracked: Collection[str]
) -> dict[str, LineCoverage]:
    """`tests` are the ids in each test file. A file that only ran in another form, built or transpiled, is left out."""
    starts = {path: _starts(root / path) for path in paths if (root / path).is_file()}
    ran: dict[str, dict[int, set[str]]] = {path: {} for path in starts}
    loaded, altered = set[str](), set[str]()
    for scripts in _processes(launches):
        names = [unquote(s["url"].split("?")[0]).removeprefix("file://").removeprefix(f"{root}/") for s in scripts]
        owners = [test for name in names for test in tests.get(name, ())] or [""]  # with none, it is a subprocess
        loaded.update(names)
        if any(_TRANSPILER.search(script["url"]) for script in scripts):
            altered.update(name for name in names if not name.endswith(PLAIN_JAVASCRIPT))
        for name, script in zip(names, scripts, strict=True):
            for line in _lines_run(script, starts.get(name, {})):
                ran[name].setdefault(line, set()).update(owners)
    coverage = {
        path: LineCoverage(
            frozenset(hit), frozenset(starts[path].keys() - hit), {n: tuple(sorted(hit[n])) for n in hit}
        )
        for path, hit in ran.items()
    }
    for launch in launches:
        coverage = _with_istanbul(root, launch.folder / "istanbul/coverage-final.json", coverage)
    is_built = any(_is_product(root, name, tracked) for name in loaded)
    return {path: lines for path, lines in coverage.items() if path not in altered and (lines.ran or not is_built)}


def _is_product(root: Path, name: str, tracked: Collection[str]) -> bool:
    """Whether a script that ran is one that the test script made."""
    is_own = not name.startswith("/") and "node_modules/" not in name and name.endswith(PLAIN_JAVASCRIPT)
    return is_own and name not in tracked and (root / name).is_file()


def _processes(launches: list[Launch]) -> Iterator[list[Json]]:
    """V8's record of the scripts of each process."""
    for record in (file for launch in launches for file in launch.folder.glob("v8/coverage-*.json")):
        try:
            scripts = json.loads(read_report(record))["result"]
        except json.JSONDecodeError:
            continue  # its process was killed
        # Vitest rewrites what it loads, so the offsets are not the file's.
        if not any("/node_modules/vitest/" in script["url"] for script in scripts):
            yield scripts


def _lines_run(script: Json, starts: dict[int, int]) -> list[int]:
    """The narrowest range around a line's start has its count."""
    if not starts:
        return []
    lines, offsets = list(starts), list(starts.values())
    counts = [0] * len(lines)
    ranges = [each for function in script["functions"] for each in function["ranges"]]
    for each in sorted(ranges, key=lambda each: each["startOffset"] - each["endOffset"]):
        first, last = bisect_left(offsets, each["startOffset"]), bisect_left(offsets, each["endOffset"])
        counts[first:last] = [each["count"]] * (last - first)
    return [line for line, count in zip(lines, counts, strict=True) if count]


def _with_istanbul(root: Path, report: Path, others: dict[str, LineCoverage]) -> dict[str, LineCoverage]:
    """Vitest's statements, if it reported any, with the lines that subprocesses ran."""
    merged = dict(others)
    for name, data in json.loads(read_report(report) or b"{}").items():
        if (path := name.removeprefix(f"{root}/")) in others:
            counts = [(place["start"]["line"], data["s"][key]) for key, place in data["statementMap"].items()]
            every = frozenset(line for line, _ in counts)
            ran = every & others[path].ran.union(line for line, count in counts if count)
            merged[path] = LineCoverage(ran, every - ran, others[path].tests)
    return merged


def _starts(file: Path) -> dict[int, int]:
    """For each line with code, where that code starts, in the UTF-16 units that V8 counts."""
    text = re.sub("[\U00010000-\U0010ffff]", "__", file.read_bytes().decode("utf-8-sig", errors="replace"))
    text = _LEXEMES.sub(lambda m: re.sub(r"[^\n]", " ", m[0]) if m[1] else m[0], text)
    ends = [match.start() for match in re.finditer("\n", text)]
    return {bisect_left(ends, match.start()) + 1: match.start(1) for match in _CODE.finditer(text)}
