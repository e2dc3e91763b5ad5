"""The packages in one tree, and what their files say of one another."""

import asyncio
import posixpath
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

from tdr.languages.environments.tables import TextFiles
from tdr.languages.identify import MAX_SOURCE_BYTES
from tdr.languages.javascript.expressions import imported_by
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.workspaces.members import PNPM_WORKSPACE, ROOT, NpmWorkspace
from tdr.languages.paths import is_run_unasked, is_test_code
from tdr.languages.shared import grammar
from tdr.workspace.tree import Tree

_EMBEDDING = (".vue", ".svelte", ".astro")  # they import too, and no grammar here reads them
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
        return self._code[folder]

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

    def _uses(self, folder: str, used: str) -> bool:
        """A sibling can be imported without being declared. The root declares its members for other reasons."""
        if used in self.workspace.declared_siblings(folder) and folder != ROOT:
            return True
        words = self._short_names(used)
        for path in self.code_of(folder):
            if not any(word.encode() in self.content(path) for word in words):
                continue  # so that most files are not parsed
            if path.endswith(_EMBEDDING) or any(self._leads_to(used, path, text) for text in self._references(path)):
                return True
        return False

    def _references(self, path: str) -> set[str]:
        """Its imports, and the paths by which it may read or start another package's files."""
        mentions = self.mentions(path)
        return {*mentions.imports, *(text for text in mentions.strings if text.startswith("../"))}

    def _leads_to(self, used: str, path: str, text: str) -> bool:
        if text.startswith("."):
            return self.workspace.owner(target_of(path, text)) == used
        named = self.package_named_by(text)
        if named is not None:
            return named == used
        parts = text.lstrip("".join(_ALIAS_STARTS)).split("/")
        is_alias = text.startswith(_ALIAS_STARTS) or parts[0] in self._top_folders
        return is_alias and not self._short_names(used).isdisjoint(parts)

    def _short_names(self, folder: str) -> set[str]:
        """Words of which any path to a package holds one."""
        name = str(self.workspace.packages[folder].get("name", ""))
        return {posixpath.basename(name), posixpath.basename(folder) or ".."} - {""}

    @cached_property
    def _top_folders(self) -> set[str]:
        """A tool's settings may let an import start from the root, as `packages/core/src` does."""
        return {folder.partition("/")[0] for folder in self.workspace.members}

    @cached_property
    def _code(self) -> dict[str, list[str]]:
        by_package = defaultdict(list)
        for path in sorted(self.paths):
            if path.endswith((*JAVASCRIPT, *_EMBEDDING)):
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
