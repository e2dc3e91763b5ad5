"""Whatever the project's code takes from its own modules is there, also in lines that no test runs."""

from asyncio import to_thread
from collections.abc import Collection, Mapping

from tdr.encoding import decode
from tdr.findings import Finding, NotApplicable
from tdr.languages.change import Change
from tdr.languages.diff import LINK, FileDiff
from tdr.languages.meaning import same_meaning
from tdr.languages.parts.modules import Use
from tdr.languages.paths import is_sample
from tdr.languages.registry import languages
from tdr.verify.deleted_files import still_named
from tdr.verify.folders.reports import in_each_project
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.module_uses import missing_names, modules_of, undefined_names, uses_in, vanished_names, words_of_users
from tdr.verify.runs import TestRuns
from tdr.verify.unread import notes_on
from tdr.workspace.mirror import Mirror


async def check(change: Change, runs: TestRuns) -> LayerReport:
    files = await to_thread(list, filter(_is_read, change.files))
    if not files and all(file.new is not None for file in change.files):
        raise NotApplicable("no source changed in a language that this layer reads, and no file is deleted")
    changed = {file.path for file in files}
    vanished = await to_thread(vanished_names, files)
    contents = await _possible_users(change, files, vanished)
    uses = await to_thread(uses_in, contents, await change.mirror.files(change.candidate))
    concerned = [use for use in uses if changed & {use.path, use.module} or use.name in vanished]

    findings = await _missing_names(change, concerned, vanished)
    findings += await _missing_modules(change, files, contents, uses)
    findings += await to_thread(list, undefined_names(files))
    findings = findings or (await in_each_project(runs, _import_cycles)).findings or await still_named(change)
    return LayerReport(
        findings=list(dict.fromkeys(findings)),
        command="read each import in a changed file, and each use of what a changed module has lost",
        figures={"files": len(files), "uses": len(concerned)},
        notes=notes_on(filter(_lacks_the_part, change.sources())),
    )


def _is_read(file: FileDiff) -> bool:
    """An empty module that comes or goes counts too."""
    if not file.language or not file.language.modules or file.is_too_long or is_sample(file.path):
        return False
    return file.old is None or file.new is None or not same_meaning(file)


def _lacks_the_part(file: FileDiff) -> bool:
    return file.language is not None and file.language.modules is None


async def _possible_users(change: Change, files: list[FileDiff], vanished: set[str]) -> dict[str, bytes]:
    """The contents of the changed files, and of those that spell something which these have lost."""
    words = await to_thread(words_of_users, files, await change.mirror.files(change.candidate))
    users = {file.path for file in files}.union(await change.mentions(words | vanished))
    return await change.mirror.read_many(change.candidate, [path for path in users if not is_sample(path)])


async def _missing_names(change: Change, uses: list[Use], vanished: set[str]) -> list[Finding]:
    """One that the base's code missed too is not the change's fault, and may be made in a way that is not seen here."""
    mirror = change.mirror
    missing = await _missing_in(mirror, change.candidate, uses, vanished)
    if not missing:
        return []
    old_users = await mirror.read_many(change.base, {use.path for use in missing})
    old_uses = await to_thread(uses_in, old_users, await mirror.files(change.base))
    missed_before = {(use.module, use.name) for use in await _missing_in(mirror, change.base, old_uses, ())}
    gitignore = decode(await mirror.read(change.candidate, ".gitignore") or b"")
    findings = []
    for use in missing:
        is_excused = (use.module, use.name) in missed_before or change.unprotected(use.module)
        if not is_excused and not _is_built(use, gitignore):
            message = (
                f"{use.path}:{use.line} uses `{use.name}`, which {use.module} does not have. "
                "Put it there, or mend that use."
            )
            findings.append(Finding(message, "missing_name", use.path, use.line, use.name))
    return findings


async def _missing_in(mirror: Mirror, commit: str, uses: list[Use], vanished: Collection[str]) -> list[Use]:
    paths = await mirror.files(commit)
    modules = await mirror.read_many(commit, {use.module for use in uses if paths[use.module].mode != LINK})
    return await to_thread(missing_names, uses, modules, paths, vanished)


def _is_built(use: Use, gitignore: str) -> bool:
    modules = modules_of(use.module)
    return modules is not None and modules.is_built(use.name, gitignore)


async def _missing_modules(
    change: Change, files: list[FileDiff], contents: Mapping[str, bytes], uses: list[Use]
) -> list[Finding]:
    """Imports that led to a module that is deleted, and now lead nowhere. `uses` are those in `contents`."""
    deleted = {file.path for file in files if file.new is None and not _may_go(file, change)}
    if not deleted:
        return []
    resolved = {(use.path, use.line) for use in uses}
    findings = []
    for use in await to_thread(uses_in, contents, await change.mirror.files(change.base)):
        if use.module in deleted and (use.path, use.line) not in resolved:
            message = f"{use.path}:{use.line} imports {use.module}, which is gone. Put it back, or mend that import."
            findings.append(Finding(message, "missing_module", use.path, use.line, use.module))
    return findings


def _may_go(module: FileDiff, change: Change) -> bool:
    """Whether a person allows it, or a library takes the place of a copy that the project kept."""
    modules = modules_of(module.path)
    manifests = [file for file in change.files if file.role == "manifest"]
    return change.unprotected(module.path) or (modules is not None and modules.is_supplied(module.path, manifests))


async def _import_cycles(runs: TestRuns) -> LayerReport:
    files = await to_thread(list, filter(_is_read, runs.change.files))
    findings = []
    for language in languages():
        own = [file for file in files if file.language is language]
        if own and language.modules:
            findings += await language.modules.import_cycles(own, runs.change, runs)
    return LayerReport(findings=findings)


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check)
