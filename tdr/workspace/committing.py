"""Making a commit of a model's turn. Each file that is left out or put right gets a remark, so nothing is silent."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path, PurePosixPath

from tdr.concurrency import finish_in_thread
from tdr.errors import InputError
from tdr.redaction import redact
from tdr.text import one_line
from tdr.workspace import file_format, secret_edits
from tdr.workspace.edits import TreeEdits, is_same_file, replace_content, touched_paths
from tdr.workspace.objects import EXECUTABLE, GITLINK, MAX_FILE_BYTES, Files, joined, split
from tdr.workspace.stray_files import FileRules, StrayFileFinder, is_named_in
from tdr.workspace.tree import Tree

_MAX_NAMED = 10  # paths in one remark


class RemarkKind(Enum):
    LEFTOVER = auto()  # left out, and not missed
    IGNORED = auto()  # left out for a rule of .gitignore
    NEEDED = auto()  # the same, and the task names it
    REPAIRED = auto()  # taken, with something put back
    REFUSED = auto()  # left out, so the work is not whole; another edit could do
    SUBMODULE = auto()  # the same, for an edit that belongs to another repository
    FAULT = auto()  # left out until a person mends their set-up


@dataclass(frozen=True)
class Remark:
    kind: RemarkKind
    paths: Sequence[str]
    text: str


async def commit_turn(tree: Tree, message: str, request: str, rules: FileRules, base: str = "") -> list[Remark]:
    """Commit the tree's edits as `tree.commit`. `request` is the task's words, which say what was asked for.

    A secret that the commit `base` holds may stay. By default that is the tree's own commit.
    """
    remarks = await _ignored_files(tree, request)
    remarks += await _leave_out_stray_files(tree, request, rules)
    async with tree.edits() as edits:
        remarks += await _in_submodules(tree, edits, request, rules)
        remarks += await _protect_secrets(tree, edits, request, base or tree.commit)
        files = await tree.converter.files(tree.commit)
        remarks += await finish_in_thread(_restore_formats, tree.path, files, edits, request)
        for unstored in await tree.store(edits, message):
            kind = RemarkKind.FAULT if unstored.fault else RemarkKind.REFUSED
            remarks.append(Remark(kind, [unstored.path], unstored.why))
    return remarks


def _listed(paths: Sequence[str]) -> str:
    shown = ", ".join(one_line(path, 200) for path in paths[:_MAX_NAMED])
    return shown if len(paths) <= _MAX_NAMED else f"{shown} and {len(paths) - _MAX_NAMED} more"


async def _ignored_files(tree: Tree, request: str) -> list[Remark]:
    """New files that a rule of the repository keeps out."""
    untracked = split(await tree.git("ls-files", "-zo", *(f"--exclude={pattern}" for pattern in tree.litter)))
    paths = sorted(set(untracked).difference(await tree.paths(), tree.ignored))
    if not paths:
        return []
    asked = joined(f"./{path}" for path in paths)
    env = {"GIT_LITERAL_PATHSPECS": "0"}  # this command refuses the setting; "./" does its work
    words = split(await tree.git("check-ignore", "-vz", "--stdin", stdin=asked, env=env, ok=(0, 1)))
    groups: dict[tuple[RemarkKind, str], list[str]] = {}
    for at in range(0, len(words), 4):
        source, line, pattern, path = words[at : at + 4]
        path = path.removeprefix("./")
        kind = RemarkKind.NEEDED if is_named_in(request, path) else RemarkKind.IGNORED
        groups.setdefault((kind, f'the rule "{pattern}" in {source}, line {line}'), []).append(path)
    advice = "If it is needed, give it another name or add an exception to that file."
    return [
        Remark(kind, group, f"Not part of the change, as git ignores it by {rule}: {_listed(group)}. {advice}")
        for (kind, rule), group in groups.items()
    ]


async def _leave_out_stray_files(tree: Tree, request: str, rules: FileRules) -> list[Remark]:
    tracked = await tree.converter.files(tree.commit)
    new = [path for path in await tree.paths() if path not in tracked]
    if not new:
        return []
    finder = StrayFileFinder(tree.path, tracked, request, rules)
    found = await asyncio.to_thread(finder.among, new, await touched_paths(tree.git))
    folders = tuple(path for path in found if path.endswith("/"))
    tree.ignored += [path for path in new if path in found or path.startswith(folders)]
    groups: dict[str, list[str]] = {}
    for path, kind in found.items():
        groups.setdefault(kind, []).append(path)
    remarks = []
    for kind, group in groups.items():
        text = f"Not part of the change, as {kind} that the task does not name: {_listed(group)}"
        remarks.append(Remark(RemarkKind.LEFTOVER, group, text))
    return remarks


async def _in_submodules(tree: Tree, edits: TreeEdits, request: str, rules: FileRules) -> list[Remark]:
    remarks = []
    for path, edited in (await _edits_by_submodule(tree, edits, request, rules)).items():
        text = (
            f"{path} is a submodule, and a task cannot change one, so this edit is not part of the change: "
            f"{_listed(edited)}. Make it in that repository, or do the task outside {path}."
        )
        remarks.append(Remark(RemarkKind.SUBMODULE, edited, text))
    return remarks


async def _edits_by_submodule(tree: Tree, edits: TreeEdits, request: str, rules: FileRules) -> dict[str, list[str]]:
    found = {}
    for path, entry in (await tree.converter.files(tree.commit)).items():
        if entry.mode != GITLINK or path in edits.written:  # a file in its place is an edit like any other
            continue
        folder = tree.path / path
        if not folder.is_dir() or folder.resolve() != folder:
            found[path] = [path]
            continue
        if path in tree.submodules:
            inside = await _edited(tree.submodules[path], request, rules)
        else:  # it could not be filled, so all that is there is new
            inside = await asyncio.to_thread(os.listdir, folder)
        edited = sorted({f"{path}/{name}" for name in inside}.difference(tree.ignored))
        if edited:
            found[path] = edited
    return found


async def _edited(submodule: Tree, request: str, rules: FileRules) -> list[str]:
    await _leave_out_stray_files(submodule, request, rules)
    async with submodule.edits() as edits:
        deeper = await _edits_by_submodule(submodule, edits, request, rules)
        return [*edits.written, *edits.gone, *(path for paths in deeper.values() for path in paths)]


async def _protect_secrets(tree: Tree, edits: TreeEdits, request: str, base: str) -> list[Remark]:
    """Put back those that the model was not shown, and keep new copies of known ones out of the mirror."""
    await finish_in_thread(secret_edits.restore_secrets, tree, edits, request)
    remarks = []
    for leak in await secret_edits.take_out(tree, edits, base):
        path = one_line(redact(leak.path), 200)
        if leak.dropped:
            text = f"Not part of the change, as it holds a secret ({leak.source}): {path}. {secret_edits.ADVICE}"
        else:
            text = f"A secret ({leak.source}) was taken out of {path}. {secret_edits.ADVICE}"
        remarks.append(Remark(RemarkKind.REFUSED if leak.dropped else RemarkKind.LEFTOVER, [leak.path], text))
    return remarks


def _restore_formats(root: Path, files: Files, edits: TreeEdits, request: str) -> list[Remark]:
    """Put back encodings, line endings and executable bits. A file that cannot keep them is left out of `edits`."""
    remarks = []
    dropped = set()
    moved_scripts = {PurePosixPath(path).name for path in edits.gone if files[path].mode == EXECUTABLE}
    for path in _readable_files(root, edits.written):
        file = root / path
        try:
            if path in files and files[path].is_file:
                put_back = _restore_content(path, file, edits.originals / path, request)
                put_back += _restore_mode(file, files[path].mode == EXECUTABLE, request)
                if put_back and is_same_file(file, edits.originals / path):  # that was the whole edit
                    dropped.add(path)
            else:
                put_back = _restore_mode(file, file.name in moved_scripts, request)
        except InputError as error:
            remarks.append(Remark(RemarkKind.REFUSED, [path], f"Not part of the change: {error}"))
            dropped.add(path)
            continue
        if put_back:
            text = f"Put back, as the task does not ask for another: the {' and '.join(put_back)} of {path}"
            remarks.append(Remark(RemarkKind.REPAIRED, [path], text))
    edits.leave_out(dropped)
    return remarks


def _readable_files(root: Path, paths: list[str]) -> list[str]:
    return [path for path in paths if not (root / path).is_symlink() and os.access(root / path, os.R_OK)]


def _restore_content(path: str, file: Path, original: Path, request: str) -> list[str]:
    """Gives what it put back. Raises InputError if the file's encoding cannot be kept."""
    if max(file.stat().st_size, original.stat().st_size) > MAX_FILE_BYTES:
        return []
    repaired = file_format.keep_format(path, original.read_bytes(), file.read_bytes(), request)
    if repaired.put_back:
        replace_content(file, repaired.content)
    return repaired.put_back


def _restore_mode(file: Path, was_script: bool, request: str) -> list[str]:
    """Gives what it put back."""
    mode = file.stat().st_mode
    if not was_script or mode & 0o100 or file_format.may_lose_executable_bit(request):
        return []
    file.chmod(mode | 0o111)
    return ["executable bit"]
