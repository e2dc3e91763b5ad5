"""The repository's other Python projects that one depends on. They come from the tree, and never from an index."""

import functools
import posixpath
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress

from tdr.languages.environments.tables import TextFiles, table_at
from tdr.languages.python.dependencies.manifests import PythonManifestReader
from tdr.languages.python.environment.manifests import PACKAGE_FILES, PythonManifests
from tdr.languages.python.environment.versions import canonical_name, requirement_lines

_ELSEWHERE = {"source", "index", "git", "url"}  # keys with which a tool's table chooses a namesake on purpose


def used_siblings(project: TextFiles, others: Mapping[str, TextFiles], also: Iterable[str] = ()) -> set[str]:
    """Those of the other projects' folders that its manifests, or the requirements in `also`, name."""
    names = {*_declared_names(project), *map(canonical_name, also)}
    for name, entry in PythonManifests(project.contents).tied_to_sources.items():
        if table_at(entry).keys() & _ELSEWHERE:
            names.discard(name)
        else:
            names.add(name)
    names.discard("")
    by_name = {folder for folder, files in others.items() if _name_of(files) in names}
    return by_name | (folders_in_requirement_files(project) & others.keys())


def folders_in_requirement_files(project: TextFiles) -> set[str]:
    """Whatever in their lines may be one, as in `-e ../lib[extra]`."""
    files = [path for path in _own_files(project) if path.endswith(".txt")]
    words = [line.split()[-1] for path in files for line in requirement_lines(project.text(path))]
    return {posixpath.normpath(word.removeprefix("file:").partition("[")[0]) for word in words}


def with_siblings(own: TextFiles, beside: TextFiles, approved: Iterable[str] = ()) -> PythonManifests:
    """A project's manifests, with those of the projects that it depends on, directly or through others."""
    others = _by_folder(beside)
    folders = sorted(used_siblings(own, others, approved))
    for folder in folders:  # grows
        from_there = {posixpath.normpath(f"{folder}/{each}") for each in folders_in_requirement_files(others[folder])}
        further = used_siblings(others[folder], others) | (from_there & others.keys())
        folders += sorted(further.difference(folders))
    contents = {**_shared_requirements(own, beside), **own.contents}
    siblings = {}
    for folder in folders:
        files = others[folder].contents
        name = _name_of(others[folder])
        if name:
            siblings[name] = folder
            contents |= {f"{folder}/{path}": files[path] for path in PACKAGE_FILES if path in files}
    return PythonManifests(contents, siblings)


def _shared_requirements(own: TextFiles, beside: TextFiles) -> dict[str, bytes]:
    """A package that says nothing of what its tests need gets the requirement files of the folders above it."""
    says_so = any(path.endswith((".txt", ".lock")) for path in own.contents)
    if says_so or PythonManifests(own.contents).says_what_tests_need:
        return {}
    shared: dict[str, bytes] = {}
    for path, content in beside.contents.items():
        folder, name = posixpath.split(path)
        if set(folder.split("/")) == {".."} and name.endswith(".txt"):
            shared |= {path: content, name: f"-r {path}".encode()}
    return shared


def _name_of(project: TextFiles) -> str:
    return _name_in(*(project.contents.get(path, b"") for path in PACKAGE_FILES))


@functools.lru_cache(maxsize=1024)
def _name_in(*contents: bytes) -> str:
    """Each project asks for the name of every other."""
    return PythonManifests(dict(zip(PACKAGE_FILES, contents, strict=True))).package_name


def _by_folder(beside: TextFiles) -> dict[str, TextFiles]:
    folders: dict[str, dict[str, bytes]] = {}
    for path, content in beside.contents.items():
        folder, name = posixpath.split(path)
        folders.setdefault(folder, {})[name] = content
    return {folder: TextFiles(files) for folder, files in folders.items()}


def _own_files(project: TextFiles) -> list[str]:
    return [path for path in project.contents if "/" not in path or path.startswith("requirements")]


def _declared_names(project: TextFiles) -> Iterator[str]:
    reader = PythonManifestReader()
    for path in _own_files(project):
        if reader.reads(path) and not reader.is_lock_file(path):
            with suppress(ValueError):  # its tool will say what is wrong with it
                dependencies = reader.dependencies(path, project.text(path))
                yield from (each.name for each in dependencies if each.name)
                yield from (canonical_name(each.text) for each in dependencies if "../" in each.text)
