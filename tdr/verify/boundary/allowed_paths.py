"""Where a change may write. No approval mends these faults."""

import posixpath
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from itertools import dropwhile

from tdr.findings import Finding
from tdr.globs import matcher
from tdr.languages.diff import FileDiff
from tdr.languages.paths import is_compiled, is_test_path
from tdr.verify import manifest_edits
from tdr.verify.policy import Policy
from tdr.workspace.mirror import TreeEntry


def altered_frozen_tests(frozen: Mapping[str, str], tree: Mapping[str, TreeEntry]) -> Iterator[Finding]:
    """`frozen` has the blob id that each path must have in the tree."""
    for path, blob in frozen.items():
        if path not in tree or tree[path].id != blob:
            message = f"{path} is a frozen acceptance test. Put it back as it was, and change the code instead."
            yield Finding(message, "frozen_test_altered", path)


def escaping_link(file: FileDiff) -> Iterator[Finding]:
    if not file.is_link:
        return
    after_leading_steps_up = dropwhile(lambda step: step == "..", file.new_text.split("/"))
    could_leave_through_another_link = ".." in after_leading_steps_up
    top_folder = _target_of(file).partition("/")[0]
    if could_leave_through_another_link or top_folder in ("", "..", ".git"):
        message = f"{file.path} is a link to {file.new_text}, outside the repository. Use a real file."
        yield Finding(message, "link_outside", file.path)


def outside_allowed_paths(file: FileDiff, policy: Policy) -> Iterator[Finding]:
    """A link's target must be allowed too."""
    paths = [file.path]
    what = file.path
    if file.is_link:
        paths.append(_target_of(file))
        what = f"{file.path}, a link to {_target_of(file)},"
    narrow = () if _is_exempt_from_spec(file, policy) else policy.narrow
    for globs in (policy.allow, narrow):
        if globs and not all(map(matcher(globs), paths)):
            message = f"{what} is outside the paths that may change ({', '.join(globs)}). Undo that change."
            yield Finding(message, "outside_allowed_paths", file.path)
            return


def _is_exempt_from_spec(file: FileDiff, policy: Policy) -> bool:
    """A SPEC need not list new tests, nor a manifest that takes approved dependencies or test tools."""
    if file.old is None and is_test_path(file.path):
        return True
    return file.role == "manifest" and bool(policy.dependencies or manifest_edits.needs_no_approval(file, policy))


def _target_of(link: FileDiff) -> str:
    return posixpath.normpath(posixpath.join(posixpath.dirname(link.path), link.new_text))


def compiled_code(file: FileDiff) -> Iterator[Finding]:
    if file.new is not None and file.role != "test" and is_compiled(file.path):
        message = f"{file.path} is compiled code that could stand in for the source. Delete it."
        yield Finding(message, "compiled_code", file.path)


def case_clashes(base: Collection[str], candidate: Collection[str]) -> Iterator[Finding]:
    """Each added path that macOS and Windows take for another. Folders count too."""
    added = sorted(set(candidate).difference(base))
    if not added:
        return
    known = {part for path in base for part in _with_folders(path)}
    spellings = defaultdict(set)
    for part in {part for path in candidate for part in _with_folders(path)}:
        spellings[_folded(part)].add(part)
    for path in added:
        for part in _with_folders(path):
            others = spellings[_folded(part)] - {part}
            if others and part not in known:
                message = f"{part} differs from {min(others)} only by case, so macOS and Windows cannot hold both."
                yield Finding(message, "case_clash", path, subject=part)
                break


def _with_folders(path: str) -> Iterator[str]:
    while path:
        yield path
        path = posixpath.dirname(path)


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).casefold()
