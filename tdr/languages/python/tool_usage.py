"""How a project itself runs a linter or a type checker: on which files, and with which options."""

import asyncio
import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from itertools import pairwise

from tdr.languages.environments.tables import strings
from tdr.languages.python.files import PYTHON
from tdr.languages.python.tool_settings import checking_commands, command_lines
from tdr.languages.shared.check_tool import CheckTool, ToolRunner
from tdr.languages.shared.checker import Checker
from tdr.languages.shared.tool_settings import ToolSettings

_HOOK_IDS = {"ruff": ("ruff", "ruff-check"), "ruff format": ("ruff-format",)}  # where it is not the tool's name
_CALLS = {"ruff": "ruff check"}  # the same for the words that start it
# Options that choose the rules or the style. Others, such as `--fix`, would get in the way.
_WITH_A_VALUE = {
    *("--select", "--ignore", "--extend-select", "--extend-ignore", "--per-file-ignores", "--config"),
    *("--line-length", "-l", "--max-line-length", "--max-complexity", "--target-version", "-t"),
}
_FLAGS = {"--preview", "--skip-string-normalization", "-S", "--skip-magic-trailing-comma", "-C"}
_NAME_NO_TARGET = {"--exclude", "--extend-exclude", "--config-file"}
_BY_MODULE = {"-p", "--package", "-m", "--module"}
_VARIABLE = re.compile(r"\{(?:\{|\[|env:)")  # how one starts for just and for tox


async def check_as_the_project_does(checker: Checker, tool: CheckTool, paths: Sequence[str]) -> None:
    options = await asyncio.to_thread(own_options, tool.name, await checker.runner.settings())
    await checker.check(replace(tool, argv=(*tool.argv, *options)), await own_share(tool.name, paths, checker.runner))


async def own_share(tool: str, paths: Sequence[str], runner: ToolRunner) -> list[str]:
    """Those of the paths that a hook or a command of the project gives the tool. All, if it has neither."""
    settings = await runner.settings()
    files = await runner.change.mirror.files(runner.change.base)
    return await asyncio.to_thread(share_of, tool, paths, settings, files)


def share_of(tool: str, paths: Sequence[str], settings: ToolSettings, files: Collection[str]) -> list[str]:
    hooks = settings.hooks(*_HOOK_IDS.get(tool, (tool,)))
    targets = _targets(tool, settings, files)
    if "." in targets or not (hooks or targets):
        return list(paths)
    given = {path for hook in hooks for path in paths if settings.is_given_to(hook, path)}
    return [path for path in paths if path in given or _is_under(path, targets)]


def _targets(tool: str, settings: ToolSettings, files: Collection[str]) -> set[str]:
    """The files and folders that the project's commands give the tool."""
    modules = [path for path in files if path.endswith(PYTHON)]
    places = {place for call in _calls(tool, settings) for place in _places_in(call)}
    return {place for place in places if place == "." or any(_is_under(path, [place]) for path in modules)}


def _places_in(call: Sequence[str]) -> list[str]:
    """The root if it names none, or names them by a variable or as modules."""
    words = [word for before, word in pairwise(["", *call]) if before not in _WITH_A_VALUE | _NAME_NO_TARGET]
    places = [posixpath.normpath(word.rpartition(":")[2]) for word in words if not word.startswith("-")]
    if not places or "$" in "".join(places) or not _BY_MODULE.isdisjoint(call):
        return ["."]
    return places


def own_options(tool: str, settings: ToolSettings) -> list[str]:
    """Those of its first hook or call. None if the project also runs it with none."""
    runs = [strings(hook.get("args")) for hook in settings.hooks(*_HOOK_IDS.get(tool, (tool,)))]
    runs += [call for call in _calls(tool, settings) if {"--exit-zero", "--fix"}.isdisjoint(call)]
    options = list(map(_choosing_rules, runs))
    return options[0] if options and all(options) else []


def words_given_to(tool: str, settings: ToolSettings) -> set[str]:
    """By any of its hooks and calls."""
    runs = [strings(hook.get("args")) for hook in settings.hooks(tool)] + _calls(tool, settings)
    return {word for run in runs for word in run}


def _calls(tool: str, settings: ToolSettings) -> list[list[str]]:
    """The plain words that follow the tool's name, in each command. A name alone may be a package's or a job's."""
    name = _CALLS.get(tool, tool)
    start = re.compile(rf"""(?:^|[\s"'/]){name}["',]*(?:[ \t]|$)([^&]*)""")
    lines = [_VARIABLE.sub("$", line) for line in command_lines(settings) if not line.startswith("name:")]
    calls = [re.findall(r"[\w./=,:$*-]+", call[1]) for call in map(start.search, checking_commands(lines)) if call]
    return [call for call in calls if (call or " " in name) and "--version" not in call]


def _choosing_rules(words: Iterable[str]) -> list[str]:
    options = []
    waiting = iter(words)
    for word in waiting:
        name, equals, _ = word.partition("=")
        if word in _FLAGS or (equals and name in _WITH_A_VALUE):
            options.append(word)
        elif word in _WITH_A_VALUE:
            options += [word, next(waiting, "")]
    return [] if "$" in "".join(options) else options


def _is_under(path: str, targets: Collection[str]) -> bool:
    return any(fnmatchcase(path, target) or path.startswith(f"{target}/") for target in targets)
