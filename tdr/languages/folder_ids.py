"""Paths and test ids on their way between the repository and a project in one of its folders."""

import shlex
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial

from tdr.languages.results import WHOLE_SUITE, RunRequest, TestResult, TestRun
from tdr.workspace.subfolder import TOP, in_repository, is_within, seen_from


def id_in_repository(root: str, test: str) -> str:
    """An id that names no file gets the folder too, so that two projects' tests are told apart."""
    if root == TOP or test in ("", WHOLE_SUITE):
        return test
    path, colons, name = test.partition("::")
    if path.startswith("../"):
        return in_repository(root, path) + colons + name
    return f"{root}/{test}"


def ids_within(root: str, tests: Iterable[str]) -> tuple[str, ...]:
    """Those of these paths or ids that are in the folder, as its project spells them."""
    inside = [test.removeprefix("./") for test in tests]
    return tuple(test.removeprefix(f"{root}/") for test in inside if test != root and is_within(root, test))


def command_at(root: str, command: str) -> str:
    """As it is typed at the top of the repository."""
    if root == TOP or not command:
        return command
    folder = f"./{root}" if root.startswith("-") else root
    return f"(cd {shlex.quote(folder)} && {command})"


def said_of(root: str, text: str) -> str:
    """With the project that it is about."""
    return f"In {root}: {text}" if text and root != TOP else text


def request_at(root: str, request: RunRequest, select: Iterable[str]) -> RunRequest:
    """`select` is the project's share of the tests. Not every runner can repeat them, so none does."""
    cover, origins = ids_within(root, request.cover), ids_within(root, request.origins)
    return replace(request, select=ids_within(root, select), cover=cover, origins=origins, repeat=1)


def files_at(root: str, files: Iterable[tuple[str, str]]) -> dict[str, str]:
    return {seen_from(root, path): content for path, content in files}


def run_in_repository(root: str, run: TestRun) -> TestRun:
    if root == TOP:
        return run
    spell = partial(id_in_repository, root)
    coverage = {}
    for path, lines in run.coverage.items():
        tests = {line: tuple(map(spell, ids)) for line, ids in lines.tests.items()}
        coverage[spell(path)] = replace(lines, tests=tests)
    return replace(
        run,
        command=command_at(root, run.command),
        tests={spell(test): _result(case, spell) for test, case in run.tests.items()},
        errors={spell(path): _result(case, spell) for path, case in run.errors.items()},
        tries={spell(test): passes for test, passes in run.tries.items()},
        coverage=coverage,
        unbuilt={spell(path): parts for path, parts in run.unbuilt.items()},
        rewrote=tuple(map(spell, run.rewrote)),
        broken=run.broken and f"in {root}, {run.broken}",
        output=run.output and f"In {root}:\n{run.output}\n",
    )


def _result(case: TestResult, spell: Callable[[str], str]) -> TestResult:
    return replace(case, file=spell(case.file), raised_in=spell(case.raised_in))
