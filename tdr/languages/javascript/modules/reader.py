"""JavaScript's `Modules` part. It reads ES modules and CommonJS."""

import posixpath
from collections.abc import Collection, Iterable

from tdr.languages.javascript.modules import exports, imports, scopes
from tdr.languages.parts.modules import Modules, UndefinedName, Use


class JavaScriptModules(Modules):
    def import_name(self, path: str) -> str:
        folder, name = posixpath.split(path)
        stem = name.partition(".")[0] or name
        return posixpath.basename(folder) if folder and stem == "index" else stem

    def offered(self, path: str, source: bytes, paths: Collection[str]) -> set[str] | None:
        return exports.offered(path, source)

    def defined(self, path: str, source: bytes) -> set[str]:
        return exports.defined(path, source)

    def uses(self, path: str, source: bytes, paths: Collection[str]) -> Iterable[Use]:
        return imports.uses(path, source, paths)

    def undefined(self, path: str, old: bytes, new: bytes) -> Iterable[UndefinedName]:
        return scopes.undefined(path, old, new)
