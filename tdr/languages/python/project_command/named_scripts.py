"""Named scripts of PDM, Poe, Hatch and package.json."""

import re
import shlex
from collections.abc import Iterator
from typing import Any

from tdr.languages.python.project_command.steps import Recipe, Scope, Unreadable

_Table = dict[str, Any]

_ARGUMENTS = re.compile(r"\{args(?::(?P<default>[^{}]*))?\}")
_UNREAD_KEYS = {"env_file", "envfile", "cwd", "working_dir"}


def scripts_of(tool: str, scope: Scope) -> _Table:
    match tool:
        case "pdm":
            return scope.table("pyproject.toml", "tool", "pdm", "scripts")
        case "poe":
            return scope.table("pyproject.toml", "tool", "poe", "tasks")
        case "hatch":
            return hatch_environment("default", scope, "scripts")
    return scope.table("package.json", "scripts")


def hatch_environment(name: str, scope: Scope, *keys: str) -> _Table:
    """Its settings, or a table within them."""
    in_own_file = scope.table("hatch.toml", "envs", name, *keys)
    return in_own_file or scope.table("pyproject.toml", "tool", "hatch", "envs", name, *keys)


def recipes(tool: str, name: str, scope: Scope) -> Iterator[Recipe]:
    scripts = scripts_of(tool, scope)
    if name not in scripts:
        raise Unreadable
    match tool:
        case "pdm":
            return _pdm_recipes(name, scripts)
        case "poe":
            return _poe_recipes(scripts[name], _variables(scope.table("pyproject.toml", "tool", "poe")))
        case "hatch":
            variables = _variables({"env": hatch_environment("default", scope, "env-vars")})
            return _hatch_recipes(scripts[name], scripts, variables)
    return (Recipe(str(script), {}) for script in _with_hooks(name, scripts, ""))


def _with_hooks(name: str, scripts: _Table, joint: str) -> list[Any]:
    """The script, between those that run before and after it."""
    return [scripts[each] for each in (f"pre{joint}{name}", name, f"post{joint}{name}") if each in scripts]


def _variables(task: object) -> dict[str, str]:
    """Unreadable unless they are plain values, and the task has no folder or file of variables."""
    if not isinstance(task, dict):
        return {}
    variables = task.get("env", {})
    if task.keys() & _UNREAD_KEYS or not isinstance(variables, dict):
        raise Unreadable
    texts = {name: str(value) for name, value in variables.items()}
    if any("$" in text or "{" in text for text in texts.values()):
        raise Unreadable
    return texts


def _text(command: object) -> str:
    """As it runs when it is given no arguments."""
    if isinstance(command, list):
        command = shlex.join(map(str, command))
    if not isinstance(command, str):
        raise Unreadable
    return _ARGUMENTS.sub(lambda use: use["default"] or "", command.replace("'{args}'", ""))


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _plain_recipe(task: _Table, variables: dict[str, str]) -> Recipe:
    """PDM and Poe both call these "shell" and "cmd"."""
    if "shell" in task:
        return Recipe(_text(task["shell"]), variables)
    return Recipe(_text(task.get("cmd")).replace("\n", " "), variables)


def _pdm_recipes(name: str, scripts: _Table) -> Iterator[Recipe]:
    for task in _with_hooks(name, scripts, "_"):
        if not isinstance(task, dict):
            task = {"cmd": task}
        variables = _variables(scripts.get("_")) | _variables(task)
        if "composite" not in task:
            yield _plain_recipe(task, variables)
        for part in _as_list(task.get("composite", [])):
            yield Recipe(f"pdm run {_text(part)}", variables)


def _poe_recipes(task: object, shared: dict[str, str]) -> Iterator[Recipe]:
    if isinstance(task, list):
        task = {"sequence": task}
    if not isinstance(task, dict):
        task = {"cmd": task}
    if "args" in task:
        raise Unreadable
    variables = shared | _variables(task)
    for need in _as_list(task.get("deps", [])):
        yield Recipe(f"poe {need}", variables)
    if "sequence" in task:
        for part in _as_list(task["sequence"]):
            yield from _poe_recipes({"ref": part} if isinstance(part, str) else part, variables)
    elif "ref" in task:
        yield Recipe(f"poe {task['ref']}", variables)
    else:
        yield _plain_recipe(task, variables)


def _hatch_recipes(script: object, scripts: _Table, variables: dict[str, str]) -> Iterator[Recipe]:
    for command in map(_text, _as_list(script)):
        if "{" in command:
            raise Unreadable
        if command.startswith("-"):  # it is allowed to fail
            continue
        if command.partition(" ")[0] in scripts:
            command = f"hatch run {command}"
        yield Recipe(command, variables)
