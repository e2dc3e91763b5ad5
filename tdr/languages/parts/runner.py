"""What the verifier needs from a language."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from tdr.languages.python import project_command
from tdr.languages.results import RunRequest, TestRun
from tdr.settings import Settings

if TYPE_CHECKING:
    from tdr.languages.environments.environment import Environment
    from tdr.verify.context import Context
    from tdr.verify.layer import LayerReport
    from tdr.workspace.tree import Tree

MAX_REPORT_MIB = 64

# The files that `detect` may read.
PYTEST_SETTINGS = ("pyproject.toml", "setup.cfg", "tox.ini", "pytest.ini", ".pytest.ini", "pytest.toml")
MARKERS = ("package.json", "manage.py", *PYTEST_SETTINGS, *project_command.FILES)


@dataclass(frozen=True)
class ProjectFiles:
    """A repository as far as detection sees it: the base's, or the candidate's if the base has no tests."""

    paths: Collection[str]
    markers: Mapping[str, bytes]  # the contents of those MARKERS that exist
    settings: Settings


class TestRunner(Protocol):
    """A frozen dataclass: its `repr` is part of the key of cached runs.

    Its module has `detect(project: Project) -> Adapter | None`, and is listed in `adapters.LANGUAGES`.
    """

    @property
    def name(self) -> str:
        """The runner, for people: "pytest"."""

    @property
    def command(self) -> str:
        """Shell text with which a person or a model runs the tests."""

    @property
    def suffixes(self) -> tuple[str, ...]:
        """Of the source files that it can cover and mutate. With none, it is asked for neither."""

    @property
    def shuffles(self) -> bool:
        """Whether it obeys `Request.seed`."""

    async def run(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        """Run the tests in a disposable tree, which it may write to. Whatever the tests do, it returns a Run."""

    async def mutate(self, context: Context) -> LayerReport:
        """The `mutation` layer for this language."""


class TooLarge(ValueError):
    """A file that a run left is over the limit."""


def read_report(file: Path) -> bytes:
    """A file that a run left. Nothing if it is missing, or if the tests put a link or a pipe in its place."""
    if not file.is_file() or file.is_symlink():
        return b""
    if (size := file.stat().st_size) > MAX_REPORT_MIB << 20:
        raise TooLarge(f"the report has {size >> 20} MiB, and the limit is {MAX_REPORT_MIB} MiB")
    return file.read_bytes()


class RunnerFinder(Protocol):
    pass
