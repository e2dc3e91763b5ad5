"""Reading the files of a commit that decide what is installed, and from where."""

import asyncio
import re
from collections.abc import Iterable

from tdr.languages.environments import named_hosts
from tdr.languages.environments.package_tools import all_tools, matches
from tdr.languages.environments.tables import TextFiles
from tdr.workspace.mirror import Mirror

_NOT_THE_PROJECTS = {"doc", "docs", "example", "examples", "fixtures", "vendor"}
_MOST_FOLDERS = 3  # above a manifest
_LARGEST_SCRIPT = 1 << 20
_BETWEEN_WORDS = re.compile(r"[\s;&|'\"=]+")


def manifests_among(paths: Iterable[str]) -> set[str]:
    globs = tuple(glob for tools in all_tools() for glob in tools.manifests)
    others = _NOT_THE_PROJECTS.union(tools.checkout_folder for tools in all_tools())
    found = set()
    for path in paths:
        folders = path.split("/")[:-1]
        if len(folders) > _MOST_FOLDERS or not matches(path, globs):
            continue
        if not any(folder in others or folder.startswith(".") for folder in folders):
            found.add(path)
    return found


async def read_manifests(mirror: Mirror, commit: str) -> TextFiles:
    """Those of every language, with the files that they include."""
    contents: dict[str, bytes] = {}
    wanted = await asyncio.to_thread(manifests_among, await mirror.files(commit))
    while True:
        found = await mirror.read_many(commit, sorted(wanted - contents.keys()))
        if not found:
            return TextFiles(contents)
        contents |= found
        wanted = {path for tools in all_tools() for path in tools.included(TextFiles(contents))}


async def read_setup_files(mirror: Mirror, commit: str, setup: str | None) -> TextFiles:
    """The files that the `setup` command names, and the settings of the tools that it may run."""
    if not setup:
        return TextFiles({})
    named = paths_named_in(setup)
    paths = [path for path in await mirror.files(commit) if path in named or named_hosts.is_for_setup(path)]
    found = await mirror.read_many(commit, paths)
    return TextFiles({path: content for path, content in found.items() if len(content) <= _LARGEST_SCRIPT})


def paths_named_in(command: str) -> set[str]:
    """Every word that could be one, also inside quotes and options."""
    return {word.removeprefix("./") for word in _BETWEEN_WORDS.split(command)}
