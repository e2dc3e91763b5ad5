"""A repository's environment, and commands run in it."""

import asyncio
import subprocess
import sys

from tdr.languages.environments.building import environment_of
from tdr.languages.python.environment.language_environment import python_in
from tdr.sandbox import Sandbox
from tdr.settings import Settings
from tdr.workspace.workspace import Workspace
from tests.support.repos import mirror_of, write


class RepoEnv:
    def __init__(self, repo, level="auto", **settings):
        self.repo, self.level, self.settings = repo, level, Settings.parse(settings)
        self.mirror, self.base = mirror_of(repo)

    async def environment(self, *dependencies):
        sandbox = self.level if isinstance(self.level, Sandbox) else await Sandbox.open(self.level)
        return await environment_of(Workspace(self.mirror, sandbox, self.repo), self.base, self.settings, dependencies)

    def run(self, script, change=None, dependencies=()):
        """A script's output in the base's environment, on the base with a change."""

        async def work():
            environment = await self.environment(*dependencies)
            candidate = await self.mirror.amend(self.base, change, "Change") if change else self.base
            async with environment.tree(candidate) as tree:
                result = await environment.run(["sh", "-c", script], tree)
                self.changed = [c.path for c in await self.mirror.changes(candidate, await tree.snapshot("After"))]
            return result.output.strip()

        return asyncio.run(work())


def python_of(repo_env):
    return python_in(asyncio.run(repo_env.environment()))


def users_venv(repo, files):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", repo / ".venv"], check=True)
    write(next(repo.glob(".venv/lib/*/site-packages")), files)
