"""What a tree needs that git does not hold: the files named in `carry`, and those that an install left."""

import asyncio
import os
import shutil
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from tdr.concurrency import finish_in_thread
from tdr.errors import InputError
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.package_tools import all_tools
from tdr.sandbox.scratch import remove
from tdr.workspace.git import Git
from tdr.workspace.tree import Tree

KEPT = "files"  # in a built folder: what its install added to the tree
_HOME = ".tdr"


@dataclass(frozen=True)
class InstalledFolder:
    """A folder of packages, which is linked into trees and never copied."""

    parent: str  # the folder of the tree that holds it
    source: Path


@dataclass(frozen=True)
class KeptFiles:
    files: dict[str, Path] = field(default_factory=dict)  # by their path in the tree
    installed: list[InstalledFolder] = field(default_factory=list)


async def carried_files(installer: Installer) -> dict[str, Path]:
    """The checkout's untracked files that `carry` names. The file of the user's keys is never one."""
    checkout, settings = installer.whole_checkout, installer.settings
    if checkout is None or not settings.carry:
        return {}
    options = [f"--exclude={_from_root(pattern, checkout)}" for pattern in settings.carry]
    files = await untracked_files(installer, *options, "--", checkout)
    return await asyncio.to_thread(_other_than, files, checkout, settings.env_file or "")


async def untracked_files(installer: Installer, *options: str | Path) -> dict[str, Path]:
    """The checkout's files that these options of `git ls-files` ignore, outside folders of installed packages."""
    checkout = installer.checkout
    if checkout is None or not checkout.is_dir() or not (installer.repository / ".git").exists():
        return {}
    listing = await Git(checkout)("ls-files", "-zoi", *options)
    asked_for = {name for name in _never_copied() if any(name in glob for glob in installer.settings.carry)}
    barred = (_never_copied() - asked_for) | {_HOME}
    paths = [path for path in listing.split("\0")[:-1] if path not in installer.files]
    allowed = [path for path in paths if barred.isdisjoint(path.split("/"))]
    return await asyncio.to_thread(_files_in, checkout, allowed)


async def keep_new_files(tree: Tree, folder: Path, *, litter: Iterable[str] = (), only_named: str = "") -> None:
    """Move what a command added to a tree into the folder that is being built. `litter` are patterns to leave."""
    listing = await tree.git("ls-files", "-zo", "--directory", *(f"--exclude={pattern}" for pattern in litter))
    paths = [Path(path) for path in listing.split("\0")[:-1]]
    if only_named:
        paths = [path for path in paths if path.name == only_named]
    await finish_in_thread(_move, paths, tree.path, folder / KEPT)


def read_kept(folder: Path) -> KeptFiles:
    """What `keep_new_files` put in a built folder. No link is followed."""
    root, kept = folder / KEPT, KeptFiles()
    if root.is_symlink():
        return kept
    never_copied = _never_copied()
    for parent, folders, names in os.walk(root):
        at = Path(parent).relative_to(root)
        for name in list(folders):
            if Path(parent, name).is_symlink():
                names.append(name)
            elif name in never_copied:
                kept.installed.append(InstalledFolder(str(at), Path(parent, name)))
                folders.remove(name)
        kept.files.update({str(at / name): Path(parent, name) for name in names})
    return kept


def copy_into(tree: Tree, files: Mapping[str, Path]) -> None:
    """Never over the commit's own files, nor through its links."""
    for path, source in files.items():
        with suppress(InputError, FileExistsError, NotADirectoryError, FileNotFoundError):
            if not os.path.lexists(tree.path / path):
                target = tree.locate(path)
                target.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(source, target, follow_symlinks=False)
                tree.ignored.append(path)


def _never_copied() -> set[str]:
    return {".git", _HOME}.union(*(tools.installed_folders for tools in all_tools()))


def _from_root(pattern: str, checkout: Path) -> str:
    if pattern.startswith(f"{checkout}/"):
        return os.path.relpath(pattern, checkout)
    return pattern.removeprefix("./")


def _files_in(checkout: Path, paths: Iterable[str]) -> dict[str, Path]:
    return {path: checkout / path for path in paths if (checkout / path).is_file()}


def _other_than(files: Mapping[str, Path], checkout: Path, env_file: str) -> dict[str, Path]:
    keys = (checkout / os.path.expanduser(env_file)).resolve()
    return {path: source for path, source in files.items() if source.resolve() != keys}


def _move(paths: Iterable[Path], source: Path, target: Path) -> None:
    remove(target)  # the command could have left a link there
    for path in paths:
        (target / path).parent.mkdir(parents=True, exist_ok=True)
        shutil.move(source / path, target / path)
