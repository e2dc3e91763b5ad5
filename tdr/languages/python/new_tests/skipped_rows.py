"""Rows that a new test skips while its other rows pass. Trying them shows whether the skip hides a failure."""

import ast
import asyncio
from collections.abc import Collection, Mapping, Sequence

from tdr.languages.change import Change
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.python.newer_syntax.stand_ins import source_of
from tdr.languages.python.running.events import Skip
from tdr.languages.python.syntax import last_name, parse_afresh, span
from tdr.languages.results import RunRequest, family

_Place = tuple[str, int]


async def passing_unskipped(
    skipped: Collection[str], skips: Sequence[Skip], change: Change, runs: CodeRunner
) -> set[str]:
    """Those of the skipped tests that are such rows, and pass once the statement that skips them is taken out."""
    passing = set(map(family, (await runs.candidate_run()).passed()))
    rows = {test for test in skipped if family(test) != test and family(test) in passing}
    places = {skip.places[0] for skip in skips if skip.scope in rows and skip.places}
    contents = await change.mirror.read_many(change.candidate, {path for path, _ in places})
    files = await asyncio.to_thread(_without_skips, contents, places)
    if not files:
        return set()
    run = await runs.run(change.candidate, RunRequest(select=tuple(sorted(rows))), files)
    if run.broken:
        return set()
    return {test for test in rows & run.passed() if not run.tests[test].exception}


def _without_skips(contents: Mapping[str, bytes], places: Collection[_Place]) -> dict[str, str]:
    files = {}
    for path, content in contents.items():
        module = parse_afresh(content) or ast.Module([], [])
        statements = [node for node in ast.walk(module) if isinstance(node, ast.Expr)]
        skips = [each for each in statements if _is_a_skip_at(each, path, places)]
        for skip in skips:
            skip.value = ast.Constant(None)
        if skips:
            files[path] = source_of(module)
    return files


def _is_a_skip_at(statement: ast.Expr, path: str, places: Collection[_Place]) -> bool:
    return last_name(statement.value) == "skip" and any((path, line) in places for line in span(statement))
