"""Python's `OldTests` part."""

from collections.abc import Collection

from tdr.languages.diff import FileDiff
from tdr.languages.parts.old_tests import OldTests
from tdr.languages.python.old_tests import additions, effects
from tdr.languages.python.syntax import Function, functions, parse
from tdr.languages.shared.doctests import rewritten_doctest


class PythonOldTests(OldTests):
    def weakening(self, file: FileDiff) -> str:
        old, new = parse(file.old), parse(file.new)
        if not old or not new:
            return "is altered, and is not valid Python"
        return additions.weakened_module(old, new)

    def rewritten_by_name(self, file: FileDiff, names: Collection[str]) -> str:
        old, new = _functions(file.old), _functions(file.new)
        for name in sorted(old.keys() & new.keys() & set(names)):
            loss = additions.weakened_definition(old[name], new[name])
            if loss:
                return loss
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
