"""Making a commit of a model's turn: what goes in, what stays out, and what is put back. None of it is silent."""

import asyncio
import os
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import PurePosixPath

from tdr.errors import InputError
from tdr.redaction import redact
from tdr.text import one_line
from tdr.workspace import repairs, secret_edits
from tdr.workspace.leftovers import Leftovers, names
from tdr.workspace.objects import GITLINK, LITTER, MAX_FILE_BYTES, joined, split
from tdr.workspace.tree import Edits, Tree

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


async def take(tree: Tree, message: str, request: str, base: str = "") -> list[Remark]:
    """Commit the tree's edits as `tree.commit`. `request` is the task's words, which say what was asked for.

    A secret that the commit `base` holds may stay. By default that is the tree's own commit.
    """
    remarks = await _ignored(tree, request)
    remarks += await _set_leftovers_aside(tree, request)
    async with tree.edits() as edits:
        remarks += await _in_submodules(tree, edits, request)
        remarks += await _mind_secrets(tree, edits, request, base or tree.commit)
        remarks += await _repair(tree, edits, request)
        for refusal in await tree.store(edits, message):
            remarks.append(
                Remark(RemarkKind.FAULT if refusal.fault else RemarkKind.REFUSED, [refusal.path], refusal.why)
            )
    return remarks


def _listed(paths: Sequence[str]) -> str:
    shown = ", ".join(one_line(path, 200) for path in paths[:_MAX_NAMED])
    return shown if len(paths) <= _MAX_NAMED else f"{shown} and {len(paths) - _MAX_NAMED} more"


async def _ignored(tree: Tree, request: str) -> list[Remark]:
    """New files that a rule of the repository keeps out."""
    untracked = split(await tree.git("ls-files", "-zo", *(f"--exclude={pattern}" for pattern in LITTER)))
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
        kind = RemarkKind.NEEDED if names(request, path) else RemarkKind.IGNORED
        groups.setdefault((kind, f'the rule "{pattern}" in {source}, line {line}'), []).append(path)
    cure = "If it is needed, give it another name or add an exception to that file."
    return [
        Remark(kind, group, f"Not part of the change, as git ignores it by {rule}: {_listed(group)}. {cure}")
        for (kind, rule), group in groups.items()
    ]


async def _set_leftovers_aside(tree: Tree, request: str) -> list[Remark]:
    tracked = await tree.converter.files(tree.commit)
    new = [path for path in await tree.paths() if path not in tracked]
    if not new:
        return []
    edited = split(await tree.git("diff-files", "-z", "--name-only", "--ignore-submodules"))
    found = Leftovers(tree.path, tracked, request).among(new, edited)
    folders = tuple(path for path in found if path.endswith("/"))
    tree.ignored += [path for path in new if path in found or path.startswith(folders)]
    groups: dict[str, list[str]] = {}
    for path, kind in found.items():
        groups.setdefault(kind, []).append(path)
    return [
        Remark(
            RemarkKind.LEFTOVER,
            group,
            f"Not part of the change, as {kind} that the task does not name: {_listed(group)}",
        )
        for kind, group in groups.items()
    ]


async def _in_submodules(tree: Tree, edits: Edits, request: str) -> list[Remark]:
    remarks = []
    for path, edited in (await _edits_by_submodule(tree, edits, request)).items():
        text = (
            f"{path} is a submodule, and a task cannot change one, so this edit is not part of the change: "
            f"{_listed(edited)}. Make it in that repository, or do the task outside {path}."
        )
        remarks.append(Remark(RemarkKind.SUBMODULE, edited, text))
    return remarks


async def _edits_by_submodule(tree: Tree, edits: Edits, request: str) -> dict[str, list[str]]:
    found = {}
    for path, entry in (await tree.converter.files(tree.commit)).items():
        if entry.mode != GITLINK or path in edits.written:  # a file in its place is an edit like any other
            continue
        folder = tree.path / path
        if not folder.is_dir() or folder.resolve() != folder:
            found[path] = [path]
            continue
        inside = await _edited(tree.submodules[path], request) if path in tree.submodules else os.listdir(folder)
        if edited := sorted({f"{path}/{name}" for name in inside}.difference(tree.ignored)):
            found[path] = edited
    return found


async def _edited(submodule: Tree, request: str) -> list[str]:
    await _set_leftovers_aside(submodule, request)
    async with submodule.edits() as edits:
        deeper = await _edits_by_submodule(submodule, edits, request)
        return [*edits.written, *edits.gone, *(path for paths in deeper.values() for path in paths)]


async def _mind_secrets(tree: Tree, edits: Edits, request: str, base: str) -> list[Remark]:
    """Put back those that the model was not shown, and keep new copies of known ones out of the mirror."""
    await asyncio.to_thread(secret_edits.restore, tree, edits, request)
    remarks = []
    for leak in await secret_edits.take_out(tree, edits, base):
        path = one_line(redact(leak.path), 200)
        if leak.dropped:
            text = f"Not part of the change, as it holds a secret ({leak.source}): {path}. {secret_edits.CURE}"
        else:
            text = f"A secret ({leak.source}) was taken out of {path}. {secret_edits.CURE}"
        remarks.append(Remark(RemarkKind.REFUSED if leak.dropped else RemarkKind.LEFTOVER, [leak.path], text))
    return remarks


async def _repair(tree: Tree, edits: Edits, request: str) -> list[Remark]:
    """Also takes out of `edits` what cannot be repaired, and what is no edit once it is."""
    files, remarks, dropped = await tree.converter.files(tree.commit), [], set()
    moved_scripts = {PurePosixPath(path).name for path in edits.gone if files[path].mode == "100755"}
    for path in edits.written:
        file, existed = tree.path / path, path in files and files[path].is_file
        if file.is_symlink() or not os.access(file, os.R_OK):
            continue
        try:
            put_back = _repair_content(tree, edits, path, request) if existed else []
        except InputError as error:
            remarks.append(Remark(RemarkKind.REFUSED, [path], f"Not part of the change: {error}"))
            dropped.add(path)
            continue
        was_script = files[path].mode == "100755" if existed else file.name in moved_scripts
        if was_script and not file.stat().st_mode & 0o100 and not repairs.may_lose_executable_bit(request):
            file.chmod(file.stat().st_mode | 0o111)
            put_back.append("executable bit")
        if put_back:
            text = f"Put back, as the task does not ask for another: the {' and '.join(put_back)} of {path}"
            remarks.append(Remark(RemarkKind.REPAIRED, [path], text))
            if existed and tree.matches(path, edits.originals / path):
                dropped.add(path)
    edits.written = [path for path in edits.written if path not in dropped]
    return remarks


def _repair_content(tree: Tree, edits: Edits, path: str, request: str) -> list[str]:
    file, original = tree.path / path, edits.originals / path
    if max(file.stat().st_size, original.stat().st_size) > MAX_FILE_BYTES:
        return []
    repaired = repairs.repair(path, original.read_bytes(), file.read_bytes(), request)
    if repaired.put_back:
        mode = file.stat().st_mode
        file.unlink()  # it may be read-only, or a hard link
        file.write_bytes(repaired.content)
        file.chmod(mode & 0o777)
    return repaired.put_back
