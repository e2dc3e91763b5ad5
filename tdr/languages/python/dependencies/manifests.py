"""Everything that a Python manifest asks to have installed, and from where."""

import configparser
import posixpath
import re
import tomllib
from collections.abc import Iterator
from typing import Any

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from tdr.languages.environments.lock_files import Pin
from tdr.languages.environments.tables import TextFiles, nested_strings, table_at
from tdr.languages.path_globs import PathGlobs
from tdr.languages.python.dependencies.setup_py import REQUIREMENT_OPTION, requirement_strings
from tdr.languages.python.environment import build_settings, locks
from tdr.languages.python.environment.versions import PREFIX, requirement_lines, without_hashes
from tdr.languages.python.files import FILES
from tdr.languages.shared.manifest_tables import Dependency, TableReader, read_any_manifest

TEST_TOOLS = frozenset({"pytest", "coverage", "hypothesis"})  # that TDR supplies
LOCK_FILES = PathGlobs(("*.lock", "pylock*.toml"))
_REQUIREMENT_FILES = (".txt", ".in", ".pip")
_MANIFESTS = PathGlobs(FILES.manifests)
_OWN_PROJECT = re.compile(r"(-e +)?\.(\[.*\])?")
_INCLUDES_A_MANIFEST = re.compile(r"-[rc] *[\w./-]*(requirements|constraints)[\w./-]*")  # which is read by itself


class PythonManifestReader:
    standard_packages = TEST_TOOLS | {"setuptools", "wheel", "hatchling", "flit-core"}

    def reads(self, path: str) -> bool:
        return _MANIFESTS.match(path) or path.endswith(_REQUIREMENT_FILES)

    def is_lock_file(self, path: str) -> bool:
        return LOCK_FILES.match(path)

    def dependencies(self, path: str, text: str) -> set[Dependency]:
        if posixpath.basename(path) == "Pipfile":
            tables = {key.replace("packages", "dependencies"): rows for key, rows in tomllib.loads(text).items()}
            return set(_PythonTables().read(tables))
        if path.endswith(".toml"):
            return set(_PythonTables().read(tomllib.loads(text)))
        if path.endswith(".cfg"):
            text = "\n".join(_setup_cfg_requirements(text))
        elif path.endswith(".py"):
            text = "\n".join(requirement_strings(text))
        elif not path.endswith(_REQUIREMENT_FILES):
            return read_any_manifest(path, text)
        return set(_in_lines(text))

    def included_names(self, path: str, text: str) -> set[str]:
        base_name = posixpath.basename(path)
        file = TextFiles({base_name: text.encode()})
        if path.endswith((".toml", ".py")):
            named = build_settings.files_named(file)
        elif path.endswith(".cfg"):
            values = [value for value in nested_strings(file.ini(base_name)) if value.strip().startswith("file:")]
            named = [name for value in values for name in value.partition(":")[2].split(",")]
        else:
            named = [line[2:] for line in requirement_lines(text) if line.startswith(("-r", "-c"))]
        return {posixpath.basename(name.strip()) for name in named}

    def pins(self, path: str, text: str) -> frozenset[Pin]:
        return locks.pins(path, text)

    def approves(self, approval: str, dependency: Dependency) -> bool:
        """By name. An exact version must also lie within the approved range."""
        try:
            allowed = Requirement(approval.removeprefix(PREFIX))
            versions = _exact_versions(Requirement(dependency.text), ("==",))
            is_in_range = all(version in allowed.specifier for version in versions)
        except ValueError:
            return False
        return is_in_range and canonicalize_name(allowed.name) == dependency.name


class _PythonTables(TableReader):
    unrelated_keys = TableReader.unrelated_keys | {"mypy", "ruff", "pytest", "isort", "ty"}
    not_packages = frozenset({"python", "include-group"})
    plain_options = TableReader.plain_options | {"extras", "python", "markers"}

    def line(self, text: str) -> Iterator[Dependency]:
        return _in_lines(text)

    def row(self, name: str, version: str) -> Dependency:
        """Poetry's and Pipenv's versions, as the nearest requirement."""
        if version[:1] in ("^", "~") and version[1:2].isdigit():
            version = f">={version[1:]}"
        elif version[:1].isdigit():
            version = f"=={version}"
        return next(_in_lines(name + version.removeprefix("*")), Dependency("", name))

    def _read_key(self, key: str, value: Any) -> Iterator[Dependency]:
        if key == "setuptools":  # its other keys list the project's own packages
            return self.read(table_at(value).get("dynamic"))
        return super()._read_key(key, value)


def _in_lines(text: str) -> Iterator[Dependency]:
    for line in map(without_hashes, requirement_lines(text)):
        if not (_OWN_PROJECT.fullmatch(line) or _INCLUDES_A_MANIFEST.fullmatch(line)):
            yield _dependency(line)


def _dependency(line: str) -> Dependency:
    try:
        requirement = Requirement(line)
    except InvalidRequirement:
        return Dependency("", line)
    requirement.name = canonicalize_name(requirement.name)
    if requirement.url:
        return Dependency("", str(requirement))
    exact = min(_exact_versions(requirement, ("==", "===")), default="")
    return Dependency(requirement.name, str(requirement), exact, is_conditional=requirement.marker is not None)


def _exact_versions(requirement: Requirement, operators: tuple[str, ...]) -> list[str]:
    return [each.version for each in requirement.specifier if each.operator in operators and "*" not in each.version]


def _setup_cfg_requirements(text: str) -> Iterator[str]:
    parser = configparser.RawConfigParser(strict=False)
    try:
        parser.read_string(text)
    except configparser.Error as error:
        raise ValueError(error.message) from None
    for section in parser.sections():
        for key, value in parser.items(section):
            if section == "options.extras_require" or REQUIREMENT_OPTION.fullmatch(key):
                yield value
