"""Turning the ways of listing requirements into plain lines of one requirements file."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from tdr.documents import Json
from tdr.languages.environments.tables import TextFiles, table_at
from tdr.languages.environments.version_ranges import range_alternatives
from tdr.languages.python.environment.versions import EXTRA_MARKER, canonical_name, requirement_lines

CONSTRAINT = "-c "  # stands before each line that came from a constraints file
_INCLUDE = re.compile(r"(?P<option>-r|-c|--requirement|--constraint)[ =]*(?P<name>.+)")
_OWN_FOLDER = re.compile(r"(?:(?:-e|--editable)[ =]*)?(?:file:)?\./?(?:\[.*\])?")
_OPTION = re.compile(r"-[if]|--(?!editable|requirement|constraint)")
_INDEX_OPTION = re.compile(r"(?:--[\w-]*index-url|--find-links|(?<![\w-])-[if])[ =]\S+", re.ASCII)
_RELATIVE_LINKS = re.compile(r"(?:-f|--find-links)[ =]*([^\s:$/][^\s:]*)")
_ALWAYS = "python_version > '0'"


@dataclass(frozen=True)
class Requirements:
    """Lines of a requirements file. An optional one may be left out, but no other version may take its place."""

    required: list[str] = field(default_factory=list)
    optional: list[str] = field(default_factory=list)
    constraints: list[str] = field(default_factory=list)
    options: list[str] = field(default_factory=list)  # such as --index-url

    @property
    def packages(self) -> list[str]:
        return self.required + self.optional


@dataclass(frozen=True)
class Expander:
    """Follows included files and the project's own extras. No index is asked for the repository's packages."""

    files: TextFiles
    project: str = ""  # its name
    members: Collection[str] = ()  # the names of the repository's other projects
    extras: Mapping[str, list[str]] = field(default_factory=dict)

    def included(self, root_lines: Iterable[str]) -> set[str]:
        """The paths that these lines, or those of any requirements file, name with -r or -c."""
        lines = [("", line) for line in root_lines]
        for path in self.files.contents:
            if path.endswith((".txt", ".in", ".pip")):
                lines += [(posixpath.dirname(path), line) for line in self._lines_of(path)]
        paths = set()
        for folder, line in lines:
            include = _INCLUDE.fullmatch(line)
            if include:
                paths.add(posixpath.normpath(posixpath.join(folder, include["name"])))
        return paths

    def expand(self, lines: Iterable[str], seen: frozenset[str] = frozenset(), folder: str = "") -> Iterator[str]:
        """`seen` are the files and extras that led here, and `folder` holds the file that has the lines."""
        for line in filter(None, map(str.strip, lines)):
            include = _INCLUDE.fullmatch(line)
            if include:
                yield from self._include(include["name"], "-r" in include["option"], seen, folder)
            elif _OWN_FOLDER.fullmatch(line) or (self.project and canonical_name(line) == self.project):
                yield from self._own_extras(line, seen)
            elif canonical_name(line) not in self.members:
                yield _from_root(line, folder)

    def _own_extras(self, line: str, seen: frozenset[str]) -> Iterator[str]:
        in_brackets = line.partition("[")[2].partition("]")[0]
        for extra in map(canonical_name, in_brackets.split(",")):
            if extra not in seen:
                yield from self.expand(self.extras.get(extra, []), seen | {extra})

    def _include(self, name: str, installs: bool, seen: frozenset[str], folder: str) -> Iterator[str]:
        path = name if "://" in name else posixpath.normpath(posixpath.join(folder, name))
        if b"\0" in self.files.contents.get(path, b"\0"):  # a URL, absent, or UTF-16: uv reads it, or says why not
            yield f"--requirement {path}" if installs else f"--constraint {path}"
            yield from _INDEX_OPTION.findall(self.files.text(path).replace("\0", ""))
        elif path not in seen:
            for line in self.expand(self._lines_of(path), seen | {path}, posixpath.dirname(path)):
                yield line if installs or line.startswith("-") else CONSTRAINT + line

    def _lines_of(self, path: str) -> list[str]:
        return [" ".join(line.split()) for line in requirement_lines(self.files.text(path))]


def sort_lines(required: list[str], optional: list[str]) -> Requirements:
    found = Requirements()
    for line in dict.fromkeys(required + optional):
        if line.startswith(CONSTRAINT):
            found.constraints.append(line.removeprefix(CONSTRAINT))
        elif _OPTION.match(line):
            found.options.append(line)
        elif line in required or line.startswith("--constraint"):
            found.required.append(line)
        else:
            found.optional.append(line)
    return found


def by_extra(requires_dist: list[str]) -> dict[str, list[str]]:
    """The lines of a package's metadata, without their marker for an extra. The required ones are under ""."""
    extras: dict[str, list[str]] = {"": []}
    for line in requires_dist:
        extra = EXTRA_MARKER.search(line)
        if extra:
            plain = line.replace(extra[0], _ALWAYS).removesuffix(f"; {_ALWAYS}")
            extras.setdefault(canonical_name(extra[1]), []).append(plain)
        else:
            extras[""].append(line)
    return extras


def lines_of_table(rows: Any) -> list[str]:
    """A table of Poetry's or Pipenv's as requirement lines, to compare with what is installed. Never to install."""
    lines = []
    for name, value in table_at(rows).items():
        entry = {"version": value} if isinstance(value, str) else table_at(value)
        if name == "python" or entry.get("optional") or entry.get("path") in (".", "./"):
            continue
        markers = " and ".join(_markers(entry))
        lines.append(f"{name}{_one_range(entry.get('version', ''))}; {markers}".strip("; "))
    return lines


def _markers(entry: Json) -> Iterator[str]:
    if entry.get("markers"):
        yield f"({entry['markers']})"
    if entry.get("platform"):
        yield f"sys_platform == '{entry['platform']}'"
    try:
        pythons = SpecifierSet(_one_range(entry.get("python", "")))
    except InvalidSpecifier:
        return
    for specifier in sorted(pythons, key=str, reverse=True):
        yield f"python_version {specifier.operator} '{specifier.version}'"


def _one_range(text: object) -> str:
    """Empty for a range that one requirement cannot hold."""
    match range_alternatives(str(text)):
        case [only]:
            return only
    return ""


def _from_root(line: str, folder: str) -> str:
    """pip looks for a --find-links folder beside the file that names it, and then in the current folder."""
    links = _RELATIVE_LINKS.fullmatch(line)
    if links and folder:
        return f"--find-links {links[1]} --beside {folder}"
    return line
