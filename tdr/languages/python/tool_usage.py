"""How a project itself runs a linter or a type checker: on which files, and with which options."""

import asyncio
import posixpath
import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace

from tdr.languages.environments.tables import strings
from tdr.languages.python.files import PYTHON
from tdr.languages.python.tool_settings import command_lines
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
    """The files and folders that the project's commands give the tool. A variable may stand for any."""
    arguments = [word for call in _calls(tool, settings) for word in call]
    words = {posixpath.normpath(word.rpartition(":")[2]) for word in arguments}  # as in tox's {posargs:src}
    if "." in words or "$" in "".join(words):
        return {"."}
    modules = [path for path in files if path.endswith(PYTHON)]
    return {word for word in words if any(_is_under(path, [word]) for path in modules)}


def own_options(tool: str, settings: ToolSettings) -> list[str]:
    """Those of its first hook or call. None if the project also runs it with none."""
    runs = [strings(hook.get("args")) for hook in settings.hooks(*_HOOK_IDS.get(tool, (tool,)))]
    runs += [call for call in _calls(tool, settings) if {"--exit-zero", "--fix"}.isdisjoint(call)]
    options = list(map(_choosing_rules, runs))
    return options[0] if options and all(options) else []


def _calls(tool: str, settings: ToolSettings) -> list[list[str]]:
    """The plain words that follow the tool's name, in each command."""
    start = re.compile(rf"""(?:^|[\s"'/]){_CALLS.get(tool, tool)}["',]*[ \t]([^&|;]*)""")
    lines = [line for line in command_lines(settings) if "install" not in line.split() and not line.startswith("name:")]
    return [re.findall(r"[\w./=,:$-]+", call[1]) for call in map(start.search, lines) if call]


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
    return any(path == target or path.startswith(f"{target}/") for target in targets)
