"""Running agents, and programs that stand in for them, in the real sandbox with a scratch home folder."""

import asyncio
import json
import os
import shlex
from pathlib import Path

from tdr.home import cache_dir
from tdr.languages.environments.building import environment_of
from tdr.sandbox import Sandbox
from tdr.settings import Settings
from tdr.workspace.mirror import Mirror
from tdr.workspace.workspace import Workspace
from tests.support.repos import git, make_repo

_THE_USERS = ("CLAUDE_", "CODEX_", "ANTHROPIC_", "MSWEA_", "AIDER_", "AWS_", "GOOGLE_", "VERTEX", "CLOUD_ML_")


def scratch_home(tmp_path, monkeypatch):
    monkeypatch.setenv("TDR_CACHE", str(cache_dir()))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    (tmp_path / "home").mkdir()
    for name in list(os.environ):
        if name.startswith(_THE_USERS):
            monkeypatch.delenv(name)


def save(name, content):
    """A file in the scratch home."""
    file = Path.home() / name
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_text(content if isinstance(content, str) else json.dumps(content))
    return file


def shell(script, **keys):
    return {"command": ["sh", "-c", script], **keys}


def stand_in(name, *records, script="", then=""):
    """A program that runs `script`, prints these records, and runs `then`."""
    lines = [f"printf '%s\\n' {shlex.quote(json.dumps(record))}" for record in records]
    program = Path.home().parent / name
    program.write_text("\n".join(["#!/bin/sh", script, *lines, then]))
    program.chmod(0o755)
    return {"model": f"agent/{name}", "program": str(program)}


class Work:
    """Calling it runs an agent on a small repository, and gives its words and the files that the tree then has."""

    def __init__(self, folder, ledger):
        self.repo = make_repo(folder / "repo", {"notes.txt": "old\n"})
        self.mirror, self.ledger, self.settings = folder / "mirror", ledger, {}

    def __call__(self, model, prompt="Rewrite notes.txt", readonly=False, seconds=300):
        async def run():
            return await self.run(await self.environment(), model, prompt, readonly, seconds)

        return asyncio.run(run())

    async def environment(self):
        mirror, self.base = await Mirror.open(self.mirror), git(self.repo, "rev-parse", "HEAD").strip()
        await mirror.fetch(self.repo, self.base)
        return await environment_of(
            Workspace(mirror, await Sandbox.open(), self.repo), self.base, Settings.parse(self.settings)
        )

    async def run(self, environment, model, prompt="Rewrite notes.txt", readonly=False, seconds=300, ledger=None):
        if not environment.sandbox.confines_network:
            model = model | {"hosts": ["*"]}
        async with environment.tree(self.base) as tree:
            keys = {"step": "code", "read": str, "environment": environment, "tree": tree, "readonly": readonly}
            words = await (ledger or self.ledger).caller(model, seconds).use(lambda one: one.work(prompt, **keys))
            return words, {path: (tree.path / path).read_text() for path in await tree.paths()}
