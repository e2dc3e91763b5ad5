"""Python, through pytest: its own tests, unittest's and Django's."""

from __future__ import annotations

import asyncio
import json
import re
import secrets
import shlex
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from tdr.documents import Json
from tdr.errors import InputError
from tdr.languages.identify import language_name
from tdr.languages.parts.runner import PYTEST_SETTINGS, ProjectFiles, TestRunner, TooLarge, read_report
from tdr.languages.paths import is_test_code
from tdr.languages.python.project_command import Command, Step, find_command, read_setting
from tdr.languages.python.project_command.options import sort_arguments, without_reports
from tdr.languages.python.project_command.steps import ROOT, variables_at
from tdr.languages.python.running.report import Events, Forged, Skip
from tdr.languages.results import RunRequest, TestRun, cut_short, file_of
from tdr.sandbox.scratch import scratch_folder
from tdr.text import clip
from tdr.workspace.tree import Tree

if TYPE_CHECKING:
    from tdr.languages.environments.environment import Environment
    from tdr.verify.context import Context
    from tdr.verify.layer import LayerReport

PROBE = Path(__file__).parent / "probe"
_DJANGO_SETTINGS = re.compile(r"""DJANGO_SETTINGS_MODULE["'](?:\s*,|\]\s*=)\s*["']([\w.]+)""")
_OWN_INTERPRETER = re.compile(r"(^|\s)(/\S*/python|python3\.\d|pypy|--(python|with)[ =])")
_MAX_PATHS = 500  # on a command line; the probe selects too


def detect(project: ProjectFiles) -> PytestAdapter | None:
    """A project with Python tests, with no tests at all, or whose `test` setting starts with pytest or unittest."""
    if project.settings.test:
        return _from_setting(project, project.settings.test)
    tests = [path for path in project.paths if is_test_code(path)]
    if tests and not any(path.endswith(".py") for path in tests):
        return None
    own = find_command(project.paths, project.markers, project.settings.env)
    calls = (step for step in own.steps if step.kind in ("pytest", "unittest") and step.folder == ".")
    first = next(calls, Step("pytest", ()))
    options = _from_root(sort_arguments(first.arguments).setup)
    return PytestAdapter(options, _django_settings(project, first), first.variables, own=own)


def _from_setting(project: ProjectFiles, text: str) -> PytestAdapter | None:
    """None if it prepares something first, chooses its interpreter, or has a report and several programs."""
    own = read_setting(text, project.paths, project.markers, project.settings.env)
    first = next((step for step in own.steps if step.kind != "linter"), None)
    if not first or _OWN_INTERPRETER.search(text):
        return None
    rest = list(own.steps)
    rest.remove(first)
    if first.kind not in ("pytest", "unittest") or first.folder != "." or (rest and "{report}" in text):
        _check_quotes(text)
        return None
    django = _django_settings(project, first)
    if first.kind == "unittest":
        return PytestAdapter((), django, first.variables, own=own)
    options = _from_root(without_reports(first.arguments))
    return PytestAdapter(options, django, first.variables, own=replace(own, steps=tuple(rest)))


def _from_root(arguments: Iterable[str]) -> tuple[str, ...]:
    return tuple(word.replace(ROOT, ".") for word in arguments)


def _check_quotes(text: str) -> None:
    try:
        shlex.split(text if re.match(r"(python3? -m )?pytest ", text) else "")
    except ValueError:
        raise InputError(f'The "test" setting has a quote that is never closed: {text}. Mend it in tdr.json.') from None


def _django_settings(project: ProjectFiles, call: Step) -> str:
    """The module that the project's own script names, unless pytest is told of one."""
    told = any(b"DJANGO_SETTINGS_MODULE" in project.markers.get(path, b"") for path in PYTEST_SETTINGS)
    if told or "DJANGO_SETTINGS_MODULE" in {*project.settings.env, *dict(call.variables)}:
        return ""
    scripts = (project.markers.get(path, b"").decode(errors="replace") for path in ("runtests.py", "manage.py"))
    found = _DJANGO_SETTINGS.search("\n".join(scripts))
    return found[1] if found else ""


def pytest_of(adapter: TestRunner) -> PytestAdapter | None:
    """The adapter, or that part of it which runs pytest."""
    parts = getattr(adapter, "parts", (adapter,))
    return next((part for part in parts if isinstance(part, PytestAdapter)), None)


@dataclass(frozen=True)
class PytestAdapter:
    options: tuple[str, ...] = ()  # from the project's command; `probe.calm` has those that tame the project's own
    django: str = ""  # the settings module
    exported: tuple[tuple[str, str], ...] = ()  # the variables that the project's command sets
    folder: str = "."  # where pytest starts; the ids of its tests are relative to it
    own: Command = field(default=Command(), repr=False)  # for the layer `own_command`; no run depends on it

    suffixes = (".py",)
    shuffles = True

    @property
    def name(self) -> str:
        return "Django" if self.django else "pytest"

    @property
    def command(self) -> str:
        if self.django:
            script = ["runtests.py"] if self.own.source == "runtests.py" else ["manage.py", "test"]
            return self._as_typed("python", *script)
        return self._as_typed("python", "-m", "pytest", "-q", *self.options)

    def _as_typed(self, *words: str) -> str:
        return Step("pytest", words, variables=self.exported, folder=self.folder).text

    @property
    def variables(self) -> dict[str, str]:
        """For a process that starts in the tree's root."""
        return self._variables_at(".")

    def _variables_at(self, root: str) -> dict[str, str]:
        return ({"DJANGO_SETTINGS_MODULE": self.django} if self.django else {}) | variables_at(root, self.exported)

    async def run(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        run, _ = await self.observe(environment, tree, request)
        return run

    async def observe(
        self, environment: Environment, tree: Tree, request: RunRequest, closely: bool = False
    ) -> tuple[TestRun, list[Skip]]:
        """With `closely`, the project's filters are lifted, and each skip comes back with the places that made it."""
        paths = _paths_to_collect(request, tree)
        arguments = ["-q", "--tb=short", "--color=no", *self.options, "--maxfail=0"]
        arguments += paths if len(paths) < _MAX_PATHS else []
        run = TestRun(command=self._as_typed("python", "-m", "pytest", *arguments))
        if request.select and not paths:
            return run, []
        with scratch_folder() as folder:
            shutil.copytree(PROBE, folder / "tdr_probe")
            token, report = secrets.token_hex(8), folder / "report"
            asked = _for_probe(request, tree) | {"token": token, "report": str(report)}
            result = await environment.run(
                [
                    "python",
                    str(folder / "tdr_probe/__main__.py"),
                    *(w.replace(ROOT, str(tree.path)) for w in arguments),
                ],
                tree,
                network=request.network,
                env={"PYTHONHASHSEED": str(request.seed or 0)} | self._variables_at(str(tree.path)),
                write=[folder],
                stdin=json.dumps(asked | {"folder": self.folder, "closely": closely}).encode(),
            )
            run = replace(run, output=clip(result.output.replace(f"{tree.path}/", ""), 12_000), seconds=result.seconds)
            try:
                events = await asyncio.to_thread(lambda: Events.read(read_report(report), token))
            except TooLarge as error:
                return replace(run, broken=str(error)), []
            except Forged:
                return replace(run, broken="something other than the test runner wrote to the report"), []
        return events.fill(run, cut_short(result.ended, result.status), whole=not request.select), events.skips

    async def mutate(self, context: Context) -> LayerReport:
        from tdr.languages.python.mutation.engine import mutate

        return await mutate(context, self)


def _paths_to_collect(request: RunRequest, tree: Tree) -> list[str]:
    """pytest refuses to start if it is given a file that it cannot collect, such as a test's data."""
    runnable = (n for n in request.select if "::" in n or n.endswith((".py", ".rst")) or (tree.path / n).is_dir())
    named = dict.fromkeys(file_of(name).removeprefix("./") for name in runnable)
    return [f"./{path}" for path in named if (tree.path / path).exists()]


def _for_probe(request: RunRequest, tree: Tree) -> Json:
    select = [name.removeprefix("./") for name in request.select]
    return vars(request) | {
        "select": [] if "." in select else [*select, *(f"{name.rstrip('/')}/" for name in select)],
        "origins": {path: _module_names(path, tree) for path in request.origins if path.endswith(".py")},
        "scripts": [path for path in request.origins if _is_script(path, tree)],
    }


def _is_script(path: str, tree: Tree) -> bool:
    """Whether only its `#!` line tells that a file is Python."""
    file = tree.path / path
    if language_name(path) or file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as script:
        return language_name(path, script.readline(300)) == "python"


def _module_names(path: str, tree: Tree) -> list[str]:
    """What a file is imported as: from the root, from `src`, or from its package's folder."""
    parts = PurePosixPath(path.removesuffix(".py").removesuffix("/__init__")).parts
    starts = {1 if path.startswith(("src/", "lib/")) else 0}
    starts |= set([n for n in range(len(parts)) if tree.path.joinpath(*parts[: n + 1], "__init__.py").exists()][:1])
    return [".".join(parts[n:]) for n in starts if parts[n:] and parts[n] not in sys.stdlib_module_names]
