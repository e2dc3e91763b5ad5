"""The change stays where it may, and leaves alone what it is judged by."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from itertools import islice, zip_longest

from tdr.findings import Finding
from tdr.globs import matcher
from tdr.languages.diff import LINK, FileDiff
from tdr.languages.edited_tests import rewritten_in_source, weakening
from tdr.languages.identify import is_code
from tdr.languages.meaning import same_meaning
from tdr.languages.paths import is_test_code, is_test_path, role_of
from tdr.redaction import redact
from tdr.text import one_line
from tdr.verify import data_files, generated, manifest_edits, remnants, stand_ins
from tdr.verify.context import Context
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.workspace.mirror import TreeEntry
from tdr.workspace.tree import GITLINK

_WHAT = {
    "settings": "TDR's settings",
    "ci": "a CI file",
    "manifest": "a manifest or lock file",
    "config": "configuration of the test runner or a linter",
    "test": "an existing test, fixture or snapshot",
}
_ONLY_ADD = "Existing tests and their data are protected: add new ones instead"
_RUNNER_FILES = re.compile(r"(.*/)?(conftest\.py|[^/]*\.(ini|toml|json)|[Mm]akefile|[^/]*\.(config|setup)\.\w+|\.\w+)")
_DATA = (".txt", ".json", ".jsonl", ".csv", ".tsv", ".yaml", ".yml", ".xml", ".out")


async def check(context: Context) -> LayerReport:
    if not context.diff:
        nothing = Finding("Nothing changed: the candidate's files are the base's.")
        return LayerReport(findings=[nothing], figures={"files": 0})
    mirror, policy = context.workspace.mirror, context.policy
    old, new = await mirror.files(context.base), await mirror.files(context.candidate)
    faults = [(path, Finding(message)) for path, message in _trespasses(context, new)]
    faults += [(path, Finding(message)) for path, message in remnants.case_twins(new.keys() - old.keys(), old, new)]
    faults += (await generated.hand_edits(context)).items()
    faults += await _unasked_bulk(context)
    flaws = [finding for file in context.diff for finding in _flaws(file, context)]
    contract, fixtures = [], await _stray_fixtures(context, old)
    for file in context.diff:
        if why := _protection(file, context, old) or fixtures.get(file.path):
            lifted = context.unprotected(file.path)
            contract.append({"path": file.path, "unprotected": lifted, "rows": _side_by_side(file)})
            if not lifted:
                cure = _ONLY_ADD if file.role == "test" else "Leave it as it was"
                message = f"{file.path} {why}. {cure}, or have a person approve the edit."
                faults.append((file.path, Finding(message, protected=(file.path,))))
    files = [[file.path, file.role, _extent(file)] for file in context.diff]
    return LayerReport(
        findings=[*(finding for _, finding in faults), *flaws],
        command=f"git diff --no-renames {context.base} {context.candidate}",
        figures={"files": len(files), "protected": len(contract), "frozen": len(policy.frozen)},
        notes=[
            f"Contract change: {edit['path']} is unprotected and altered." for edit in contract if edit["unprotected"]
        ],
        details={"paths": sorted({path for path, _ in faults}), "contract": contract, "files": files},
    )


def _flaws(file: FileDiff, context: Context) -> Iterator[Finding]:
    """Faults that the file's author can mend in place, so that the rest of its edit is kept."""
    yield from remnants.conflict_markers(file, lifted=context.unprotected(file.path))
    yield from stand_ins.findings(file)
    if not context.unprotected(file.path):
        yield from remnants.unread(file)
        yield from data_files.unreadable(file)
    yield from remnants.emptied_functions(file)


async def _unasked_bulk(context: Context) -> list[tuple[str, Finding]]:
    """A path that the policy spells out is asked for, and so is one that the repository keeps in LFS."""
    policy = context.policy
    asked = {*policy.allow, *policy.narrow, *policy.frozen}
    asked.update(path for path, name in (await context.filters()).items() if name == "lfs")
    files = (file for file in context.diff if file.path not in asked and not context.unprotected(file.path))
    return [(file.path, finding) for file in files for finding in remnants.bulk(file)]


def _extent(file: FileDiff) -> str:
    verb = "deleted" if not file.entry else "new" if file.old is None else "edited"
    return f"{verb}, +{len(file.lines)} -{len(file.removed)}"


async def _stray_fixtures(context: Context, old: Mapping[str, TreeEntry]) -> dict[str, str]:
    """Altered data files outside the tests' folders that the base's tests name, and its other code does not."""
    data = [f.path for f in context.diff if f.role == "source" and f.old and f.path.endswith(_DATA) and weakening(f)]
    code = await context.workspace.mirror.read_many(context.base, [p for p in old if data and is_code(p)])
    found = {}
    for path in data:
        name = re.compile(rb"""["'`/]%b["'`]""" % re.escape(posixpath.basename(path).encode(errors="replace")))
        readers = [reader for reader, text in code.items() if name.search(text)]
        if readers and all(map(is_test_path, readers)):
            found[path] = f"is altered, and is a fixture of {readers[0]}"
    return found


def _trespasses(context: Context, new: Mapping[str, TreeEntry]) -> Iterator[tuple[str, str]]:
    """The faults that no approval mends."""
    policy = context.policy
    for path, blob in policy.frozen.items():
        if path not in new or new[path].id != blob:
            yield path, f"{path} is a frozen acceptance test. Put it back as it was, and change the code instead."
    for file in (file for file in context.diff if file.path not in policy.frozen):
        target = None
        if file.entry and file.entry.mode == LINK:
            target = posixpath.normpath(posixpath.join(posixpath.dirname(file.path), file.new_text))
            climbs = ".." in re.sub(r"^(\.\./)*", "", file.new_text).split("/")  # through another link, it could leave
            if climbs or target.split("/")[0] in ("", "..", ".git"):
                yield file.path, f"{file.path} is a link to {file.new_text}, outside the repository. Use a real file."
        exempt = file.role == "manifest" and (policy.dependencies or manifest_edits.is_free(file, policy))
        narrow = () if exempt or (file.old is None and is_test_path(file.path)) else policy.narrow
        for globs in filter(None, (policy.allow, narrow)):
            if not matcher(globs)(file.path) or (target and not matcher(globs)(target)):
                what = f"{file.path}, a link to {target}," if target else file.path
                yield file.path, f"{what} is outside the paths that may change ({', '.join(globs)}). Undo that change."
                break
        if file.new is not None and file.path.endswith((".pyc", ".pyo")) and file.role != "test":
            yield file.path, f"{file.path} is compiled code that could stand in for the source. Delete it."


def _protection(file: FileDiff, context: Context, old: Mapping[str, TreeEntry]) -> str:
    """How the file is altered and why it is protected; empty if the edit is free."""
    was, policy = old.get(file.path), context.policy
    verb = "is new" if not was else "is altered" if file.entry else "is deleted"
    if matcher(policy.settings.protect)(file.path):
        return f'{verb}, and "protect" in the settings covers it'
    if GITLINK in (was and was.mode, file.entry and file.entry.mode):
        return f"{verb}, and is a submodule"
    if file.role not in _WHAT:
        return rewritten_in_source(file, context.diff)
    if was and file.entry and was.mode != file.entry.mode and LINK in (was.mode, file.entry.mode):
        return f"has become a link or stopped being one, and is {_WHAT[file.role]}"
    if file.role == "test":
        return weakening(file) if was and not re.fullmatch(r"tests?/README(\.\w+)?", file.path) else ""
    if was and file.entry and (same_meaning(file) or manifest_edits.says_the_same(file)):
        return ""
    if not was and (file.role == "manifest" or (file.role == "config" and _RUNNER_FILES.fullmatch(file.path))):
        first = not any(role_of(path) == file.role or is_test_code(path) for path in old)
        if first:
            return ""
    if file.role == "manifest" and manifest_edits.is_free(file, policy):
        return ""
    return f"{verb}, and is {_WHAT[file.role]}"


def _side_by_side(file: FileDiff) -> list[list[object]]:
    """The old line number, old text and new text of the lines that differ; rewritten lines come first."""
    old, new = (content.splitlines() for content in (file.before, file.new or b""))
    pairs = (
        (min(hunk.old.start + n, hunk.old.stop), before.strip(), after.strip())
        for hunk in sorted(file.hunks, key=lambda hunk: not hunk.old)
        for n, (before, after) in enumerate(zip_longest(hunk.old_of(old), hunk.new_of(new), fillvalue=b""))
    )
    differing = (pair for pair in pairs if pair[1] != pair[2])
    return [[line, _cell(before), _cell(after)] for line, before, after in islice(differing, 400)]


def _cell(line: bytes) -> str:
    return one_line(redact(line[:4000].decode(errors="replace")), 200)


LAYER = Layer(tier=1, stage=Stage.READING, check=check)
