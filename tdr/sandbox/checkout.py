"""Keeping the user's checkout out of the sandbox when a folder on PATH lies in it, or around it."""

import glob
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

PROGRAM_FOLDERS = ("bin", "sbin", "shims")
# Files that an installed toolchain has and a project's own folders do not.
_TOOLCHAIN_MARKS = (
    "pyvenv.cfg",
    "conda-meta/history",
    "lib/python3*/os.py",
    "lib/node_modules/npm",
    "include/node/node.h",
    "lib/jrt-fs.jar",
    "lib/rustlib",
    "pkg/tool/*/compile",
)


def programs_only(paths: Iterable[Path], checkout: Path | None) -> list[Path]:
    """These paths, with nothing of the checkout but programs and the toolchains that are installed in it."""
    if checkout is None:
        return list(paths)
    kept: list[Path] = []
    for path in paths:
        if checkout.is_relative_to(_real(path)):
            kept += _all_but_the_checkout(path, checkout)
        elif _may_be_shown(path, checkout):
            kept.append(path)
        elif os.path.exists(checkout / "pyvenv.cfg"):  # after `python -m venv .`
            kept += path.glob("python3*")
    return kept


def _may_be_shown(path: Path, checkout: Path) -> bool:
    places = (_real(path), _real(path.parent))  # a link may lead into the checkout, or out of it
    is_outside = not any(place.is_relative_to(checkout) for place in places)
    is_program = path.name in PROGRAM_FOLDERS or os.path.isfile(path)
    return is_outside or is_program or any(_in_toolchain(place, checkout) for place in places)


def search_path(text: str, checkout: Path | None, tree: Path) -> str:
    """A PATH on which the repository's own scripts are the tree's. They come last, so that they replace no tool."""
    if checkout is None or not (tree / ".git").exists():
        return text
    first, last = [], []
    for folder in text.split(os.pathsep):
        real = _real(Path(folder))
        own = os.path.isabs(folder) and real.is_relative_to(checkout) and not _in_toolchain(real, checkout)
        if own and (tree / real.relative_to(checkout)).is_dir():
            last += [str(tree / real.relative_to(checkout)), folder]
        else:
            first.append(folder)
    return os.pathsep.join(first + last)


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _in_toolchain(real: Path, checkout: Path) -> bool:
    folders = [folder for folder in (real, *real.parents) if checkout in folder.parents]
    return any(glob.glob(mark, root_dir=folder) for folder in folders for mark in _TOOLCHAIN_MARKS)


def _all_but_the_checkout(folder: Path, checkout: Path) -> Iterator[Path]:
    """All in a folder but the checkout that it holds, and links into that."""
    for name in checkout.relative_to(_real(folder)).parts:
        for entry in folder.glob("*"):
            if not (checkout.is_relative_to(_real(entry)) or _real(entry).is_relative_to(checkout)):
                yield entry
        folder /= name
