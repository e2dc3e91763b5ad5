"""The code that cannot run here, as it stands under a condition on the platform or the interpreter."""

import ast
import asyncio
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from tdr.languages.parts.runner import read_report
from tdr.languages.python.new_tests import platforms
from tdr.languages.python.new_tests.evaluation import IMPORT_DEPTH, Evaluator, Namespace, imported_files
from tdr.languages.python.syntax import span
from tdr.languages.results import TestRun
from tdr.workspace.tree import Tree


async def with_other_platforms(run: TestRun, tree: Tree, python: str) -> TestRun:
    """The run, with such code moved from the `missed` lines of its coverage to `elsewhere`."""
    return await asyncio.to_thread(_with_other_platforms, run, tree.path, await tree.paths(), python)


def lines_for_elsewhere(path: str, sources: Mapping[str, bytes], version: platforms.Version) -> set[int]:
    """`sources` has the file, and those that it takes names from."""
    names = Namespace(path, sources)
    here = Evaluator(names, platforms.this_platform(version))
    others = [*platforms.other_platforms_and_newer_versions(version), *platforms.older_versions(version)]
    lines: set[int] = set()
    for condition, needed, block in _guarded_blocks(names.tree):
        may_run = (needed, None)
        if not block or here.truth(condition) in may_run:
            continue
        if any(Evaluator(names, facts).truth(condition) in may_run for facts in others):
            lines.update(line for statement in block for line in _all_lines(statement))
    return lines


def _with_other_platforms(run: TestRun, root: Path, paths: Collection[str], python: str) -> TestRun:
    coverage = dict(run.coverage)
    for path, measured in run.coverage.items():
        if measured.missed:
            lines = lines_for_elsewhere(path, _with_imported(path, root, paths), platforms.version_from(python))
            elsewhere = frozenset(lines - measured.ran)
            coverage[path] = replace(measured, missed=measured.missed - elsewhere, elsewhere=elsewhere)
    return replace(run, coverage=coverage)


def _with_imported(path: str, root: Path, paths: Collection[str]) -> dict[str, bytes]:
    sources = {path: read_report(root / path)}
    for _ in range(IMPORT_DEPTH):
        unread = imported_files(sources.values(), paths) - sources.keys()
        sources |= {other: read_report(root / other) for other in unread}
    return sources


def _guarded_blocks(module: ast.Module) -> Iterator[tuple[ast.expr, bool, list[ast.stmt]]]:
    """Each condition, a value of it, and statements that run only if it has that value."""
    for node in ast.walk(module):
        for name in ("body", "orelse"):
            block = getattr(node, name, None)
            if isinstance(block, list):
                yield from _guarded_in(block)


def _guarded_in(block: list[ast.stmt]) -> Iterator[tuple[ast.expr, bool, list[ast.stmt]]]:
    for following, statement in enumerate(block, 1):
        if isinstance(statement, ast.Assert):
            yield statement.test, True, block[following:]
        if not isinstance(statement, ast.If):
            continue
        yield statement.test, True, statement.body
        yield statement.test, False, statement.orelse
        if isinstance(statement.body[-1], ast.Return | ast.Raise | ast.Continue):
            yield statement.test, False, block[following:]


def _all_lines(statement: ast.stmt) -> range:
    first = min(node.lineno for node in [statement, *getattr(statement, "decorator_list", [])])
    return range(first, span(statement).stop)
