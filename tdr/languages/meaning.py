"""What a changed file's source says. Each function asks the `Syntax` part of the file's language."""

from dataclasses import replace

from tdr.languages.diff import FileDiff
from tdr.languages.parts.syntax import FunctionBody, Syntax


def syntax_of(file: FileDiff) -> Syntax | None:
    return file.language.syntax if file.language else None


def same_meaning(file: FileDiff) -> bool:
    """Whether only comments, docstrings and layout differ. What no parser reads has changed unless its bytes agree."""
    if file.old == file.new:
        return file.new is not None  # a submodule has no content on either side
    old = _meaning(file, file.old)
    return old is not None and old == _meaning(file, file.new)


def same_code(file: FileDiff) -> bool:
    """Whether a source file's meaning is the same, but for the tests that it holds."""
    part = file.language and file.language.inline_tests
    if not part or file.old is None or file.new is None:
        return same_meaning(file)
    return same_meaning(replace(file, old=part.without_tests(file.old), new=part.without_tests(file.new)))


def is_parsed(file: FileDiff) -> bool:
    """Whether a parser reads both versions."""
    return _meaning(file, file.old) is not None and _meaning(file, file.new) is not None


def stops_parsing(file: FileDiff) -> bool:
    """Whether a parser refuses the new version, and did not refuse the old."""
    return file.new is not None and _meaning(file, file.old) is not None and _meaning(file, file.new) is None


def functions_in(file: FileDiff, source: bytes | None) -> list[FunctionBody]:
    """The named functions of one of its versions."""
    syntax = syntax_of(file)
    return syntax.functions(file.typed_path, source or b"") if syntax else []


def _meaning(file: FileDiff, source: bytes | None) -> object | None:
    syntax = syntax_of(file)
    return syntax.meaning(file.typed_path, source or b"") if syntax else None
