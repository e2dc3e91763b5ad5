"""Which languages a repository is written in."""

from collections.abc import Collection, Iterable
from enum import IntEnum

from tdr.languages.identify import language_of
from tdr.languages.language import Language
from tdr.languages.path_globs import PathGlobs
from tdr.languages.paths import is_run_unasked, is_sample, is_test_code, is_test_module


class Presence(IntEnum):
    """The most that a repository has of a language."""

    NOTHING = 0
    MANIFEST = 1  # at the root
    CODE = 2
    TESTS = 3


def by_presence(candidates: Iterable[Language], paths: Collection[str]) -> dict[Language, Presence]:
    """The most present comes first. The order of the candidates breaks a tie."""
    tested = set(map(language_of, filter(shows_tests, paths)))
    written = set(map(language_of, paths))
    at_the_root = [path for path in paths if "/" not in path]

    def presence(language: Language) -> Presence:
        if language in tested:
            return Presence.TESTS
        if language in written:
            return Presence.CODE
        if any(map(PathGlobs(language.files.manifests).match, at_the_root)):
            return Presence.MANIFEST
        return Presence.NOTHING

    ranked = sorted(candidates, key=presence, reverse=True)
    declared = [language for language in ranked if any(map(PathGlobs(language.files.manifests).match, at_the_root))]
    if len(declared) == 1 and _leads(declared[0], presence(declared[0]), paths):
        ranked = [*declared, *ranked]
    return {language: presence(language) for language in ranked}


def _leads(language: Language, presence: Presence, paths: Collection[str]) -> bool:
    """Whether the only language with a manifest at the root comes before others' scripts, helpers and samples."""
    if language.inline_tests:  # no path need show its tests
        return presence >= Presence.CODE
    suites = {language_of(path) for path in paths if is_test_module(path) and not is_sample(path)}
    return suites == {language}


def shows_tests(path: str) -> bool:
    """A language that lists `run_unasked` has a runner that takes more for tests than their role shows."""
    language = language_of(path)
    return is_test_code(path) or bool(language and language.files.run_unasked and is_run_unasked(path))
