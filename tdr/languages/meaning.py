"""Whether an edit changes what a file means, or only its comments and layout."""

import ast
import functools

from tdr.languages.diff import FileDiff
from tdr.languages.python.files import PYTHON
from tdr.languages.python.syntax import parse
from tdr.languages.shared import grammar


def new_code(file: FileDiff) -> list[str]:
    """The added and altered lines, without comments."""
    code = grammar.uncommented(file.typed_path, file.new or b"")
    rows = code.encode().splitlines()  # text would also split at a form feed
    return [row.decode() for number, row in enumerate(rows, 1) if number in file.lines]


def meaning(path: str, source: bytes | None) -> object | None:
    """A value that is equal for sources that differ only in comments and layout. None if no parser reads it."""
    if not path.endswith(PYTHON):
        shape = grammar.shape_of(path, source or b"")
        return shape and shape.key
    module = parse(source)
    interpreter = source.partition(b"\n")[0] if source and source.startswith(b"#!") else None
    return module and (interpreter, _dump(module))


@functools.lru_cache(maxsize=256)
def _dump(module: ast.Module) -> str:
    return ast.dump(module)


def same_meaning(file: FileDiff) -> bool:
    """Whether only comments, docstrings and layout differ. What no parser reads has changed unless its bytes agree."""
    if file.old == file.new:
        return file.new is not None  # a submodule has no content on either side
    old = meaning(file.typed_path, file.old)
    return old is not None and old == meaning(file.typed_path, file.new)


def is_parsed(file: FileDiff) -> bool:
    """Whether a parser reads both versions."""
    return all(meaning(file.typed_path, source) is not None for source in (file.old, file.new))
