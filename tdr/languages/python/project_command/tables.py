"""Named scripts of PDM, Poe, Hatch and package.json."""

import json
import re
import shlex
import tomllib
from collections.abc import Iterator
from typing import Any

from tdr.languages.python.project_command.steps import Scope, Unreadable

Recipes = Iterator[tuple[str, dict[str, str]]]  # each piece of shell text, and its exported variables

_ARGUMENTS = re.compile(r"\{args(?::([^{}]*))?\}")


def table(scope: Scope, path: str, *keys: str) -> dict[str, Any]:
    """A table within a TOML or JSON file; empty if there is none."""
    try:
        found = (json.loads if path.endswith(".json") else tomllib.loads)(scope.text(path))
    except (ValueError, RecursionError):
        return {}
    for key in keys:
        found = found.get(key) if isinstance(found, dict) else None
    return found if isinstance(found, dict) else {}


def scripts_of(tool: str, scope: Scope) -> dict[str, Any]:
    match tool:
        case "pdm":
            return table(scope, "pyproject.toml", "tool", "pdm", "scripts")
        case "poe":
            return table(scope, "pyproject.toml", "tool", "poe", "tasks")
        case "hatch":
            return _hatch(scope, "scripts")
    return table(scope, "package.json", "scripts")


def recipes(tool: str, name: str, scope: Scope) -> Recipes:
    scripts = scripts_of(tool, scope)
    if name not in scripts:
        raise Unreadable
    match tool:
        case "pdm":
            shared = _variables(scripts.get("_", {}))
            return _pdm(name, scripts, shared)
        case "poe":
            return _poe(scripts[name], _variables(table(scope, "pyproject.toml", "tool", "poe")))
        case "hatch":
            return _hatch_script(scripts[name], scripts, _variables({"env": _hatch(scope, "env-vars")}))
    return ((str(scripts[each]), {}) for each in (f"pre{name}", name, f"post{name}") if each in scripts)


def _variables(task: object) -> dict[str, str]:
    settings = task if isinstance(task, dict) else {}
    variables = settings.get("env", {})
    if settings.keys() & {"env_file", "envfile", "cwd", "working_dir"} or not isinstance(variables, dict):
        raise Unreadable
    if any(isinstance(value, dict) or re.search("[${]", str(value)) for value in variables.values()):
        raise Unreadable
    return {name: str(value) for name, value in variables.items()}


def _text(command: object) -> str:
    if not isinstance(command, str | list):
        raise Unreadable
    text = command if isinstance(command, str) else shlex.join(map(str, command))
    return re.sub(r"'\{args\}'", "", text) if "'{args}'" in text else _ARGUMENTS.sub(lambda use: use[1] or "", text)


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _pdm(name: str, scripts: dict[str, Any], shared: dict[str, str]) -> Recipes:
    for task in (scripts[each] for each in (f"pre_{name}", name, f"post_{name}") if each in scripts):
        task = task if isinstance(task, dict) else {"cmd": task}
        variables = shared | _variables(task)
        if "composite" in task:
            yield from ((f"pdm run {_text(part)}", variables) for part in _as_list(task["composite"]))
        elif "shell" in task:
            yield _text(task["shell"]), variables
        else:
            yield _text(task.get("cmd")).replace("\n", " "), variables


def _poe(task: object, shared: dict[str, str]) -> Recipes:
    if not isinstance(task, dict):
        task = {"sequence" if isinstance(task, list) else "cmd": task}
    variables = shared | _variables(task)
    yield from ((f"poe {need}", variables) for need in _as_list(task.get("deps", [])))
    if "args" in task:
        raise Unreadable
    if "sequence" in task:
        for part in _as_list(task["sequence"]):
            yield from _poe({"ref": part} if isinstance(part, str) else part, variables)
    elif "ref" in task:
        yield f"poe {task['ref']}", variables
    elif "shell" in task:
        yield _text(task["shell"]), variables
    else:
        yield _text(task.get("cmd")).replace("\n", " "), variables


def _hatch(scope: Scope, key: str) -> dict[str, Any]:
    in_pyproject = table(scope, "pyproject.toml", "tool", "hatch", "envs", "default", key)
    return table(scope, "hatch.toml", "envs", "default", key) or in_pyproject


def _hatch_script(script: object, scripts: dict[str, Any], variables: dict[str, str]) -> Recipes:
    for command in map(_text, _as_list(script)):
        if "{" in command:
            raise Unreadable
        if not command.startswith("-"):  # such a one may fail
            yield f"hatch run {command}" if command.partition(" ")[0] in scripts else command, variables
