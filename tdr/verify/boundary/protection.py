"""What a change is judged by, and so may alter only with a person's approval.

A reason goes on from the file's path, as in "is deleted, and is a CI file". It is empty if the edit is free.
"""

import os
import posixpath
from collections.abc import Collection, Mapping, Sequence
from itertools import product

from tdr.findings import Finding
from tdr.globs import matcher
from tdr.languages.diff import LINK, FileDiff
from tdr.languages.edited_tests import rewritten_in_source, weakening
from tdr.languages.meaning import same_meaning
from tdr.languages.paths import is_runner_settings, is_sample, is_test_code, is_test_path, role_of
from tdr.languages.shared.sequences import is_subsequence
from tdr.text import one_line
from tdr.verify import manifest_edits
from tdr.verify.policy import Policy
from tdr.workspace.mirror import TreeEntry
from tdr.workspace.tree import GITLINK

_PROTECTED_ROLES = {
    "settings": "TDR's settings",
    "ci": "a CI file",
    "manifest": "a manifest or lock file",
    "config": "configuration of the test runner or a linter",
    "test": "an existing test, fixture or snapshot",
}
_DOCS_BUILDS = ("doc/Makefile", "docs/Makefile")
_DATA_SUFFIXES = (".txt", ".json", ".jsonl", ".csv", ".tsv", ".yaml", ".yml", ".xml", ".out")
_GROWING_SUFFIXES = (*_DATA_SUFFIXES, ".toml", ".snap", ".ambr")  # of files that hold one case after another
_QUOTES = "\"'`"


def why_protected(file: FileDiff, files: Sequence[FileDiff], base: Mapping[str, TreeEntry], policy: Policy) -> str:
    """`files` are all that the change alters, and `base` is the tree before it."""
    old_entry = base.get(file.path)
    modes = [entry.mode for entry in (old_entry, file.entry) if entry]
    verb = _verb(old_entry, file.entry)
    if matcher(policy.settings.protect)(file.path):
        return f'{verb}, and "protect" in the settings covers it'
    if GITLINK in modes:
        return f"{verb}, and is a submodule"
    if file.role not in _PROTECTED_ROLES:
        return rewritten_in_source(file, files)
    what = _PROTECTED_ROLES[file.role]
    if LINK in modes and len(set(modes)) > 1:
        return f"has become a link or stopped being one, and is {what}"
    if file.role == "test":
        return _why_test_is_protected(file, policy) if old_entry else ""
    return "" if _is_free_configuration(file, base, policy) else f"{verb}, and is {what}"


def protected_edit(file: FileDiff, reason: str) -> Finding:
    advice = "Leave it as it was"
    if file.role == "test":
        advice = "Existing tests and their data are protected: add new ones instead"
    message = f"{file.path} {reason}. {advice}, or have a person approve the edit."
    keys = manifest_edits.altered_keys(file) if file.role != "test" else []
    if keys:
        message += f"\nIt differs in: {one_line(', '.join(keys), 300)}"
    return Finding(message, "protected_edit", file.path, protected=(file.path,))


def _verb(old: TreeEntry | None, new: TreeEntry | None) -> str:
    if not old:
        return "is new"
    return "is altered" if new else "is deleted"


def _why_test_is_protected(file: FileDiff, policy: Policy) -> str:
    """Data may gain cases: `suite` runs the base's data too. But an acceptance test has no such run behind it."""
    stem, _ = posixpath.splitext(posixpath.basename(file.path))
    if stem == "README" and not is_sample(file.path):
        return ""
    if _only_gains_cases(file) and not policy.has_acceptance_tests:
        return ""
    return weakening(file)


def _only_gains_cases(file: FileDiff) -> bool:
    """A line that was the last of a list gains a comma."""
    if not file.old or not file.new or not file.path.endswith(_GROWING_SUFFIXES):
        return False
    old, new = ([line.removesuffix(b",") for line in side.splitlines()] for side in (file.old, file.new))
    return len(old) < len(new) and is_subsequence(old, new)


def _is_free_configuration(file: FileDiff, base: Collection[str], policy: Policy) -> bool:
    if file.path in _DOCS_BUILDS or manifest_edits.only_describes(file):
        return True
    if file.path not in base:
        is_free = _sets_up_a_new_project(file, base)
    else:
        is_free = file.entry is not None and (same_meaning(file) or manifest_edits.says_the_same(file))
    return is_free or (file.role == "manifest" and manifest_edits.needs_no_approval(file, policy))


def _sets_up_a_new_project(file: FileDiff, base: Collection[str]) -> bool:
    """A repository with no tests may get its first manifest, and its first settings for a test runner."""
    is_needed = file.role == "manifest" or (file.role == "config" and is_runner_settings(file.path))
    return is_needed and not any(role_of(path) == file.role or is_test_code(path) for path in base)


def may_be_fixture(file: FileDiff) -> bool:
    """Whether it is an altered data file outside the tests' folders."""
    is_data = file.role == "source" and file.path.endswith(_DATA_SUFFIXES)
    return is_data and bool(file.old) and bool(weakening(file))


def why_fixture(path: str, code: Mapping[str, bytes]) -> str:
    """A data file is a fixture if the tests among `code` name it, and the rest does not."""
    name = posixpath.basename(path)
    spellings = [os.fsencode(before + name + after) for before, after in product(_QUOTES + "/", _QUOTES)]
    mentioning = (reader for reader, text in code.items() if os.fsencode(name) in text)
    readers = [reader for reader in mentioning if any(spelling in code[reader] for spelling in spellings)]
    if readers and all(map(is_test_path, readers)):
        return f"is altered, and is a fixture of {readers[0]}"
    return ""
