"""Which languages a repository is written in."""

import posixpath
from collections.abc import Collection, Iterable
from enum import IntEnum

from tdr.languages.identify import language_of
from tdr.languages.language import Language
from tdr.languages.path_globs import PathGlobs
from tdr.languages.paths import is_run_unasked, is_test_code, is_test_module, is_test_path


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


def first_tested_project(language: Language | None, paths: Collection[str]) -> str:
    """The root of the project that has the language's topmost test, by the names of files alone. Empty for the top."""
    tests = [path for path in paths if language_of(path) is language and is_test_module(path)]
    if not language or not language.roots or not tests:
        return ""
    is_marker = PathGlobs(language.roots.markers).match
    roots = {posixpath.dirname(path) for path in paths if is_marker(path) and not is_test_path(path)}
    folder = posixpath.dirname(min(tests, key=lambda path: (path.count("/"), path)))
    while folder and folder not in roots:
        folder = posixpath.dirname(folder)
    return folder


def shows_tests(path: str) -> bool:
    """A language that lists `run_unasked` has a runner that takes more for tests than their role shows."""
    language = language_of(path)
    return is_test_code(path) or bool(language and language.files.run_unasked and is_run_unasked(path))
