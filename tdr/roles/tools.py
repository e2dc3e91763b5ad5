"""The tools of a `tools`-style model. Each answers with text, also when it was used wrongly."""

import asyncio
import json
from dataclasses import dataclass
from typing import NamedTuple

from tdr.concurrency import finish_in_thread
from tdr.documents import Json
from tdr.errors import InputError
from tdr.languages.guidance import all_guidance
from tdr.redaction import conceal
from tdr.roles import file_tools
from tdr.roles.outline import outline
from tdr.roles.shell import CommandRefused, ScannedShell
from tdr.sandbox import disk
from tdr.text import one_line


class _Tool(NamedTuple):
    description: str  # it is sent with every call, so it is short
    required: tuple[str, ...]
    optional: tuple[str, ...] = ()


_TOOLS = {
    "read": _Tool("Read a file, or list a folder.", ("path",), ("start", "end")),
    "search": _Tool("Find lines by regular expression, within a path or glob.", ("pattern",), ("path",)),
    "edit": _Tool("Replace text that occurs exactly once in a file.", ("path", "old", "new")),
    "write": _Tool("Create or overwrite a file.", ("path", "content")),
    "run": _Tool("Run bash at the repository's root.", ("command",)),
}
READING = ("read", "search")
WRITING = ("edit", "write")

_TYPES = {"start": "integer", "end": "integer"}  # of the parameters that are not text
_ALIASES = {  # the names that models have learnt for the parameters of other agents' tools
    "file_path": "path",
    "file": "path",
    "glob": "path",
    "cmd": "command",
    "query": "pattern",
    **dict.fromkeys(("old_string", "old_str", "old_text"), "old"),
    **dict.fromkeys(("new_string", "new_str", "new_text"), "new"),
}
_MOST_MATCHES = 60
_BAD_PATTERN = 128  # the status of `git grep`


def tool_definition(name: str) -> Json:
    tool = _TOOLS[name]
    types = {key: {"type": _TYPES.get(key, "string")} for key in tool.required + tool.optional}
    parameters = {"type": "object", "properties": types, "required": list(tool.required)}
    return {"type": "function", "function": {"name": name, "description": tool.description, "parameters": parameters}}


def paths_written(arguments: str) -> list[str]:
    """The file that a call of `edit` or `write` names, if its arguments can be read."""
    try:
        path = _given(arguments).get("path")
    except (ValueError, AttributeError, RecursionError):
        return []
    return [path] if isinstance(path, str) else []


def _given(arguments: str) -> Json:
    return {_ALIASES.get(key, key): value for key, value in json.loads(arguments, strict=False).items()}


def _parameters(name: str, arguments: str) -> dict[str, str | int]:
    """Raises InputError, in words for the model."""
    tool = _TOOLS[name]
    usage = f"{name} takes a JSON object with the text of {', '.join(tool.required)}."
    try:
        given = _given(arguments)
        keys = [*tool.required, *filter(given.get, tool.optional)]
        return {key: _typed(key, given[key]) for key in keys}
    except json.JSONDecodeError as error:
        near = one_line(arguments[max(error.pos - 60, 0) : error.pos + 60])
        fault = f"the call was not run, as its arguments are not valid JSON ({error.msg}, near: {near})."
        raise InputError(f"{fault} {usage}") from None
    except (ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError):
        raise InputError(usage) from None


def _typed(key: str, value: str | int) -> str | int:
    if _TYPES.get(key) == "integer":
        return int(value)
    if not isinstance(value, str):
        raise TypeError(key)
    return value


@dataclass(frozen=True)
class Toolbox:
    """Has a method for each tool, of the same name."""

    shell: ScannedShell
    writes: bool  # whether the model may change the tree
    request: str = ""  # the task's words

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(_TOOLS) if self.writes else READING

    @property
    def definitions(self) -> list[Json]:
        return [tool_definition(name) for name in self.names]

    async def call(self, name: str, arguments: str) -> str:
        return conceal(await self._answer(name, arguments))

    async def _answer(self, name: str, arguments: str) -> str:
        if name not in self.names:
            return f"Error: there is no tool {name!r}. Use {', '.join(self.names)}."
        try:
            answer: str = await getattr(self, name)(**_parameters(name, arguments))
        except CommandRefused as refusal:
            return str(refusal)
        except (InputError, ValueError) as error:
            return f"Error: {error}"
        except OSError as error:
            if error.errno in disk.FULL:
                raise
            return f"Error: {error.strerror}."
        return answer

    async def read(self, path: str, start: int = 1, end: int = 0) -> str:
        tree = self.shell.tree
        target = tree.locate(path)
        if not await asyncio.to_thread(target.is_dir):
            return await asyncio.to_thread(file_tools.read_page, target, start, end)
        prefix = "" if target == tree.path else f"{tree.relative(target)}/"
        inside = [file.removeprefix(prefix) for file in await tree.paths() if file.startswith(prefix)]
        return outline(inside, 200) or "Empty."

    async def search(self, pattern: str, path: str = ".") -> str:
        self.shell.tree.locate(path)  # refuses a path that leads out of the tree
        grep = ["git", "-c", "core.quotePath=false", "grep", "--no-index", "--exclude-standard", "-In"]
        skipped = [f":!{folder}" for guidance in all_guidance() for folder in guidance.installed_folders]
        for syntax in ("-P", "-E", "-F"):  # what is no regular expression is meant literally
            argv = [*grep, syntax, "-e", pattern, "--", path, *skipped]
            result = await self.shell.environment.run(argv, self.shell.tree, seconds=30, services=False)
            if result.status != _BAD_PATTERN:
                break
        lines = [line[:200] for line in conceal(result.output).splitlines()]
        if len(lines) > _MOST_MATCHES:
            lines[_MOST_MATCHES:] = [f"[{len(lines) - _MOST_MATCHES} more; narrow the search]"]
        if not lines and result.ended:
            return "The search timed out."
        return "\n".join(lines) or "No match."

    async def edit(self, path: str, old: str, new: str) -> str:
        await finish_in_thread(file_tools.edit_file, self.shell.tree, path, old, new)
        return "Edited."

    async def write(self, path: str, content: str) -> str:
        await finish_in_thread(file_tools.write_file, self.shell.tree, path, content, self.request)
        return "Written."

    async def run(self, command: str) -> str:
        _, output = await self.shell.run(command)
        return output
