"""Which languages a repository is written in."""

from collections.abc import Collection, Iterable
from enum import IntEnum

from tdr.languages.identify import language_of
from tdr.languages.language import Language
from tdr.languages.path_globs import PathGlobs
from tdr.languages.paths import is_run_unasked, is_test_code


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

    return {language: presence(language) for language in sorted(candidates, key=presence, reverse=True)}


def shows_tests(path: str) -> bool:
    """A language that lists `run_unasked` has a runner that takes more for tests than their role shows."""
    language = language_of(path)
    return is_test_code(path) or bool(language and language.files.run_unasked and is_run_unasked(path))
