"""Python's `OldTests` part."""

import ast
from collections.abc import Collection

from tdr.languages.diff import FileDiff
from tdr.languages.outline import CodePiece
from tdr.languages.parts.old_tests import MORE_THAN_ADDED, OldTests
from tdr.languages.python.old_tests import additions, effects, statements
from tdr.languages.python.old_tests.outline import outline
from tdr.languages.python.syntax import Definition, Function, functions, parse
from tdr.languages.shared.doctests import rewritten_doctest

_MARKS = ("pytest", "pytestmark", "unittest", "mark", "condition")
_ABOUT_THE_PLATFORM = ("sys", "os", "platform", "name", "system", "uname", "version_info", "startswith", "lower")


class PythonOldTests(OldTests):
    def weakening(self, file: FileDiff) -> str:
        old, new = parse(file.old), parse(file.new)
        if not old or not new:
            return "is altered, and is not valid Python"
        return "" if additions.module_has_grown(old, new) else MORE_THAN_ADDED

    def outline(self, path: str, source: bytes) -> list[CodePiece] | None:
        return outline(path, source)

    def has_grown(self, old: CodePiece, new: CodePiece) -> bool:
        if isinstance(old.syntax, Definition) and isinstance(new.syntax, Definition):
            return old.names == new.names and additions.definition_has_grown(old.syntax, new.syntax)
        return isinstance(old.syntax, ast.stmt) and statements.has_grown(old.syntax, new.syntax)

    @property
    def skip_words(self) -> Collection[str]:
        return (*statements.SKIPS, *_MARKS, *_ABOUT_THE_PLATFORM)

    def rewritten_by_name(self, file: FileDiff, names: Collection[str]) -> str:
        old, new = _functions(file.old), _functions(file.new)
        for name in sorted(old.keys() & new.keys() & set(names)):
            if not additions.definition_has_grown(old[name], new[name]):
                return f"alters `{name}`"
        return rewritten_doctest(file)

    def affects_other_tests(self, file: FileDiff) -> bool:
        old, new = parse(file.old), parse(file.new)
        return not old or not new or effects.affects_other_tests(old, new)

    def only_appends(self, file: FileDiff) -> bool:
        old, new = parse(file.old), parse(file.new)
        return old is not None and new is not None and effects.only_appends(old, new)

    def defines_tests(self, path: str, source: bytes) -> bool:
        if not parse(source):  # it may be for a newer Python
            return b"def test" in source
        return any(function.name.startswith("test") for function in _functions(source).values())


def _functions(source: bytes | None) -> dict[str, Function]:
    module = parse(source)
    return dict(functions(module)) if module else {}
