"""The files in which a repository sets up its linters and type checkers, and runs them from."""

import functools
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Self

from tdr.documents import Json
from tdr.languages.environments.file_strings import entries, parse_file
from tdr.languages.environments.tables import TextFiles, strings, table_at, tables, yaml
from tdr.languages.path_globs import PathGlobs
from tdr.languages.registry import languages
from tdr.workspace.mirror import Mirror

_PRE_COMMIT = ".pre-commit-config.yaml"
_FOR_ANY_LANGUAGE = ("/Makefile", f"/{_PRE_COMMIT}", "/.github/workflows/*")
_COMMAND_KEYS = ("commands", "command", "cmd", "args")  # any other list may name tasks or packages


@dataclass(frozen=True)
class ToolSettings(TextFiles):
    @classmethod
    async def read(cls, mirror: Mirror, commit: str) -> Self:
        paths = await mirror.files(commit)
        return cls(await mirror.read_many(commit, filter(is_settings_file, paths)))

    def has_file(self, *patterns: str) -> bool:
        return any(fnmatchcase(path, pattern) for path in self.contents for pattern in patterns)

    def lines(self) -> list[str]:
        """Those of every file: the place to look for a command."""
        return [line for path in self.contents for line in self.lines_of(path)]

    def lines_of(self, path: str) -> list[str]:
        """The lines of its parsed settings, or of its text if it does not parse, less any comment."""
        text = self.text(path)
        data = parse_file(path, text)
        if data is not None:
            text = "\n".join(_spelled_out(data))
        return [line.partition("#")[0] for line in text.splitlines()]

    def has_hook(self, *names: str) -> bool:
        """Whether pre-commit runs a hook with one of these ids."""
        return bool(self.hooks(*names))

    def hooks(self, *names: str) -> list[Json]:
        """The settings of pre-commit's hooks with these ids."""
        hooks = [hook for source in self._hook_sources for hook in tables(source.get("hooks"))]
        return [hook for hook in hooks if hook.get("id") in names]

    def is_given_to(self, hook: Json, path: str) -> bool:
        """Whether pre-commit's `files` and `exclude` let a file through to a hook."""
        for level in (self._pre_commit, hook):
            with suppress(re.error):
                if not re.search(str(level.get("files", "")), path) or re.search(str(level.get("exclude", "^$")), path):
                    return False
        return True

    def hook_version(self, tool: str) -> str:
        """The version at which pre-commit runs a tool; "" if it names none."""
        for source in self._hook_sources:
            name = str(source.get("repo", "")).rstrip("/").rpartition("/")[2].removesuffix(".git")
            if tool in name.split("-"):
                version = self._tag_of(str(source.get("rev", ""))).removeprefix("v")
                if version[:1].isdigit() and "." in version:
                    return version
        return ""

    def _tag_of(self, revision: str) -> str:
        """`pre-commit autoupdate --freeze` writes a commit's id, and keeps its tag in a comment."""
        for line in self.text(_PRE_COMMIT).splitlines():
            setting, _, tag = line.partition("frozen: ")
            if revision in setting and tag.strip():
                return tag.split()[0]
        return revision

    @property
    def _hook_sources(self) -> list[Json]:
        return tables(self._pre_commit.get("repos"))

    @cached_property
    def _pre_commit(self) -> Json:
        if _PRE_COMMIT not in self.contents:
            return {}
        try:
            return table_at(yaml(self.text(_PRE_COMMIT)))
        except ValueError:
            return {}


def _spelled_out(data: object) -> Iterator[str]:
    """Keys are kept, since the name of a job or a script may be all that names its tool."""
    for keys, value in entries(data):
        if isinstance(value, dict):
            yield from value.keys()
        elif isinstance(value, str) and keys:
            yield f"{keys[-1]}: {value}"
        elif isinstance(value, list) and keys and keys[-1] in _COMMAND_KEYS:
            words = strings(value)
            if words and " " not in words[0]:
                yield " ".join(words)


def is_settings_file(path: str) -> bool:
    return _settings_files().match(path)


@functools.cache
def _settings_files() -> PathGlobs:
    globs = list(_FOR_ANY_LANGUAGE)
    for language in languages():
        if language.linter:
            globs += language.linter.settings_files
        if language.type_checker:
            globs += language.type_checker.settings_files
    return PathGlobs(globs)
