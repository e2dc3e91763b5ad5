"""What some files need that git does not hold, and that a package's build would write."""

import posixpath
from collections.abc import Collection, Iterable, Iterator
from functools import cached_property
from pathlib import Path

from tdr.documents import Json
from tdr.languages.environments.tables import nested_strings
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.modules.imports import find_module
from tdr.languages.javascript.workspaces.aliases import is_aliased
from tdr.languages.javascript.workspaces.members import ROOT
from tdr.languages.javascript.workspaces.tree_packages import TreePackages, target_of
from tdr.languages.paths import is_test_code
from tdr.languages.shell_programs import commands_in

_ENTRY_KEYS = ("main", "module", "types", "typings", "exports", "bin")


def entries_of(folder: str, package_json: Json) -> list[str]:
    """The paths at which a package is entered. A pattern such as `dist/*.js` gives its folder."""
    named = nested_strings([package_json.get(key) for key in _ENTRY_KEYS])
    fixed = (posixpath.dirname(entry.partition("*")[0]) if "*" in entry else entry for entry in named)
    paths = {posixpath.normpath(posixpath.join(folder, entry)) for entry in fixed}
    return sorted(path for path in paths if not path.startswith(("/", "..")))


def is_there(root: Path, path: str) -> bool:
    """An import may leave out the suffix, or give `.js` for a TypeScript file."""
    stem = path.removesuffix(".js")
    return any((root / name).exists() for name in (path, *(stem + suffix for suffix in (*JAVASCRIPT, ".d.ts"))))


class AbsentOutputs:
    """Follows imports from some files, and notes where they lead to nothing."""

    def __init__(self, packages: TreePackages) -> None:
        self._packages = packages
        self._workspace = packages.workspace
        self._mocks = [path for path in packages.paths if "__mocks__/" in path]
        self._seen: set[str] = set()
        self._waiting: list[str] = []
        self._entered: set[str] = set()
        self.entries: set[str] = set()  # of the packages that are used
        self.imported: set[str] = set()  # other paths. They are outputs only if git ignores them

    def search(self, folders: Collection[str], files: Iterable[str]) -> None:
        """For these files, of the packages in these folders."""
        self._waiting += files
        for folder in folders:
            self._enter_siblings(folder)
            for command in commands_in(self._workspace.scripts(folder).get("test", "")):
                self._note_output_folders(folder, command)
        while self._waiting:
            path = self._waiting.pop()
            if path not in self._seen:
                self._seen.add(path)
                self._follow(path)

    def _follow(self, path: str) -> None:
        mentions = self._packages.mentions(path)
        for specifier in mentions.imports:
            self._follow_import(path, specifier)
        if is_test_code(path):  # it may start a built program
            self._note_output_folders(self._workspace.owner(path), mentions.strings)

    def _follow_import(self, path: str, specifier: str) -> None:
        named = self._packages.package_named_by(specifier)
        module = find_module(specifier, path, self._packages.paths) if specifier.startswith(".") else ""
        if named is not None:
            self._follow_name(specifier, named)
        elif module:
            self._waiting.append(module)
        elif specifier.startswith("."):
            self._follow_path(target_of(path, specifier))

    def _follow_name(self, specifier: str, folder: str) -> None:
        """Jest answers a package's name from a file in `__mocks__`, where there is one."""
        endings = tuple(f"/__mocks__/{specifier}{suffix}" for suffix in JAVASCRIPT)
        mocks = [path for path in self._mocks if f"/{path}".endswith(endings)]
        self._waiting += mocks
        if mocks:
            return
        if not self._workspace.members and self._is_aliased:  # each member of a workspace may have other settings
            self._waiting += [path for path in self._packages.code_of(folder) if path.startswith("src/")]
        else:
            self._enter(folder)

    @cached_property
    def _is_aliased(self) -> bool:
        return is_aliased(str(self._workspace.packages[ROOT].get("name")), self._packages)

    def _follow_path(self, target: str) -> None:
        if target in self._workspace.packages:
            self._enter(target)
        elif not target.startswith("..") and not is_there(self._packages.root, target):
            self.imported.add(target)

    def _enter(self, folder: str) -> None:
        if folder not in self._entered:
            self._entered.add(folder)
            self.entries.update(self._absent_entries(folder))
            self._waiting += self._packages.paths.intersection(entries_of(folder, self._workspace.packages[folder]))
            self._enter_siblings(folder)

    def _enter_siblings(self, folder: str) -> None:
        if folder != ROOT:  # the root declares its members for other reasons
            for sibling in self._workspace.declared_siblings(folder):
                self._enter(sibling)

    def _note_output_folders(self, folder: str, words: Iterable[str]) -> None:
        """Such as `dist`, in `join(__dirname, "..", "dist", "cli.js")`."""
        starts = {word.lstrip("./").partition("/")[0] for word in words}
        for entry in self._absent_entries(folder):
            if posixpath.relpath(entry, folder or ".").partition("/")[0] in starts:
                self.entries.add(entry)

    def _absent_entries(self, folder: str) -> Iterator[str]:
        for entry in entries_of(folder, self._workspace.packages[folder]):
            if not is_there(self._packages.root, entry):
                yield entry
