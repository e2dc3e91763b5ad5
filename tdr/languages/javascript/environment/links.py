"""Giving a tree a `node_modules` that is made of links, so that nothing is installed or copied for it."""

import os
from pathlib import Path

_CACHES = (".cache", ".vite", ".tmp", ".astro")


def link_modules(source: Path, target: Path, checkout: Path | None, tree: Path) -> None:
    """Link each package of `source` into `target`. Workspace packages lead to the tree, and caches are the tree's."""
    if target.is_symlink() or target.is_file():  # the commit's own
        return
    target.mkdir(exist_ok=True)
    for entry in source.iterdir():
        link = target / entry.name
        if _holds_packages(entry):
            link_modules(entry, link, checkout, tree)
        elif not os.path.lexists(link) and not entry.name.startswith(_CACHES):
            link.symlink_to(_destination(entry, checkout, tree))


def _holds_packages(entry: Path) -> bool:
    is_scope_or_programs = entry.name == ".bin" or entry.name.startswith("@")
    return is_scope_or_programs and entry.is_dir() and not entry.is_symlink()


def _destination(entry: Path, checkout: Path | None, tree: Path) -> Path:
    if entry.is_symlink():
        entry = entry.readlink()
    if checkout and entry.is_relative_to(checkout) and "node_modules" not in entry.parts:
        return tree / os.path.relpath(entry, checkout)
    return entry
