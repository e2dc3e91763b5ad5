"""Python's `Modules` part."""

import posixpath
import sys
from collections.abc import Collection, Iterable, Sequence

from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.parts.modules import Modules, UndefinedName, Use
from tdr.languages.python.modules import cycles, entry_points, imports, names


class PythonModules(Modules):
    manifests = tuple(entry_points.READERS)

    def import_name(self, path: str) -> str:
        folder, name = posixpath.split(path)
        stem = name.partition(".")[0] or name
        return posixpath.basename(folder) if folder and stem == "__init__" else stem

    def offered(self, path: str, source: bytes, paths: Collection[str]) -> set[str] | None:
        return names.offered(path, source, paths)

    def defined(self, path: str, source: bytes) -> set[str]:
        return names.defined(source)

    def uses(self, path: str, source: bytes, paths: Collection[str]) -> Iterable[Use]:
        if posixpath.basename(path) in self.manifests:
            return entry_points.uses(path, source, paths)
        return imports.uses(path, source, paths)

    def undefined(self, path: str, old: bytes, new: bytes) -> Iterable[UndefinedName]:
        return names.undefined(old, new)

    def is_supplied(self, module: str, manifests: Sequence[FileDiff]) -> bool:
        name = self.import_name(module)
        is_standard = "/" not in module and name in sys.stdlib_module_names
        return is_standard or any(name in file.new_text and name not in file.old_text for file in manifests)

    def is_built(self, name: str, gitignore: str) -> bool:
        return f"{name}.py" in gitignore

    async def import_cycles(self, files: Sequence[FileDiff], change: Change, runner: CodeRunner) -> list[Finding]:
        return await cycles.new_cycles(files, change, runner)
