"""Environments made of links to others. That is how the project's own code is left out, and nothing is installed."""

import ast
import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from tdr.documents import Json
from tdr.languages.environments.tables import table_at
from tdr.languages.python.environment.packages import (
    Packages,
    installed_from,
    package_of,
    read_if_present,
    sites_of,
    top_entries,
)
from tdr.languages.python.environment.versions import canonical_name
from tdr.languages.python.parser import parse_module

# Runs as any of the environment's interpreters starts, also under -I and with no variables.
_HOOK = """import os, sys
sys.dont_write_bytecode = True
for name in (os.environ.get("TDR_IMPORTS", ""), "/.tdr-imports", "../.tdr-imports"):
    if os.path.isfile(name):
        with open(name, "rb") as file:
            metadata, *roots = os.fsdecode(file.read()).split("\\0")
        if metadata not in sys.path:  # the roots go last, so that no file in the tree stands in for pytest
            sys.path.insert(sys.path.index(os.path.dirname(__file__)), metadata)
            sys.path += roots
        break
"""
_RUNNER = ("_pytest", "pytest", "pluggy", "iniconfig", "packaging", "pygments", "coverage")
_VENV_OWN = re.compile(r"(python|pypy)[\d.]*t?|(de)?activate.*|Activate.*|_virtualenv.*|_tdr.*|__pycache__")
_EDITABLE_FINDER = re.compile(r"_+editable_.*\.py")
_NAME_AND_VERSION = re.compile(r"[\w.-]+ [\w.!+]+")
_SCRIPT = re.compile(r"\w[\w.-]* (?P<module>[\w.]+) *: *(?P<function>(?P<top>\w+)[\w.]*).*")  # its name, its target
_LAUNCH = re.compile(rb"#!\S*python[\d.]*t?\n|#!/bin/sh\n'''exec'.*\n' '''\n")


@dataclass(frozen=True)
class LinkedFolders:
    """Where editable installs point."""

    roots: list[str]  # in the repository, from its root
    read: list[str]  # the user's other projects


def link_packages(venv: Path, sources: Sequence[Packages], project: str, modules: Collection[str]) -> LinkedFolders:
    """Fill an empty venv; the first source that has a package wins.

    Of the project, only metadata and scripts stay. `project` is its name, and `modules` are its top-level modules.
    """
    site = sites_of(venv)[0]
    (site / "_tdr_tree.py").write_text(_HOOK)
    (site / "_tdr_tree.pth").write_text("import _tdr_tree\n")
    linked = LinkedFolders([], [])
    for source in sources:
        have = set(Packages.in_venv(venv).versions())
        unwanted = _unwanted(source, project, have.union(source.hidden))
        linked.roots.extend(_member_roots(source))
        for entry in source.entries:
            is_own = entry.name.removesuffix(".py") in modules or _VENV_OWN.fullmatch(entry.name)
            _link_entry(entry, source, site, linked, is_wanted=not is_own and entry.name not in unwanted)
        if source.scripts:
            for script in source.scripts.glob("*"):
                _link_script(script, venv / "bin" / script.name)
    return linked


def write_metadata(project: Json, site: Path, scripts: Path, python: Path) -> None:
    """What installing a `[project]` table would give, less the code: its version, entry points and scripts."""
    name, version = str(project.get("name")), str(project.get("version", ""))
    if not _NAME_AND_VERSION.fullmatch(f"{name} {version}"):
        return
    folder = site / f"{canonical_name(name).replace('-', '_')}-{version}.dist-info"
    folder.mkdir(parents=True, exist_ok=True)
    summary = " ".join(str(project.get("description", "")).split())
    metadata = f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\nSummary: {summary}\n"
    (folder / "METADATA").write_text(metadata, "utf-8")
    groups = table_at(project, "entry-points") | {"console_scripts": project.get("scripts")}
    (folder / "entry_points.txt").write_text("".join(_entry_point_lines(groups)), "utf-8")
    for script, target in table_at(project, "scripts").items():
        call = _SCRIPT.fullmatch(f"{script} {target}")
        if call:
            code = f"import sys\nfrom {call['module']} import {call['top']}\nsys.exit({call['function']}())\n"
            _write_script(scripts / script, python, code.encode())


def _entry_point_lines(groups: Json) -> Iterator[str]:
    for group, rows in groups.items():
        if isinstance(rows, dict):
            yield f"[{group}]\n"
            yield from (f"{name} = {target}\n" for name, target in rows.items())


def _member_roots(source: Packages) -> Iterator[str]:
    """Of the repository's other projects that were installed from their folders."""
    for info in source.infos().values():
        for folder in filter(source.is_in_project, installed_from(info)):
            if folder != source.project:
                yield os.path.relpath(folder / "src", source.project)
                yield os.path.relpath(folder, source.project)


def _link_entry(entry: Path, source: Packages, site: Path, linked: LinkedFolders, *, is_wanted: bool) -> None:
    """An editable install's way into the checkout is never linked. It becomes a root of each tree."""
    targets = _editable_targets(entry)
    inside = list(filter(source.is_in_project, targets))
    for path in inside:
        root = path.parent if entry.suffix == ".py" else path
        linked.roots.append(os.path.relpath(root, source.project))
    if not is_wanted:
        return
    linked.read.extend(map(str, filter(source.is_other_project, targets)))
    if not inside:
        _link_package(entry, site / entry.name)
    elif entry.suffix == ".pth":
        (site / entry.name).write_text("".join(f"{path}\n" for path in targets if path not in inside))


def _unwanted(source: Packages, project: str, have: set[str]) -> set[str]:
    """The top-level entries of the project's own code, and of packages that an earlier source gave."""
    unwanted, wanted = set[str](), set[str]()
    for info in source.entries:
        if info.suffix != ".dist-info":
            continue
        entries = top_entries(info) | {info.name}
        if package_of(info) in have:
            unwanted |= entries
        elif package_of(info) == project or any(map(source.is_in_project, installed_from(info))):
            unwanted |= entries - {info.name}
        else:
            wanted |= entries
    return unwanted - wanted


def _editable_targets(entry: Path) -> list[Path]:
    """The folders that a `.pth` file, or the finder of an editable install, points at."""
    if entry.suffix == ".pth":
        named = [line.rstrip() for line in read_if_present(entry).splitlines()]
    elif _EDITABLE_FINDER.fullmatch(entry.name):
        named = list(_mapped_paths(read_if_present(entry)))
    else:
        return []
    return [Path(os.path.realpath(path.removesuffix("/__init__.py"))) for path in named if path.startswith("/")]


def _mapped_paths(finder: str) -> Iterator[str]:
    """The strings in setuptools' `MAPPING = {...}` and in the `F.map_module(...)` of other backends."""
    with suppress(SyntaxError, ValueError):
        for statement in parse_module(finder).body:
            if ast.unparse(statement).startswith(("MAPPING", "F.map_module")):
                constants = [node for node in ast.walk(statement) if isinstance(node, ast.Constant)]
                yield from (str(node.value) for node in constants)


def _link_package(entry: Path, link: Path) -> None:
    if not os.path.lexists(link):
        if entry.name in _RUNNER and not entry.is_symlink() and not (entry / "__pycache__").exists():
            shutil.copytree(entry, link, symlinks=True)  # to be compiled: the original may not be written to
        else:
            link.symlink_to(entry)
    elif _is_namespace(entry) and _is_namespace(link):  # two sources share it
        parts = list(entry.iterdir())
        if link.is_symlink():
            parts = [*link.readlink().iterdir(), *parts]
            link.unlink()
            link.mkdir()
        for part in parts:
            _link_package(part, link / part.name)


def _is_namespace(path: Path) -> bool:
    return path.is_dir() and not (path / "__init__.py").exists()


def _link_script(script: Path, link: Path) -> None:
    if _VENV_OWN.fullmatch(script.name) or os.path.lexists(link) or not script.is_file():
        return
    with script.open("rb") as file:
        launch = None if script.is_symlink() else _LAUNCH.match(file.read(4096))
    if launch:
        _write_script(link, link.with_name("python"), script.read_bytes()[launch.end() :])
    else:
        link.symlink_to(script)


def _write_script(path: Path, python: Path, code: bytes) -> None:
    """By way of the shell, since a `#!` line cannot hold a space."""
    path.parent.mkdir(exist_ok=True)
    path.unlink(missing_ok=True)
    path.write_bytes(b"#!/bin/sh\n'''exec' \"%s\" \"$0\" \"$@\"\n' '''\n%s" % (os.fsencode(python), code))
    path.chmod(0o755)
