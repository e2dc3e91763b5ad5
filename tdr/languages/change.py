"""The change that is being judged: two commits, and the files that differ between them."""

import os
from collections.abc import Collection
from dataclasses import dataclass

from tdr.globs import matcher
from tdr.languages.diff import FileDiff
from tdr.languages.paths import role_of
from tdr.workspace.mirror import Mirror
from tdr.workspace.subfolder import in_repository, seen_from


@dataclass(frozen=True, kw_only=True)
class Change:
    mirror: Mirror
    base: str
    candidate: str
    files: list[FileDiff]
    unprotect: tuple[str, ...] = ()  # globs of the protected paths that a person lets it alter

    def sources(self, *suffixes: str) -> list[FileDiff]:
        """Changed files that are neither tests, configuration nor docs, and still exist."""
        present = [file for file in self.files if file.role == "source" and file.new is not None]
        return [file for file in present if not file.is_too_long and file.typed_path.endswith(suffixes or "")]

    def unprotected(self, path: str) -> bool:
        return matcher(self.unprotect)(in_repository(self.mirror.root, path))

    @property
    def hosts_of(self) -> str:
        """The commit that says where the candidate's installs may go. A change opens a host only with permission."""
        is_permitted = any(file.role == "manifest" and self.unprotected(file.path) for file in self.files)
        return self.candidate if is_permitted else self.base

    async def filters(self) -> dict[str, str]:
        """The git filter of each changed file that has one, such as "lfs"."""
        converter = await self.mirror.converter(fresh=False)
        root = self.mirror.root
        paths = [in_repository(root, file.path) for file in self.files if file.entry]
        return {seen_from(root, path): name for path, name in (await converter.filtered(self.candidate, paths)).items()}

    async def mentions(self, words: Collection[str]) -> list[str]:
        """The candidate's text files, other than docs, that hold any of these words."""
        if not words:
            return []
        options = ("-lzI", "--fixed-strings", "-f", "-")
        patterns = os.fsencode("\n".join(words))
        _, output = await self.mirror.git.raw("grep", *options, self.candidate, stdin=patterns, ok=(0, 1))
        paths = (seen_from(self.mirror.root, name.partition(":")[2]) for name in os.fsdecode(output).split("\0")[:-1])
        own = await self.mirror.files(self.candidate)
        return [path for path in paths if path in own and role_of(path) != "docs"]

    async def overlay(self, commit: str, source: str, paths: Collection[str]) -> str:
        """A commit that has these paths as `source` has them."""
        entries = await self.mirror.files(source)
        return await self.mirror.amend(commit, {path: entries.get(path) for path in paths}, "A trial")
