"""The edits to a Python manifest that need no approval."""

import configparser
import posixpath
import re
import tomllib

from tdr.documents import Json
from tdr.languages.diff import FileDiff
from tdr.languages.environments.lock_files import Pin
from tdr.languages.environments.tables import table_at
from tdr.languages.environments.version_ranges import range_alternatives
from tdr.languages.python.dependencies import setup_py
from tdr.languages.python.dependencies.manifests import LOCK_FILES, TEST_TOOLS
from tdr.languages.python.environment import locks
from tdr.languages.python.environment.versions import canonical_name, parse_requirement, requirement_lines
from tdr.languages.shared.tool_declarations import Leaf, ToolDeclarations, leaves_of, settings_in

_DEVELOPMENT_NAME = re.compile(r"(.*[-_.])?(dev|devel|develop|development|tests?|testing|ci)([-_.].*)?")
_DEVELOPMENT = "development requirements"  # the place of such lines in a file that has no tables
_INCLUDES_MAIN_FILE = re.compile(r"-r *[\w./]*requirements\.txt")
_PACKAGING_TOOLS = {"uv", "poetry", "pdm", "hatch", "flit", "setuptools", "setuptools_scm"}


class PythonManifestEdits(ToolDeclarations):
    locked_with_tools = TEST_TOOLS | {
        *("attrs", "colorama", "exceptiongroup", "iniconfig", "packaging"),
        *("pluggy", "pygments", "sortedcontainers", "tomli", "typing-extensions"),
    }

    def leaves(self, file: FileDiff, text: str) -> list[Leaf]:
        name = posixpath.basename(file.path)
        if name.endswith(".toml") or name == "Pipfile":
            data = tomllib.loads(text)
            _mark_empty_tables(table_at(data, "tool"), "pytest")  # even empty, it decides which settings pytest reads
            return leaves_of(data)
        if name == "setup.cfg":
            return leaves_of(_setup_cfg(text))
        if name == "setup.py":
            program, requirements = setup_py.split_development_lists(text)
            return leaves_of({"program": program, _DEVELOPMENT: requirements})
        if "requirements" not in file.path:
            raise ValueError("not a manifest that declares test tools")
        if _DEVELOPMENT_NAME.fullmatch(name) or "pytest" in map(canonical_name, requirement_lines(file.old_text)):
            return leaves_of({_DEVELOPMENT: requirement_lines(text)})
        return leaves_of({"requirements": requirement_lines(text)})

    def tool_in(self, leaf: Leaf) -> str:
        keys = leaf.place.split("/")
        name = ""
        if _is_development_list(keys):
            requirement = parse_requirement(leaf.value)
            if requirement and not requirement.url and requirement.extras <= {"toml"}:
                name = canonical_name(leaf.value)
        elif range_alternatives(leaf.value) is not None:
            name = canonical_name(_development_row(keys))
        return name if name in TEST_TOOLS else ""

    def pins(self, path: str, text: str) -> frozenset[Pin] | None:
        if not LOCK_FILES.match(path):
            return None
        return locks.pins(path, text)

    def may_accompany(self, leaf: Leaf, file: FileDiff) -> bool:
        """A new requirements-dev.txt may include the main file."""
        return not file.old and bool(_INCLUDES_MAIN_FILE.fullmatch(leaf.value))

    def keeps_run_settings(self, file: FileDiff) -> bool:
        return _run_settings(file, file.old or b"") == _run_settings(file, file.new or b"")


def _is_development_list(keys: list[str]) -> bool:
    match keys:
        case ["project", "optional-dependencies", extra] | ["options.extras_require", extra]:
            return bool(_DEVELOPMENT_NAME.fullmatch(extra))
        case ["dependency-groups", _] | ["options", "tests_require"]:
            return True
        case ["tool", "uv", "dev-dependencies"] | ["tool", "pdm", "dev-dependencies", _]:
            return True
        case ["tool", "hatch", "envs", _, "dependencies" | "extra-dependencies"]:
            return True
    return keys == [_DEVELOPMENT]


def _development_row(keys: list[str]) -> str:
    """The package whose version these keys lead to, in Poetry's or Pipenv's tables for development."""
    if keys[-1] == "version":
        keys = keys[:-1]
    match keys:
        case ["dev-packages", name] | ["tool", "poetry", "dev-dependencies", name]:
            return name
        case ["tool", "poetry", "group", group, "dependencies", name] if group != "main":
            return name
    return ""


def _mark_empty_tables(parent: Json, prefix: str = "") -> None:
    """Give a leaf to each empty table, at or below the keys with that prefix."""
    for key, value in parent.items():
        if key.startswith(prefix) and isinstance(value, dict):
            _mark_empty_tables(value)
            parent[key] = value or ""


def _setup_cfg(text: str) -> dict[str, dict[str, list[str]]]:
    parser = configparser.RawConfigParser()
    parser.read_string(text)
    sections = {}
    for section in parser.sections():
        sections[section] = {key: requirement_lines(value) for key, value in parser.items(section)}
    return sections


def _run_settings(file: FileDiff, content: bytes) -> object:
    if file.path.endswith("setup.py") and file.old:
        return setup_py.without_written_requirements(content)
    data = settings_in(file.path, content) or {}
    if file.path.endswith("pyproject.toml"):
        tools = {name: rows for name, rows in table_at(data, "tool").items() if name not in _PACKAGING_TOOLS}
        has_pytest_plugin = b"pytest11" in content
        return tools, has_pytest_plugin
    if file.path.endswith("setup.cfg"):
        return {name: rows for name, rows in data.items() if not name.startswith(("options", "metadata", "DEFAULT"))}
    return None
