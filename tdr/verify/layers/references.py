"""Whatever the project's code takes from its own modules is there, also in lines that no test runs."""

import asyncio
import posixpath
import re
import sys
from collections.abc import Collection, Iterator, Mapping
from types import ModuleType

from tdr.findings import Finding, NotApplicable
from tdr.languages.diff import LINK, FileDiff
from tdr.languages.identify import language_name
from tdr.languages.javascript.modules import names as javascript
from tdr.languages.meaning import same_meaning
from tdr.languages.parts.modules import Use
from tdr.languages.paths import is_sample
from tdr.languages.python.modules import names as python
from tdr.languages.python.modules.cycles import new_cycles
from tdr.verify.context import Context
from tdr.verify.deleted_files import still_named
from tdr.verify.layer import Layer, LayerReport, Stage

_READERS = {"python": python, "javascript": javascript, "typescript": javascript}
_MANIFESTS = {"pyproject.toml": python, "setup.cfg": python}
_PACKAGE_FILES = ("__init__", "index")


async def check(context: Context) -> LayerReport:
    files = [file for file in context.diff if _is_read(file)]
    if not files and all(file.new is not None for file in context.diff):
        raise NotApplicable("no Python or JavaScript changed, and no file is deleted")
    mirror, changed = context.workspace.mirror, {file.path for file in files}
    paths = await mirror.files(context.candidate)
    words = await asyncio.to_thread(lambda: {word for file in files for word in _lost_words(file, paths)})
    vanished = await asyncio.to_thread(_vanished, files)
    users = changed.union(await context.mentions(words | vanished))
    contents = await mirror.read_many(context.candidate, [path for path in users if not is_sample(path)])
    uses = await asyncio.to_thread(_uses, contents, paths)
    concerned = [use for use in uses if use.path in changed or use.module in changed or use.name in vanished]
    faults = [
        *await _missing_names(context, concerned, vanished),
        *await _missing_modules(context, files, contents, uses),
    ]
    findings = [*map(Finding, dict.fromkeys(faults)), *(finding for file in files for finding in _orphans(file))]
    findings = findings or list(map(Finding, await new_cycles(context, files))) or await still_named(context)
    return LayerReport(
        findings=findings,
        command="read each import in a changed file, and each use of what a changed module has lost",
        figures={"files": len(files), "uses": len(concerned)},
    )


def _is_read(file: FileDiff) -> bool:
    """An empty module that comes or goes counts too."""
    if file.language_name not in _READERS or file.is_too_long or is_sample(file.path):
        return False
    return file.old is None or file.new is None or not same_meaning(file)


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]


def _import_name(path: str) -> str:
    folder = posixpath.basename(posixpath.dirname(path))
    return folder if folder and _stem(path) in _PACKAGE_FILES else _stem(path) or posixpath.basename(path)


def _lost_words(file: FileDiff, paths: Collection[str]) -> set[str]:
    """Words by which to find the files that may use something that this module had and no longer has."""
    if file.old is None:
        return set()
    offered = _READERS[file.language_name].offered
    old, new = offered(file.typed_path, file.old, paths), offered(file.typed_path, file.new or b"", paths)
    if new is None:
        return set()
    lost: set[str] = (old or set()) - new
    unnamed = file.new is None or old is None or "default" in lost
    return lost | {_import_name(file.path)} if unnamed else lost


def _vanished(files: list[FileDiff]) -> set[str]:
    """The names that a changed file defined, and that no changed file defines or even holds any more."""
    edited = [file for file in files if file.old and file.role == "source"]
    old = {name for file in edited for name in _READERS[file.language_name].defined(file.typed_path, file.old or b"")}
    new = {name for file in files for name in _READERS[file.language_name].defined(file.typed_path, file.new or b"")}
    return old - new - {word for file in edited for word in re.findall(r"[\w$]+", file.new_text)}


def _reader(path: str, content: bytes) -> ModuleType | None:
    return _MANIFESTS.get(posixpath.basename(path)) or _READERS.get(language_name(path, content))


def _uses(contents: Mapping[str, bytes], paths: Collection[str]) -> list[Use]:
    found: list[Use] = []
    for path, content in sorted(contents.items()):
        if reader := _reader(path, content):
            found += reader.uses(path, content, paths)
    return found


async def _missing_names(context: Context, uses: list[Use], vanished: set[str]) -> list[str]:
    """One that the base's code missed too is not the change's fault, and may be made in a way that is not seen here."""
    mirror = context.workspace.mirror
    missing = await _not_offered(context, context.candidate, uses, vanished)
    suspects = await mirror.read_many(context.base, {use.path for use in missing})
    old = await _not_offered(context, context.base, _uses(suspects, await mirror.files(context.base)), set())
    known = {(use.module, use.name) for use in old}
    ignored = (await mirror.read(context.candidate, ".gitignore") or b"").decode(errors="replace")
    return [
        f"{use.path}:{use.line} uses `{use.name}`, which {use.module} does not have. Put it there, or mend that use."
        for use in missing
        if (use.module, use.name) not in known and not context.unprotected(use.module)
        if f"{use.name}.py" not in ignored  # such as a `_version.py` that the build writes
    ]


async def _not_offered(context: Context, commit: str, uses: list[Use], vanished: set[str]) -> list[Use]:
    """Of a module that takes names from others, or makes them, only those that have `vanished` are known to be gone."""
    mirror = context.workspace.mirror
    paths = await mirror.files(commit)
    modules = await mirror.read_many(commit, {use.module for use in uses if paths[use.module].mode != LINK})
    names = {path: _READERS[language_name(path)].offered(path, content, paths) for path, content in modules.items()}

    def is_missing(use: Use) -> bool:
        offered = names.get(use.module)
        if offered is None:
            reader, content = _READERS[language_name(use.module)], modules.get(use.module, b"")
            return use.name in vanished and use.name not in reader.defined(use.module, content)
        return (use.name in vanished or not use.by_star) and offered.isdisjoint((use.name, use.unless_it_offers))

    return [use for use in uses if use.name and is_missing(use)]


async def _missing_modules(
    context: Context, files: list[FileDiff], contents: Mapping[str, bytes], uses: list[Use]
) -> list[str]:
    """Imports that led to a module that is deleted, and now lead nowhere."""
    deleted = {file.path for file in files if file.new is None and not context.unprotected(file.path)}
    if not deleted:
        return []
    resolved = {(use.path, use.line) for use in uses}
    as_before = await asyncio.to_thread(_uses, contents, await context.workspace.mirror.files(context.base))
    return [
        f"{use.path}:{use.line} imports {use.module}, which is gone. Put it back, or mend that import."
        for use in as_before
        if use.module in deleted and (use.path, use.line) not in resolved and not _has_a_successor(context, use.module)
    ]


def _has_a_successor(context: Context, module: str) -> bool:
    """Whether a package or the standard library takes the place of a copy that the project kept."""
    name = _import_name(module)
    manifests = (file for file in context.diff if file.role == "manifest")
    is_declared = any(name in file.new_text and name not in file.old_text for file in manifests)
    return module.endswith(".py") and (is_declared or ("/" not in module and name in sys.stdlib_module_names))


def _orphans(file: FileDiff) -> Iterator[Finding]:
    """A name that the file never had may be a global that some other script gives it."""
    if file.new and file.role in ("source", "test"):
        for name, line in _READERS[file.language_name].orphans(file.typed_path, file.before, file.new):
            message = f"{file.path}:{line} uses `{name}`, which that file does not define. Define it, or mend that use."
            yield Finding(message, suspicion=not re.search(rf"\b{re.escape(name)}\b", file.old_text))


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check)
