"""The tools of a `tools`-style model. Each answers with text, also when it was used wrongly."""

import difflib
import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from tdr.documents import Json
from tdr.errors import InputError
from tdr.redaction import conceal, reveal
from tdr.roles.shell import Refused, Shell
from tdr.sandbox import disk
from tdr.text import clip, one_line
from tdr.workspace import repairs
from tdr.workspace.tree import Tree

PAGE_LINES = 300
PAGE_CHARACTERS = 16_000
MAX_FILE_BYTES = 20_000_000
_COMPARED = 200  # characters of a line, in the search for the nearest one; the work grows with their square

# Each tool's description, required parameters and optional ones. They are sent with every call, so they are short.
_TOOLS = {
    "read": ("Read a file, or list a folder.", ["path"], ["start", "end"]),
    "search": ("Find lines by regular expression, within a path or glob.", ["pattern"], ["path"]),
    "edit": ("Replace text that occurs exactly once in a file.", ["path", "old", "new"], []),
    "write": ("Create or overwrite a file.", ["path", "content"], []),
    "run": ("Run bash at the repository's root.", ["command"], []),
}
_NUMBERS = ("start", "end")
_HABITS = {"file_path": "path", "file": "path", "glob": "path", "cmd": "command", "query": "pattern"}
_HABITS |= {f"{side}_{form}": side for side in ("old", "new") for form in ("string", "str", "text")}


def definition(name: str) -> Json:
    description, required, optional = _TOOLS[name]
    types = {key: {"type": "integer" if key in _NUMBERS else "string"} for key in required + optional}
    parameters = {"type": "object", "properties": types, "required": required}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


def outline(paths: Iterable[str], limit: int) -> str:
    """At most about `limit` lines: every path if they fit, else folders with their counts, as deep as fits."""
    best: list[str] = []
    parts = [path.split("/") for path in paths]
    for depth in range(1, 12):
        rows = Counter("/".join(part[:depth]) + "/" * (len(part) > depth) for part in parts)
        if len(rows) > limit and best:
            break
        best = [f"{name} ({count} files)" if name.endswith("/") else name for name, count in sorted(rows.items())]
    return "\n".join(best[:limit] + [f"... and {len(best) - limit} more"] * (len(best) > limit))


def write_file(tree: Tree, path: str, content: str, request: str = "") -> None:
    """Write text in the encoding and line endings of the file that it replaces, unless `request` asks for others."""
    target, data = tree.locate(path), reveal(content).encode(errors="replace")
    if target.exists():
        old = _bytes(target)
        if b"\0" in old[:8000] and not repairs.is_wide(old):
            raise InputError(f"{path} is not UTF-8 text, so text cannot be written over it. Use a command.")
        data = reveal(content, old.decode(errors="replace")).encode(errors="replace")
        data = repairs.repair(path, old, data, request).content
    tree.write(path, data)


def _endings_of(existing: bytes, text: str) -> bytes:
    data = text.encode(errors="replace")
    mostly_crlf = existing.count(b"\r\n") * 2 > existing.count(b"\n")
    return data.replace(b"\r\n", b"\n").replace(b"\n", b"\r\n") if mostly_crlf else data


def _bytes(file: Path) -> bytes:
    if not file.is_file():
        raise InputError(f"{file.name} is no file here. List its folder with read, or use search.")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{file.name} is too large to open. Use search.")
    return file.read_bytes()


@dataclass(frozen=True)
class Toolbox:
    shell: Shell
    writes: bool
    request: str = ""  # the task's words

    @property
    def names(self) -> list[str]:
        return list(_TOOLS) if self.writes else ["read", "search"]

    @property
    def definitions(self) -> list[Json]:
        return [definition(name) for name in self.names]

    async def call(self, name: str, arguments: str) -> str:
        return conceal(await self._answer(name, arguments))

    async def _answer(self, name: str, arguments: str) -> str:
        if name not in self.names:
            return f"Error: there is no tool {name!r}. Use {', '.join(self.names)}."
        _, required, optional = _TOOLS[name]
        try:
            given = {_HABITS.get(key, key): value for key, value in json.loads(arguments, strict=False).items()}
            values = {key: given[key] for key in required} | {key: given[key] for key in optional if given.get(key)}
            values = {key: int(value) if key in _NUMBERS else value + "" for key, value in values.items()}
        except json.JSONDecodeError as error:
            near = one_line(arguments[max(error.pos - 60, 0) : error.pos + 60])
            return (
                f"Error: the call was not run, as its arguments are not valid JSON ({error.msg}, near: {near}). "
                f"{name} takes a JSON object with the text of {', '.join(required)}."
            )
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError, OverflowError):
            return f"Error: {name} takes a JSON object with the text of {', '.join(required)}."
        try:
            answer: str = await getattr(self, name)(**values)
        except Refused as refusal:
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
        if target.is_dir():
            prefix = "" if target == tree.path else f"{tree.relative(target)}/"
            return (
                outline([p.removeprefix(prefix) for p in await tree.paths() if p.startswith(prefix)], 200) or "Empty."
            )
        content = _bytes(target)
        if b"\0" in content[:8000]:
            return f"A binary file of {len(content)} bytes."
        shown = conceal(content.decode(errors="replace")).encode()  # whole, as a page may start inside a secret
        lines = [line.decode() for line in shown.splitlines()]
        start, room, page = max(start, 1), PAGE_CHARACTERS, []
        for line in lines[start - 1 : end if end >= start else start - 1 + PAGE_LINES]:
            page.append(clip(line, 2000))
            if (room := room - len(page[-1]) - 1) < 0:
                break
        if len(page) < len(lines):
            page.append(f"[lines {start}-{start + len(page) - 1} of {len(lines)}; give start and end for others]")
        return "\n".join(page) or "Empty."

    async def search(self, pattern: str, path: str = ".") -> str:
        self.shell.tree.locate(path)
        grep = ["git", "-c", "core.quotePath=false", "grep", "--no-index", "--exclude-standard", "-In"]
        for syntax in ("-P", "-E", "-F"):  # what is no regular expression is meant literally
            argv = [*grep, syntax, "-e", pattern, "--", path, ":!node_modules", ":!.venv"]
            result = await self.shell.environment.run(argv, self.shell.tree, seconds=30, services=False)
            if result.status != 128:
                break
        lines = [line[:200] for line in conceal(result.output).splitlines()]
        more = [f"[{len(lines) - 60} more; narrow the search]"] * (len(lines) > 60)
        return "\n".join(lines[:60] + more) or ("The search timed out." if result.ended else "No match.")

    async def edit(self, path: str, old: str, new: str) -> str:
        target = self.shell.tree.locate(path)
        content = _bytes(target)
        text = content.decode(errors="replace")
        old, new = reveal(old, text), reveal(new, text)
        if repairs.is_wide(content) or not ((old + new).isascii() or repairs.is_utf8(content)):
            return f"Error: {path} is not UTF-8. Edit only plain ASCII in it, or use a command that keeps its encoding."
        wanted = _endings_of(content, old)
        count = content.count(wanted) if old else 0
        if count > 1:
            return f"Error: that text occurs {count} times. Include more of the lines around it."
        if count == 0:
            lines = [line[:_COMPARED] for line in conceal(text).splitlines()[:20_000]]
            first = conceal(old).strip("\n").partition("\n")[0]
            near = difflib.get_close_matches(first[:_COMPARED], lines, n=1)
            hint = f" The nearest line is {lines.index(near[0]) + 1}: {near[0]!r}" if near else ""
            return f"Error: that text is not in the file. Copy it exactly, indentation included.{hint}"
        target.write_bytes(content.replace(wanted, _endings_of(content, new)))
        return "Edited."

    async def write(self, path: str, content: str) -> str:
        write_file(self.shell.tree, path, content, self.request)
        return "Written."

    async def run(self, command: str) -> str:
        return (await self.shell.run(command))[1]
