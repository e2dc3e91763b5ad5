"""Telling what an agent left lying about from the new files that its task needs."""

import os
import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path, PurePosixPath

from tdr.encoding import read_text

_FILES = {
    "left by a patch or a merge": ("*.orig", "*.rej"),
    "a backup or an editor's file": (
        "*~",
        "*.bak",
        "*.backup",
        "*.old",
        "*.tmp",
        ".*.sw[a-p]",
        ".#*",
        "#*#",
        ".DS_Store",
    ),
    "a log": ("*.log", "*.log.[0-9]", "nohup.out"),
    "an agent's own file": (".aider.*.history*", ".aider.input.history", "*.traj.json"),
}
_AT_THE_ROOT = {"a patch": ("*.patch", "*.diff")}
_AGENT_FOLDERS = (".aider.tags.cache*", ".worktrees")
# Tools that keep their settings in a folder such as .claude.
_TOOLS = "aider claude cline codex continue cursor gemini goose idea opencode openhands qwen roo windsurf".split()  # noqa: SIM905
_MARKERS = {".git": "a nested repository or worktree"}
_MAX_SEARCHED_CHARACTERS = 200_000
_MAX_SEARCHED_FILES = 200


def is_named_in(request: str, name: str) -> bool:
    """Whether the words hold this path or name, and not as part of a longer one."""
    return name in request and bool(re.search(rf"(?<![\w.*-]){re.escape(name)}(?![\w~-]|\.\w)", request, re.ASCII))


@dataclass(frozen=True)
class FileRules:
    """What only the languages know of a path."""

    is_among_tests: Callable[[str], bool]
    is_in_data_folder: Callable[[str], bool]
    environment_markers: Mapping[str, str]  # by a file's name: what a folder that holds it is


@dataclass
class StrayFileFinder:
    root: Path
    tracked: Collection[str]
    request: str  # the task's words
    rules: FileRules

    def among(self, new: Collection[str], edited: Collection[str]) -> dict[str, str]:
        """Each stray file among the new paths, with what it is. A whole folder is one path that ends in a slash."""
        found = dict(filter(None, map(self._folder_of, new)))
        folders = tuple(found)
        loose = [path for path in new if not path.startswith(folders)]
        kinds = {path: self._kind(PurePosixPath(path)) for path in loose}
        suspects = {path: kind for path, kind in kinds.items() if kind}
        if suspects:
            found |= self._unwanted(suspects, [*edited, *loose])
        return found

    def _unwanted(self, suspects: dict[str, str], written: list[str]) -> dict[str, str]:
        code = self._text_of([path for path in written if path not in suspects])
        return {path: kind for path, kind in suspects.items() if not self._is_wanted(PurePosixPath(path), code)}

    @cached_property
    def _tracked_folders(self) -> set[str]:
        return {str(folder) for path in self.tracked for folder in PurePosixPath(path).parents}

    def _folder_of(self, path: str) -> tuple[str, str] | None:
        """The outermost folder on the way that is stray as a whole."""
        parts = path.split("/")[:-1]
        for depth, name in enumerate(parts, 1):
            folder = "/".join(parts[:depth])
            if folder in self._tracked_folders or is_named_in(self.request, folder):
                continue
            if self._is_agents(name, parts[: depth - 1]):
                return f"{folder}/", "an agent's own folder"
            for marker, kind in {**_MARKERS, **self.rules.environment_markers}.items():
                if os.path.lexists(self.root / folder / marker):
                    return f"{folder}/", kind
        return None

    def _is_agents(self, name: str, above: list[str]) -> bool:
        if name == "worktrees":
            return any(map(_is_tools_folder, above))
        return _matches(name, _AGENT_FOLDERS) or (_is_tools_folder(name) and not self._is_about(name[1:]))

    def _is_about(self, tool: str) -> bool:
        """A task that names a tool may be about that tool's settings."""
        return bool(re.search(rf"\b{tool}\b", self.request, re.IGNORECASE))

    def _kind(self, path: PurePosixPath) -> str | None:
        kinds = _FILES | _AT_THE_ROOT if len(path.parts) == 1 else _FILES
        for kind, patterns in kinds.items():
            if _matches(path.name, patterns):
                return kind
        is_local = path.name == "settings.local.json" and _is_tools_folder(path.parent.name)
        if is_local or (path.name.startswith(".aider") and not self._is_about("aider")):
            return "an agent's own file"
        return None

    def _is_wanted(self, path: PurePosixPath, code: str) -> bool:
        """The task names it, or it is data for the tests."""
        if is_named_in(self.request, path.name):
            return True
        if not self.rules.is_among_tests(str(path)):
            return False
        return is_named_in(code, path.name) or (path.suffix == ".log" and self.rules.is_in_data_folder(str(path)))

    def _text_of(self, paths: list[str]) -> str:
        texts = []
        for path in paths[:_MAX_SEARCHED_FILES]:
            file = self.root / path
            if file.resolve() == file and file.is_file() and os.access(file, os.R_OK):
                texts.append(read_text(file, _MAX_SEARCHED_CHARACTERS))
        return "\n".join(texts)


def _is_tools_folder(name: str) -> bool:
    return name.startswith(".") and name[1:] in _TOOLS


def _matches(name: str, patterns: Collection[str]) -> bool:
    return any(fnmatchcase(name, pattern) for pattern in patterns)
