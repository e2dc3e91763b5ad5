"""What the verifier lends to a language's part that must run the change's code."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Protocol

from tdr.languages.environments.environment import Environment
from tdr.languages.parts.runner import TestRunner
from tdr.languages.results import RunRequest, TestRun
from tdr.settings import Settings


class CodeRunner(Protocol):
    """The verifier's `TestRuns` is one."""

    @property
    def settings(self) -> Settings: ...

    @property
    def network(self) -> bool:
        """Whether the tests may reach the network."""

    @property
    def cores(self) -> int:
        """How many runs can usefully go on at once."""

    @property
    def turns(self) -> asyncio.Semaphore:
        """Held by whatever runs the repository's code."""

    def runner_for(self, path: str) -> TestRunner:
        """The one that runs the tests of this file."""

    def at_the_top(self, with_its_packages: bool) -> "CodeRunner":
        """One whose `environment` is this project's, for commands that start at the top of the repository."""

    async def environment(self) -> Environment:
        """The candidate's."""

    async def base_environment(self) -> Environment: ...

    async def environment_with(self, commit: str, packages: Sequence[str]) -> Environment:
        """The one in which this commit's tests run, with further packages from the project's own sources."""

    async def run(self, commit: str, request: RunRequest = ..., files: Mapping[str, str] = ...) -> TestRun:
        """A fresh run on a commit, with these files written over it."""

    async def base_run(self) -> TestRun: ...

    async def candidate_run(self) -> TestRun: ...
