"""Finding the `Guidance` for a file or a project."""

import posixpath
import re
from collections.abc import Collection

from tdr.languages.identify import language_of
from tdr.languages.language import Language
from tdr.languages.parts.guidance import Guidance
from tdr.languages.paths import is_sample, is_test_path, role_of
from tdr.languages.presence import by_presence
from tdr.languages.registry import languages

_CHOICE = re.compile(r"\{([^,}]*)[^}]*\}")  # a glob's `{a,b}`, with the first choice as its group


def all_guidance() -> list[Guidance]:
    """The default language's comes first."""
    found = [language.guidance for language in languages() if language.guidance]
    return sorted(found, key=lambda guidance: not guidance.is_default)


def guidance_for_file(path: str) -> Guidance | None:
    language = language_of(path)
    return language.guidance if language else None


def default_guidance() -> Guidance:
    """For a repository with no code."""
    return all_guidance()[0]


def guidance_of(language: Language) -> Guidance:
    """Its own, or else the little that its name and its files tell."""
    if language.guidance:
        return language.guidance
    title = language.name.capitalize()
    return Guidance(title=title, test_framework=title, test_path=_test_path(language))


def guidance_for_project(paths: Collection[str]) -> Guidance:
    """Of the leading language of these files. A `Stack` knows more, where there is a commit to read."""
    language = leading_language(paths)
    return guidance_of(language) if language else default_guidance()


def leading_language(paths: Collection[str]) -> Language | None:
    """Scripts and files of unknown kinds lie in any repository. They lead only if they are tests, and all there is."""
    own = [path for path in paths if role_of(path) != "docs" and not is_sample(path)]
    candidates = [language for language in languages() if language.runners or not language.files.standalone]
    for language, presence in by_presence(candidates, own).items():
        if presence:
            return language
    tested = filter(None, map(language_of, filter(is_test_path, sorted(own))))
    return next(tested, None)


def _test_path(language: Language) -> str:
    """Named as the language's `test_modules` ask, and in tests/ unless they name a folder."""
    name = f"*_test{language.files.suffixes[0]}"
    for glob in language.files.test_modules:
        plain = _CHOICE.sub(r"\1", glob)
        if plain.count("*") == 1 and set(plain).isdisjoint("?[("):
            name = plain
            break
    folder = "" if "/" in name else "tests"
    return posixpath.join(folder, name.removeprefix("/").replace("*", "{name}"))
