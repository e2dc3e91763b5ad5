"""The packages in one tree, and what their files say of one another."""

import asyncio
import posixpath
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

from tdr.encoding import decode
from tdr.languages.environments.tables import TextFiles
from tdr.languages.identify import MAX_SOURCE_BYTES
from tdr.languages.javascript.expressions import imported_by
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.workspaces.members import PNPM_WORKSPACE, ROOT, NpmWorkspace, manifest_in
from tdr.languages.paths import is_file_list, is_run_unasked, is_test_code, is_test_module, role_of
from tdr.languages.shared import grammar
from tdr.workspace.tree import Tree

_EMBEDDING = (".vue", ".svelte", ".astro")  # they import too, and no grammar here reads them
_SETTINGS = (".json", ".jsonc", ".yml", ".yaml", ".sh", ".css", ".scss", ".less", "rc")
_WORD = re.compile(r"(?:[\w./~#$-]|(?<!\w)@)+")  # of a file that no grammar here reads
_JEST_ROOT = "<rootDir>/"
_ALIAS_STARTS = ("@", "~", "#", "$")


@dataclass(frozen=True)
class FileReferences:
    imports: frozenset[str]
    strings: frozenset[str]  # all that could be a path or a module's name


class TreePackages:
    def __init__(self, root: Path, paths: Iterable[str]) -> None:
        self.root = root
        self.paths = frozenset(paths)
        self._contents: dict[str, bytes] = {}
        manifests = [path for path in self.paths if posixpath.basename(path) in ("package.json", PNPM_WORKSPACE)]
        self.workspace = NpmWorkspace.read(TextFiles({path: self.content(path) for path in manifests}))

    @classmethod
    async def open(cls, tree: Tree) -> Self:
        return await asyncio.to_thread(cls, tree.path, await tree.paths())

    def content(self, path: str) -> bytes:
        """Nothing for a link, or for a file that is too long to be source."""
        if path not in self._contents:
            file = self.root / path
            is_readable = file.is_file() and not file.is_symlink() and file.stat().st_size <= MAX_SOURCE_BYTES
            self._contents[path] = file.read_bytes() if is_readable else b""
        return self._contents[path]

    def mentions(self, path: str) -> FileReferences:
        return _mentions(path, self.content(path))

    def code_of(self, folder: str) -> list[str]:
        return [path for path in self._files[folder] if path.endswith((*JAVASCRIPT, *_EMBEDDING))]

    def tests_of(self, folder: str) -> list[str]:
        """With their helpers."""
        return [path for path in self.code_of(folder) if is_test_code(path) or is_run_unasked(path)]

    def package_named_by(self, specifier: str) -> str | None:
        """The folder of the package that an import such as `@shop/core/money` names."""
        parts = specifier.split("/")
        name = "/".join(parts[:2]) if specifier.startswith("@") else parts[0]
        return self.workspace.by_name.get(name)

    def with_dependants(self, folders: Collection[str]) -> set[str]:
        """These packages, and those that use them, however indirectly."""
        found = set(folders)
        waiting = sorted(folders)
        while waiting:
            used = waiting.pop()
            users = [folder for folder in self.workspace.packages if folder not in found and self._uses(folder, used)]
            found.update(users)
            waiting += users
        return found

    def root_settings_use(self, folders: Collection[str]) -> bool:
        """Then any member may use them, through an alias, a plugin or a file that sets up its tests."""
        settings = [path for path in self._files[ROOT] if self._is_shared(path)]
        return any(self._refers_to(used, path) for used in folders if used != ROOT for path in settings)

    def _is_shared(self, path: str) -> bool:
        """Of a tsconfig.json only the aliases count: it may also just list the members."""
        if posixpath.basename(path).startswith("tsconfig"):
            return b'"paths"' in self.content(path)
        is_of_tools = role_of(path) == "config" or "/" not in path or is_test_code(path)
        return is_of_tools and path.endswith((*JAVASCRIPT, "rc", "rc.json")) and not is_test_module(path)

    def _uses(self, folder: str, used: str) -> bool:
        """A sibling can be used without being declared. The root declares its members for other reasons."""
        if folder == ROOT:
            return any(self._refers_to(used, path) for path in self.code_of(ROOT))
        is_declared = used in self.workspace.declared_siblings(folder)
        return is_declared or any(self._refers_to(used, path) for path in self._files[folder])

    def _refers_to(self, used: str, path: str) -> bool:
        if not any(word.encode() in self.content(path) for word in self._signs_of(used)):
            return False  # so that most files are not parsed
        if not path.endswith(JAVASCRIPT):
            words = set(_WORD.findall(decode(self.content(path)).replace(_JEST_ROOT, "")))
            return any(self._leads_to(used, path, word) for word in words if "/" in word)
        mentions = self.mentions(path)
        if any(self._leads_to(used, path, text) for text in mentions.imports):
            return True
        climbs = any(text.startswith("..") or text in self._top_folders for text in mentions.strings - mentions.imports)
        if climbs and posixpath.basename(used) in mentions.strings:  # as in `join(__dirname, "..", "core")`
            return True
        return any(self._may_lead_to(used, path, text) for text in mentions.strings - mentions.imports)

    def _may_lead_to(self, used: str, path: str, text: str) -> bool:
        """A string may start from the package's folder, or be the first part of a name or a path that is worked out."""
        text = text.removeprefix(_JEST_ROOT)
        start = text.partition("*")[0]
        if start.startswith("@") and start.endswith("/"):
            return self._name_of(used).startswith(start)
        if start.startswith("..") and used.startswith(target_of(path, start) + "/"):
            return True
        from_package = manifest_in(self.workspace.owner(path))
        return self._leads_to(used, path, text) or self._leads_to(used, from_package, text)

    def _leads_to(self, used: str, path: str, text: str) -> bool:
        if text.startswith("."):
            return self.workspace.owner(target_of(path, text)) == used
        named = self.package_named_by(text)
        if named is not None:
            return named == used
        parts = text.lstrip("".join(_ALIAS_STARTS)).split("/")
        is_alias = text.startswith(_ALIAS_STARTS) or parts[0] in self._top_folders
        return is_alias and not self._short_names(used).isdisjoint(parts)

    def _signs_of(self, folder: str) -> set[str]:
        """Words of which any file that refers to a package holds one."""
        scope = posixpath.dirname(self._name_of(folder))
        return {*self._short_names(folder), scope, ".."} - {""}

    def _short_names(self, folder: str) -> set[str]:
        return {posixpath.basename(self._name_of(folder)), posixpath.basename(folder)} - {""}

    def _name_of(self, folder: str) -> str:
        return str(self.workspace.packages[folder].get("name", ""))

    @cached_property
    def _top_folders(self) -> set[str]:
        """A tool's settings may let an import start from the root, as `packages/core/src` does."""
        return {folder.partition("/")[0] for folder in self.workspace.members}

    @cached_property
    def _files(self) -> dict[str, list[str]]:
        """Each package's code, scripts and settings."""
        by_package = defaultdict(list)
        for path in sorted(self.paths):
            if path.endswith((*JAVASCRIPT, *_EMBEDDING, *_SETTINGS)) and not is_file_list(path):
                by_package[self.workspace.owner(path)].append(path)
        return by_package


def target_of(path: str, relative: str) -> str:
    """Where a relative path leads from a file. The root is ""."""
    target = posixpath.normpath(posixpath.join(posixpath.dirname(path), relative))
    return ROOT if target == "." else target


@lru_cache(maxsize=4096)
def _mentions(path: str, source: bytes) -> FileReferences:
    imports, strings = set(), set()
    for node in grammar.nodes(grammar.read(path, source)):
        imports.add(imported_by(node))
        if node.type == "string_fragment":
            strings.add(grammar.text_of(node))
    words = (text for text in strings if text.isprintable() and " " not in text)
    return FileReferences(frozenset(imports - {""}), frozenset(words))
