"""What a careless edit leaves in a change: conflict markers, emptied functions, bulk, and paths that clash."""

import ast
import posixpath
import re
import unicodedata
from collections.abc import Collection, Iterator

from tdr.findings import Finding
from tdr.languages.diff import FileDiff
from tdr.languages.identify import ASSETS, MAX_SOURCE_BYTES, is_binary
from tdr.languages.python.syntax import Function, functions, parse
from tdr.languages.shared import grammar

MAX_UNASKED_BYTES = 1 << 20

_FUNCTIONS = ("function_declaration", "method_definition", "method_declaration", "function_item")
_CONFLICT = re.compile(rb"^(<{7}\r?$|(<{7}|>{7}|\|{7}) \S)", re.MULTILINE)


def conflict_markers(file: FileDiff, lifted: bool) -> Iterator[Finding]:
    """A page about git, or a test's data, may show them on purpose. That is for a person to say."""
    if not _CONFLICT.search(file.new or b""):
        return
    rows = (file.new or b"").splitlines()
    line = next((line for line in sorted(file.lines) if _CONFLICT.match(rows[line - 1])), None)
    if line is None:
        return
    message = f"{file.path}:{line} is a conflict marker. Settle the conflict, and delete its markers."
    in_fence = file.role == "docs" and sum(row.lstrip().startswith((b"```", b"~~~")) for row in rows[:line]) % 2
    if not in_fence and file.role != "test":
        yield Finding(message)
    elif not lifted:
        yield Finding(message, protected=(file.path,))


def emptied_functions(file: FileDiff) -> Iterator[Finding]:
    """A function that did something, and whose body is now empty, `...` or `pass`."""
    if file.role != "source" or not file.old or not file.new:
        return
    old, new = (_bodies(file.typed_path, source) for source in (file.old, file.new))
    for name, (line, is_empty) in new.items():
        if is_empty and name in old and not old[name][1]:
            message = f"{file.path}:{line}: `{name.rpartition('::')[2]}` has lost its whole body. Put it back."
            yield Finding(message, suspicion=True)


def _bodies(path: str, source: bytes) -> dict[str, tuple[int, bool]]:
    """Each named function's line, and whether it is empty. Of namesakes, as of overloads, the last counts."""
    if path.endswith(".py"):
        found = functions(parse(source) or ast.Pass())
        return {name: (f.lineno, _is_empty(f) and not f.decorator_list) for name, f in found}
    root, bodies = grammar.read(path, source), {}
    for node in grammar.nodes(root) if root else ():
        if node.type in _FUNCTIONS and (body := node.child_by_field_name("body")):
            name = grammar.text_of(node.child_by_field_name("name"))
            bodies[name] = (node.start_point.row + 1, all(map(grammar.is_comment, body.named_children)))
    return bodies


def _is_empty(function: Function) -> bool:
    return all(isinstance(statement, ast.Pass) for statement in function.body)


def bulk(file: FileDiff) -> Iterator[Finding]:
    """A large or binary file stays in the history for good."""
    growth = len(file.new or b"") - len(file.before)
    if growth > MAX_UNASKED_BYTES and file.role != "manifest":
        what = f"adds {growth / (1 << 20):.1f} MiB"
    elif is_binary(file.new) and not file.before and file.role != "test" and not file.path.lower().endswith(ASSETS):
        what = "is a new binary file"
    else:
        return
    message = f"{file.path} {what}, which nothing asked for. Leave it out, or have a person approve it."
    yield Finding(message, protected=(file.path,))


def unread(file: FileDiff) -> Iterator[Finding]:
    if file.is_too_long:
        limit = f"over {MAX_SOURCE_BYTES >> 20} MiB of code"
        message = f"{file.path} has {limit}, more than TDR reads or measures. Split it, or have a person approve it."
        yield Finding(message, protected=(file.path,))


def case_twins(added: Collection[str], base: Collection[str], candidate: Collection[str]) -> Iterator[tuple[str, str]]:
    """Each added path that macOS and Windows take for another, with the message. Folders count too."""
    known = {part for path in base for part in _with_folders(path)} if added else set()
    spellings: dict[str, set[str]] = {}
    for part in {part for path in candidate for part in _with_folders(path)} if added else ():
        spellings.setdefault(_folded(part), set()).add(part)
    for path in added:
        for part in _with_folders(path):
            if part not in known and (twins := spellings[_folded(part)] - {part}):
                yield path, f"{part} differs from {min(twins)} only by case, so macOS and Windows cannot hold both."
                break


def _with_folders(path: str) -> Iterator[str]:
    while path:
        yield path
        path = posixpath.dirname(path)


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()
