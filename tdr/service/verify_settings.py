"""Which settings `tdr verify` works under."""

import asyncio
import os
import shutil
from dataclasses import replace
from pathlib import Path

from tdr.documents import Json
from tdr.errors import InputError
from tdr.home import Home
from tdr.queue import trust
from tdr.queue.trust.standing import key_files
from tdr.service.secrets import learn_home
from tdr.service.verify_commits import CommitPair
from tdr.settings import Settings
from tdr.text import one_line
from tdr.verify import settings_at


async def of_files(home: Home, checkout: Path, commits: CommitPair) -> tuple[Settings, tuple[str, ...]]:
    """The home's settings over the base's, and warnings. A home that is not trusted may set what a repository may."""
    own, trusted = await _of_home(home, checkout, commits)
    warnings: list[str] = []
    if trusted:
        await asyncio.to_thread(learn_home, home, key_files(home, own.env_file))
    else:
        own = Settings().with_repository(own)
        warnings += own.warnings
    if warnings:
        advice = f"To allow it: {trust.trust_command(home)}"
        warnings.append(f"{home.root} is not trusted, so it counts as the repository's. {advice}")
    allowed = await asyncio.to_thread(trust.allowed_repository_keys, checkout)
    of_base = await settings_at(commits.mirror, commits.base)
    settings = replace(own, warnings=()).trusting(allowed).with_repository(of_base)
    return settings, (*warnings, *settings.warnings)


async def _of_home(home: Home, checkout: Path, commits: CommitPair) -> tuple[Settings, bool]:
    """With whether they are trusted. A tracked file is read from the base, so that no change sets its own bar."""
    if home.settings_file.is_relative_to(checkout):
        path = home.settings_file.relative_to(checkout).as_posix()
        steps = {path, *map(str, Path(path).parents)}  # a folder on the way may be a link
        old = await commits.mirror.files(commits.base)
        new = await commits.mirror.files(commits.candidate)
        if any(step in old or step in new for step in steps):
            trusted = path in old and await asyncio.to_thread(trust.allows_settings, home, checkout, old[path].id)
            return await settings_at(commits.mirror, commits.base, path), trusted
    try:
        return await asyncio.to_thread(trust.settings, home), True
    except trust.Untrusted:
        return Settings.load(home.settings_file), False


def with_options(settings: Settings, keys: Json) -> Settings:
    """Hosts add to those of the files, and a limit replaces only itself."""
    if "hosts" in keys:
        keys = keys | {"hosts": list(dict.fromkeys([*settings.hosts, *keys["hosts"]]))}
    if "limits" in keys:
        keys = keys | {"limits": settings.data.get("limits", {}) | keys["limits"]}
    return settings.with_keys(keys)


def find_interpreter(python: str, start: Path) -> str:
    """From a path, an environment's folder or a name. Links are kept: they make an interpreter an environment's."""
    path = Path(os.path.abspath(start / os.path.expanduser(python)))
    if path.is_dir():
        found: str | None = str(path / "bin/python")
    elif path.exists():
        found = str(path)
    else:
        found = shutil.which(python)
    if not found or not os.access(found, os.X_OK):
        raise InputError(f'--python: "{one_line(python)}" is no interpreter. Give a path such as .venv/bin/python.')
    return found
