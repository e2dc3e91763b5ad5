"""What a package.json says about its scripts, and which package manager runs them."""

import json
import shlex
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from posixpath import basename
from typing import Self

from tdr.documents import Json
from tdr.languages.environments.tables import TextFiles, table_at
from tdr.languages.javascript.environment.managers import SETTINGS_FILES, NodeManager
from tdr.languages.javascript.package_json import LOCK_FILES
from tdr.languages.shell_programs import commands_in

# The words after one of these may name scripts.
_CALLERS = {"npm", "pnpm", "yarn", "run-s", "run-p", "npm-run-all", "npm-run-all2", "concurrently", "--run"}
_WORKSPACE_CALLERS = {"turbo", "lerna", "nx"}
_SHORTHANDS = ("npm:", "pnpm:", "yarn:")  # `concurrently` reads `npm:unit` as `npm run unit`


@dataclass(frozen=True)
class Package:
    scripts: Mapping[str, str]
    dependencies: frozenset[str]
    manager: str  # "npm", "pnpm" or "yarn"

    @classmethod
    def read(cls, content: bytes, paths: Collection[str]) -> Self:
        """A file that cannot be read has a `test` script, so that the package manager gets to say what is wrong."""
        try:
            data = json.loads(content or b"{}")
        except ValueError:
            data = None
        if not isinstance(data, dict):
            return cls({"test": "unknown"}, frozenset(), "npm")
        dependencies = frozenset([*table_at(data, "dependencies"), *table_at(data, "devDependencies")])
        return cls(_scripts(data), dependencies, _manager(content, paths))

    def reached(self, name: str) -> str:
        """The text of a script, of those before and after it, and of those that they seem to call."""
        return " ; ".join(self._reached(name))

    def commands(self, name: str) -> list[list[str]]:
        """The words of each command in what `reached` gives."""
        return [command for script in self._reached(name) for command in commands_in(script)]

    def words(self, name: str) -> set[str]:
        return {word for command in self.commands(name) for word in command}

    def programs(self, name: str) -> set[str]:
        """Each of its words, taken for the name of a program."""
        return {_program(word) for command in self.commands(name) for word in _spelt_out(command)}

    def programs_called_by(self, command: list[str]) -> set[str]:
        """The same for one command, and for the scripts that it calls."""
        scripts = self._called_by(shlex.join(command))
        return set(map(_program, _spelt_out(command))).union(*map(self.programs, scripts))

    def _reached(self, name: str) -> list[str]:
        waiting = [name]
        found: dict[str, str] = {}
        while waiting:
            name = waiting.pop()
            if name in self.scripts and name not in found:
                found[name] = self.scripts[name]
                waiting += [f"pre{name}", f"post{name}", *self._called_by(found[name])]
        return list(found.values())

    def _called_by(self, script: str) -> list[str]:
        patterns = [word for command in commands_in(script) for word in _script_patterns(command)]
        return [name for name in self.scripts if any(fnmatchcase(name, pattern) for pattern in patterns)]


def calls_scripts(program: str) -> bool:
    return program in _CALLERS or program in _WORKSPACE_CALLERS


def _script_patterns(command: list[str]) -> list[str]:
    """The words of a command that may be names of scripts, or globs of them."""
    words = _spelt_out(command)
    for place, word in enumerate(words):
        if _program(word) in _CALLERS:
            return words[place + 1 :]
    return []


def _spelt_out(command: list[str]) -> list[str]:
    """With the words of a quoted call apart, as in `run-s "unit -- -u"`, and with `npm:unit` as two."""
    words = []
    for word in " ".join(command).split():
        words += word.split(":", 1) if word.startswith(_SHORTHANDS) else [word]
    return words


def _program(word: str) -> str:
    """Less its folder, and less a version, as in `npx pnpm@9`."""
    return basename(word).partition("@")[0]


def _scripts(data: Json) -> dict[str, str]:
    scripts = {name: text for name, text in table_at(data, "scripts").items() if isinstance(text, str)}
    test = scripts.get("test", "")
    if not test.strip() or "no test specified" in test:  # what `npm init` writes
        scripts.pop("test", None)
    return scripts


def _manager(content: bytes, paths: Collection[str]) -> str:
    """The one that installs the packages. Bun's scripts are left to npm, since Bun would run them without Node."""
    present = {path: b"" for path in (*LOCK_FILES, *SETTINGS_FILES) if path in paths}
    name = NodeManager.of(TextFiles(present | {"package.json": content})).name
    return "npm" if name == "bun" else name
