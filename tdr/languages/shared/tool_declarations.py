"""Declaring a test tool that TDR supplies, which is the one edit to a manifest that never needs approval."""

import ast
import configparser
import json
import posixpath
import re
import tomllib
from collections import Counter
from collections.abc import Iterator

from tdr.languages.diff import FileDiff
from tdr.languages.python.environment import locks
from tdr.languages.python.environment.versions import alternatives, canonical, parse

TOOLS = {"pytest", "coverage", "hypothesis", "npm:fast-check"}
# What a lock file gains with them.
_BROUGHT = {"attrs", "colorama", "exceptiongroup", "iniconfig", "packaging", "pluggy", "pygments", "sortedcontainers"}
_BROUGHT |= {"tomli", "typing-extensions", "npm:pure-rand"}
_FOR_WORK = r"(?:[^/]*[-_.])?(?:dev|devel|develop|development|tests?|testing|ci)(?:[-_.][^/]*)?"
_LISTS = re.compile(
    rf"dependency-groups/[^/]+|(project/optional-dependencies|options\.extras_require)/{_FOR_WORK}|"
    r"options/tests_require|tool/uv/dev-dependencies|tool/pdm/dev-dependencies/[^/]+|"
    r"tool/hatch/envs/[^/]+/(extra-)?dependencies|requirements for work"
)
_TABLES = re.compile(
    r"(?:tool/poetry/(?:dev-dependencies|group/(?!main/)[^/]+/dependencies)|dev-packages|(devDependencies))"
    r"/([^/]+)(?:/version)?"
)
_SETUP_LISTS = re.compile(r".*(extras?|tests?|dev).*", re.IGNORECASE)

Leaf = tuple[str, str]  # the keys that lead to a value, and the value


def declares_only_tools(file: FileDiff) -> bool:
    """Whether the edit adds such tools to the development dependencies, or to a lock file, and does nothing else."""
    if file.role != "manifest" or file.new is None:
        return False
    try:
        if re.search(r"[.-]lock\b|shrinkwrap", posixpath.basename(file.path)):
            return _locks_only_tools(file)
        old, new = _leaves(file, file.old_text), _leaves(file, file.new_text)
    except (ValueError, SyntaxError, RecursionError, configparser.Error):
        return False
    added = Counter(new) - Counter(old)
    tools = [leaf for leaf in added if _tool(leaf)]
    includes = [leaf for leaf in added if re.fullmatch(r"-r *[\w./]*requirements\.txt", leaf[1]) and not file.old]
    rest = list(new)
    for leaf in tools + includes:
        rest.remove(leaf)
    return bool(tools) and rest == old


def added_tools(file: FileDiff) -> set[str]:
    """The tools that join the development dependencies, whatever else changed. Not those whose version changes."""
    try:
        old, new = set(_leaves(file, file.old_text)), set(_leaves(file, file.new_text))
    except (ValueError, SyntaxError, RecursionError, configparser.Error):
        return set()
    return set(map(_tool, new - old)) - set(map(_tool, old - new)) - {""}


def _locks_only_tools(file: FileDiff) -> bool:
    if not file.old:
        return False
    old, new = locks.pins(file.path, file.old_text), locks.pins(file.path, file.new_text)
    return old < new and {pin.name for pin in new - old} <= TOOLS | _BROUGHT


def _tool(leaf: Leaf) -> str:
    place, value = leaf
    name, row = "", _TABLES.fullmatch(place)
    if _LISTS.fullmatch(place):
        requirement = parse(value)
        name = canonical(value) if requirement and not requirement.url and requirement.extras <= {"toml"} else ""
    elif row and alternatives(value) is not None:
        name = f"npm:{row[2]}" if row[1] else canonical(row[2])
    return name if name in TOOLS else ""


def _leaves(file: FileDiff, text: str) -> list[Leaf]:
    name = posixpath.basename(file.path)
    data: object
    if name.endswith(".toml") or name == "Pipfile":
        data = tomllib.loads(text)
    elif name == "package.json":
        data = json.loads(text or "{}")
    elif name == "setup.cfg":
        parser = configparser.RawConfigParser()
        parser.read_string(text)
        data = {part: {key: _lines(value) for key, value in parser.items(part)} for part in parser.sections()}
    elif name == "setup.py":
        data = _setup_py(text)
    elif "requirements" in file.path:
        for_work = re.fullmatch(_FOR_WORK, name) or "pytest" in map(canonical, _lines(file.old_text))
        data = {"requirements for work" if for_work else "requirements": _lines(text)}
    else:
        raise ValueError("not a manifest that declares test tools")
    return sorted(_flatten(data, ""), key=lambda leaf: leaf[0])


def _flatten(data: object, place: str) -> Iterator[Leaf]:
    if isinstance(data, dict):
        for key, value in data.items():
            yield from _flatten(value, f"{place}/{key}".removeprefix("/"))
        if not data and place.startswith("tool/pytest"):  # even empty, it decides which settings pytest reads
            yield place, ""
    elif isinstance(data, list):
        yield from ((place, item if isinstance(item, str) else repr(item)) for item in data)
    else:
        yield place, str(data)


def _lines(text: str) -> list[str]:
    lines = (re.sub(r"(^|\s)#.*", "", line).strip() for line in text.splitlines())
    return [line for line in lines if line]


def _setup_py(text: str) -> dict[str, object]:
    """The program with its lists of test and extra requirements emptied, and those requirements."""
    module, found = ast.parse(text), list[str]()
    for node in list(ast.walk(module)):
        if not isinstance(node, ast.keyword | ast.Assign):
            continue
        name = node.arg if isinstance(node, ast.keyword) else ast.unparse(node.targets[0])
        for part in ast.walk(node.value) if _SETUP_LISTS.fullmatch(name or "") else ():
            if isinstance(part, ast.List):
                found += [str(item.value) for item in part.elts if isinstance(item, ast.Constant)]
                part.elts = [item for item in part.elts if not isinstance(item, ast.Constant)]
    return {"program": ast.dump(module), "requirements for work": found}
