"""What a change takes out of the project's modules, and what other files take from them. Nothing here reads git."""

import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from tdr.findings import Finding
from tdr.languages.diff import FileDiff
from tdr.languages.identify import language_of
from tdr.languages.parts.modules import Modules, Use
from tdr.languages.registry import languages

_WORD = re.compile(r"[\w$]+")


def modules_of(path: str, content: bytes | None = None) -> Modules | None:
    """The part that reads a file: that of its language, or of the language whose manifest it is."""
    for language in languages():
        if language.modules and posixpath.basename(path) in language.modules.manifests:
            return language.modules
    own = language_of(path, content)
    return own.modules if own else None


def uses_in(contents: Mapping[str, bytes], paths: Collection[str]) -> list[Use]:
    """What these files take from the modules among `paths`."""
    uses: list[Use] = []
    for path, content in sorted(contents.items()):
        modules = modules_of(path, content)
        if modules:
            uses += modules.uses(path, content, paths)
    return uses


def words_of_users(files: Iterable[FileDiff], paths: Collection[str]) -> set[str]:
    """Words by which to find the files that may use something that these modules had, and no longer have."""
    words = set()
    for file, modules in _with_modules(files):
        if file.old is None:
            continue
        new = modules.offered(file.typed_path, file.new or b"", paths)
        if new is None:
            continue
        old = modules.offered(file.typed_path, file.old, paths)
        lost = (old or set()) - new
        words |= lost
        if file.new is None or old is None or "default" in lost:  # its users need not spell what is lost
            words.add(modules.import_name(file.path))
    return words


def vanished_names(files: Iterable[FileDiff]) -> set[str]:
    """The names that a changed source defined, and that no changed file defines, nor any of those sources spells."""
    old, kept = set(), set()
    for file, modules in _with_modules(files):
        kept |= modules.defined(file.typed_path, file.new or b"")
        if file.old and file.role == "source":
            old |= modules.defined(file.typed_path, file.old)
            kept.update(_WORD.findall(file.new_text))
    return old - kept


def missing_names(
    uses: Sequence[Use], contents: Mapping[str, bytes], paths: Collection[str], vanished: Collection[str]
) -> list[Use]:
    """The uses of names that their modules lack. `contents` has those modules, less any that is a link.

    Where a module takes names from others, or makes them, only those that have `vanished` are known to be gone.
    """
    offered: dict[str, set[str] | None] = {}
    missing = []
    for use in uses:
        modules = modules_of(use.module)
        if not use.name or not modules:
            continue
        source = contents.get(use.module)
        if use.module not in offered:
            offered[use.module] = None if source is None else modules.offered(use.module, source, paths)
        names = offered[use.module]
        if names is None:
            is_missing = use.name in vanished and use.name not in modules.defined(use.module, source or b"")
        else:
            is_missing = _is_absent(use, names, vanished)
        if is_missing:
            missing.append(use)
    return missing


def _is_absent(use: Use, offered: set[str], vanished: Collection[str]) -> bool:
    if use.by_star and use.name not in vanished:
        return False
    return offered.isdisjoint((use.name, use.unless_it_offers))


def undefined_names(files: Iterable[FileDiff]) -> Iterator[Finding]:
    """A name that the file never had is only a suspicion: it may be a global that some other script gives it."""
    for file, modules in _with_modules(files):
        if not file.new or file.role not in ("source", "test"):
            continue
        for name, line in modules.undefined(file.typed_path, file.before, file.new):
            message = f"{file.path}:{line} uses `{name}`, which that file does not define. Define it, or mend that use."
            is_new = name not in _WORD.findall(file.old_text)
            yield Finding(message, "undefined_name", file.path, line, name, suspicion=is_new)


def _with_modules(files: Iterable[FileDiff]) -> Iterator[tuple[FileDiff, Modules]]:
    for file in files:
        if file.language and file.language.modules:
            yield file, file.language.modules
