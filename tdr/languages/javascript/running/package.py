"""What a package.json says about its scripts, and which package manager runs them."""

import json
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import Self

from tdr.documents import Json

_LOCKS = {"package-lock.json": "npm", "pnpm-lock.yaml": "pnpm", "pnpm-workspace.yaml": "pnpm", "yarn.lock": "yarn"}
_CALLERS = re.compile(r"\b(?:npm|pnpm|yarn|run-[sp]|npm-run-all|concurrently|node --run)\b([^&;|]*)")


@dataclass(frozen=True)
class Package:
    scripts: Mapping[str, str]
    dependencies: frozenset[str]
    manager: str  # "npm", "pnpm" or "yarn"
    version: str  # of the manager, if the project asks for one

    @classmethod
    def read(cls, content: bytes, paths: Collection[str]) -> Self:
        """A file that cannot be read has a `test` script, so that the package manager gets to say what is wrong."""
        try:
            data = json.loads(content or b"{}")
        except ValueError:
            data = None
        if not isinstance(data, dict):
            return cls({"test": "unknown"}, frozenset(), "npm", "")
        scripts = {name: text for name, text in _table(data, "scripts").items() if isinstance(text, str)}
        if not scripts.get("test", "").strip() or "no test specified" in scripts["test"]:  # what `npm init` writes
            scripts.pop("test", None)
        dependencies = frozenset([*_table(data, "dependencies"), *_table(data, "devDependencies")])
        pinned = re.match(r"(npm|pnpm|yarn)@([\d.]+)", str(data.get("packageManager")))
        if pinned:
            return cls(scripts, dependencies, pinned[1], pinned[2])
        manager = next((name for lock, name in _LOCKS.items() if lock in paths), "npm")
        is_modern_yarn = manager == "yarn" and ".yarnrc.yml" in paths
        return cls(scripts, dependencies, manager, "4" if is_modern_yarn else "")

    def reached(self, name: str) -> str:
        """The text of a script, of those before and after it, and of those that they seem to call."""
        waiting = [name] if name in self.scripts else []
        found: dict[str, str] = {}
        while waiting:
            name = waiting.pop()
            if name in self.scripts and name not in found:
                found[name] = self.scripts[name]
                waiting += [f"pre{name}", f"post{name}", *self._called(found[name])]
        return " ; ".join(found.values())

    def _called(self, script: str) -> list[str]:
        words = [word.strip("'\"") for arguments in _CALLERS.findall(script) for word in arguments.split()]
        return [name for name in self.scripts if any(fnmatchcase(name, word.removeprefix(":")) for word in words)]


def _table(data: Json, key: str) -> Json:
    value = data.get(key)
    return value if isinstance(value, dict) else {}
