"""What a commit's Python manifests declare, read without running any of its code."""

import posixpath
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import PurePosixPath
from typing import Literal

from tdr.documents import Json
from tdr.languages.environments.tables import TextFiles, strings, table_at, tables
from tdr.languages.python.environment import build_settings, job_installs
from tdr.languages.python.environment.requirement_files import (
    CONSTRAINT,
    Expander,
    Requirements,
    by_extra,
    lines_of_table,
    sort_lines,
)
from tdr.languages.python.environment.versions import canonical_name

PACKAGE_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
_FOR_TESTS = re.compile(r"(.*[-_./])?(tests?|testing|pytest|ci)([-_.].*)?", re.IGNORECASE)
_WORK_WORDS = "dev|devel|develop|development|local|default|lint|linting|linters|typing|types|type-?check(ing)?|mypy"
_FOR_WORK = re.compile(rf"(.*[-_./])?({_WORK_WORDS})([-_.].*)?", re.IGNORECASE)
_PYTHONS_TOO_OLD = r"(py|python|/)(2\.?7|3\.?[0-7])(?!\d)"
_FOR_OTHER_RUNS = re.compile(rf"(?<![a-z])(min|old|lowest|doc)|{_PYTHONS_TOO_OLD}")
_MAIN_FILES = ("requirements.txt", "requirements/base.txt", "requirements.in")
_PIPFILE_SETTINGS = ("source", "requires", "scripts", "pipenv", "packages")
_SOURCE_KEYS = {"source", "index", "git", "path", "url", "file"}
_FOR_JOBS = ("tox", "jobs")  # what these install counts as the tests' only where no group is named for those
_WITH_HATCH_TEST = [
    "pytest-mock",
    "pytest-rerunfailures",
]  # plugins that `hatch test` brings, and tests use


@dataclass(frozen=True)
class Group:
    """Packages that can be installed beside the required ones."""

    name: str
    kind: Literal["extra", "group", "file"]  # the project's tool knows the first two by name
    lines: list[str]


@dataclass(frozen=True)
class PythonManifests(TextFiles):
    """A method's `built` is the Requires-Dist of the project's metadata, where a build gave that."""

    siblings: Mapping[str, str] = field(default_factory=dict)  # by name: the folders of the projects that it uses

    @cached_property
    def pyproject(self) -> Json:
        return self.toml("pyproject.toml")

    def tool(self, *keys: str) -> Json:
        return table_at(self.pyproject, "tool", *keys)

    @property
    def uv_settings(self) -> Json:
        return self.toml("uv.toml") or self.tool("uv")

    @cached_property
    def project(self) -> Json:
        """The `[project]` table, or Poetry's in that shape."""
        poetry = self.tool("poetry")
        older: Json = {key: poetry[key] for key in ("name", "version", "scripts") if key in poetry}
        older["dependencies"] = lines_of_table(poetry.get("dependencies"))
        older["entry-points"] = table_at(poetry, "plugins")
        older["optional-dependencies"] = table_at(poetry, "extras")
        return older | table_at(self.pyproject, "project")

    @property
    def name(self) -> str:
        return canonical_name(str(self.project.get("name", "")))

    @property
    def package_name(self) -> str:
        """Its `name`, or the one that the settings of setuptools spell out."""
        return self.name or canonical_name(build_settings.name_for_setuptools(self))

    @property
    def says_what_tests_need(self) -> bool:
        return any(group.lines for group in self.development_groups())

    @property
    def allowed_pythons(self) -> str:
        """A range of versions."""
        pipenv = table_at(self.toml("Pipfile"), "requires")
        return str(
            self.project.get("requires-python")
            or self.tool("poetry", "dependencies").get("python")
            or build_settings.python_requires(self)
            or pipenv.get("python_full_version")
            or pipenv.get("python_version", "")
        )

    @property
    def needs_build(self) -> bool:
        """Whether only the build backend knows the metadata, or makes files that the code imports."""
        uses_setuptools = "setup.py" in self.contents or "name" in self._ini_lines("setup.cfg", "metadata")
        return uses_setuptools or build_settings.makes_files(self.pyproject) or bool(self.project.get("dynamic"))

    @cached_property
    def members(self) -> dict[str, str]:
        """The folders of other projects in this repository that the root's manifest names, by package name."""
        globs = [f"/{glob.strip('./')}" for glob in strings(self.tool("uv", "workspace").get("members"))]
        paths = build_settings.paths_named(self.pyproject)
        found = {}
        for folder in [posixpath.dirname(path) for path in self.contents if path.endswith("/pyproject.toml")]:
            if folder in paths or any(map(PurePosixPath("/", folder).match, globs)):
                found[self._member(folder).name] = folder
        return found | dict(self.siblings)

    @cached_property
    def roots(self) -> list[str]:
        """Folders besides `src` and the root that hold importable code."""
        roots = build_settings.source_folders(self)
        for folder in self.members.values():
            roots += [f"{folder}/src", folder]
        return roots

    @cached_property
    def tied_to_sources(self) -> Json:
        """The packages that a tool's table ties to an index, a path or a URL, each with its entry."""
        found = {canonical_name(name): entry for name, entry in self.tool("uv", "sources").items()}
        required = [self.tool("poetry", "dependencies"), table_at(self.toml("Pipfile"), "packages")]
        for rows in [*required, *self._group_tables.values()]:
            for name, value in rows.items():
                for entry in tables(value) or [table_at(value)]:
                    if entry.keys() & _SOURCE_KEYS:
                        found[canonical_name(name)] = entry
        return found

    def included(self) -> set[str]:
        """The files that requirement files and tox name with -r or -c."""
        return Expander(self).included(job_installs.of_tox(self))

    def groups(self, built: list[str] | None = None) -> list[Group]:
        """Each of them, with included files and the project's own extras written out."""
        extras = self._extras(built)
        found = [Group(name, "extra", lines) for name, lines in extras.items()]
        found += self._tool_groups()
        if self.tool("uv", "workspace"):
            for folder in self.members.values():
                found += self._member(folder)._tool_groups()
        for path in self.contents:
            is_compiled = path.endswith(".in") and f"{path[:-3]}.txt" in self.contents
            if "requirements" in path and not is_compiled and not job_installs.JOB_FILES.match(path):
                found.append(Group(path, "file", [f"-r {path}"]))
        found.append(Group("tox", "file", job_installs.of_tox(self)))
        found.append(Group("factors of tox", "file", job_installs.of_tox(self, any_factor=True)))
        found.append(Group("jobs", "file", self._job_lines))
        return [Group(group.name, group.kind, self._expand(group.lines, extras)) for group in found]

    def development_groups(self, built: list[str] | None = None) -> list[Group]:
        """Those that are for tests and development, going by their names."""
        defaults = strings(self.tool("uv").get("default-groups"))
        for_tests, for_work, for_jobs = [], [], []
        for group in self.groups(built):
            if group.kind == "file" and _FOR_OTHER_RUNS.search(group.name):
                continue
            if _FOR_TESTS.fullmatch(group.name):
                for_tests.append(group)
            elif _FOR_WORK.fullmatch(group.name) or group.name in defaults:
                for_work.append(group)
            elif group.kind == "file" and group.name in _FOR_JOBS and group.lines:
                for_jobs.append(group)
        return (for_tests or for_jobs[:1]) + for_work

    def requirements(self, built: list[str] | None = None, also: Collection[str] = ()) -> Requirements:
        """What the tests need. `also` names packages to take from whichever group declares them."""
        extras = self._extras(built)
        main_files = [f"-r {path}" for path in _MAIN_FILES if path in self.contents]
        listed = self._expand(main_files[:1], extras)
        required = self._expand(self._required(built), extras)
        optional = [line for group in self.development_groups(built) for line in group.lines]
        if required or self.name or built:  # beside declared dependencies, such a file is often a developer's own
            optional = listed + optional
        else:
            required = listed
        for name in sorted(set(also).difference(map(canonical_name, required + optional))):
            optional += self._lines_for(name, built)
        return sort_lines(required, optional)

    def smallest_group_with(self, name: str, built: list[str] | None = None) -> Group | None:
        """One that the project's tool knows comes before a file."""
        found = [group for group in self.groups(built) if name in map(canonical_name, group.lines)]
        return min(found, key=lambda group: (group.kind == "file", len(group.lines)), default=None)

    def declared(self, built: list[str] | None = None) -> list[str]:
        """Every requirement that the project names for itself or its work, in any extra, group or file."""
        lines = self._expand(self._required(built), {})
        lines += [line for group in self.groups(built) for line in group.lines]
        return [line for line in lines if line[:1].isalnum()]

    def _lines_for(self, name: str, built: list[str] | None) -> list[str]:
        """A package's own line, with the constraints and the options that stand beside it."""
        group = self.smallest_group_with(name, built)
        if group is None:
            return []
        options = (CONSTRAINT.strip(), "--", "-i", "-f")
        return [line for line in group.lines if canonical_name(line) == name or line.startswith(options)]

    def _expand(self, lines: list[str], extras: Json) -> list[str]:
        return list(Expander(self, self.name, self.members, extras).expand(lines))

    def _member(self, folder: str) -> "PythonManifests":
        return PythonManifests({name: self.contents.get(f"{folder}/{name}", b"") for name in PACKAGE_FILES})

    def _ini_lines(self, path: str, section: str) -> dict[str, list[str]]:
        values = self.ini(path).get(section, {})
        return {key: list(filter(None, value.splitlines())) for key, value in values.items()}

    def _required(self, built: list[str] | None) -> list[str]:
        if built is None:
            lines = strings(self.project.get("dependencies"))
            lines = lines or self._ini_lines("setup.cfg", "options").get("install_requires", [])
        else:
            lines = by_extra(built)[""]
        lines += lines_of_table(self.toml("Pipfile").get("packages"))
        for folder in self.members.values():
            lines += self._member(folder)._required(None)
        return lines

    def _extras(self, built: list[str] | None) -> dict[str, list[str]]:
        if built is not None:
            return {name: lines for name, lines in by_extra(built).items() if name}
        found = self._ini_lines("setup.cfg", "options.extras_require") | table_at(self.project, "optional-dependencies")
        return {canonical_name(name): strings(lines) for name, lines in found.items()}

    @cached_property
    def _group_tables(self) -> dict[str, Json]:
        """Poetry's and Pipenv's groups, which are tables of names."""
        found = {name: self.tool("poetry", "group", name, "dependencies") for name in self.tool("poetry", "group")}
        if self.tool("poetry", "dev-dependencies"):
            found["dev"] = found.get("dev", {}) | self.tool("poetry", "dev-dependencies")
        pipfile = self.toml("Pipfile")
        return found | {name: table_at(pipfile, name) for name in pipfile if name not in _PIPFILE_SETTINGS}

    def _tool_groups(self) -> Iterator[Group]:
        for name in table_at(self.pyproject, "dependency-groups"):
            yield Group(name, "group", self._dependency_group(name, ()))
        for name, lines in self.tool("pdm", "dev-dependencies").items():
            yield Group(name, "group", strings(lines))
        for name, rows in self._group_tables.items():
            yield Group(name, "group", lines_of_table(rows))
        if "dev-dependencies" in self.tool("uv"):
            yield Group("dev", "group", strings(self.tool("uv")["dev-dependencies"]))
        for name, environment in (table_at(self.toml("hatch.toml"), "envs") or self.tool("hatch", "envs")).items():
            yield Group(name, "file", self._lines_of_hatch(name, table_at(environment)))

    def _lines_of_hatch(self, name: str, environment: Json) -> list[str]:
        lines = strings(environment.get("dependencies")) + strings(environment.get("extra-dependencies"))
        lines += [f".[{feature}]" for feature in strings(environment.get("features"))]
        for group in strings(environment.get("dependency-groups")):
            lines += self._dependency_group(group, ())
        if name == "hatch-test" and "dependencies" not in environment:
            lines += _WITH_HATCH_TEST
        return lines

    @cached_property
    def _job_lines(self) -> list[str]:
        return job_installs.of_test_jobs(self)

    def _dependency_group(self, name: str, including: tuple[str, ...]) -> list[str]:
        if name in including:
            return []
        items = table_at(self.pyproject, "dependency-groups").get(name)
        lines = strings(items)
        for item in tables(items):
            lines += self._dependency_group(str(item.get("include-group")), (*including, name))
        return lines
