"""Finding the `Guidance` for a file or a project."""

from collections.abc import Collection

from tdr.languages.identify import language_of
from tdr.languages.parts.guidance import Guidance
from tdr.languages.registry import languages


def all_guidance() -> list[Guidance]:
    """The default language's comes first."""
    found = [language.guidance for language in languages() if language.guidance]
    return sorted(found, key=lambda guidance: not guidance.is_default)


def guidance_for_file(path: str) -> Guidance | None:
    language = language_of(path)
    return language.guidance if language else None


def guidance_for_project(paths: Collection[str]) -> Guidance:
    """Of the language in which new tests for a project with these files are written."""
    default, *others = all_guidance()
    marked = [guidance for guidance in others if guidance.marker in paths]
    if marked and not any(guidance_for_file(path) is default for path in paths):
        return marked[0]
    return default
