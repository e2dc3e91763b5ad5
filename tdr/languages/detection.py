"""Finding the projects that one folder holds, through the `test` setting and each language's `runners` part."""

import asyncio
from collections.abc import Collection, Sequence
from posixpath import basename

from tdr.languages.custom.runner import CommandRunner
from tdr.languages.identify import language_of
from tdr.languages.language import Language
from tdr.languages.parts.runner import Listing, RunnerFinder
from tdr.languages.paths import is_test_code, shows_a_suite
from tdr.languages.presence import by_presence
from tdr.languages.projects import Project, Projects
from tdr.languages.registry import languages
from tdr.settings import Settings
from tdr.workspace.mirror import Mirror


async def projects_at(
    mirror: Mirror,
    commits: Sequence[str],
    settings: Settings,
    touched: Collection[str] = (),
    inner: Collection[str] = (),
    upstream: Collection[str] | None = None,
) -> Projects:
    """Those at the mirror's root in the first commit that has tests, or else in the last.

    `touched` are the paths that a change writes here. If it matters from outside too, `upstream` are those that it
    writes there, and any test may matter. The `inner` folders are other projects.
    """
    others = tuple(f"{folder}/" for folder in inner)
    for commit in commits:
        paths = [path for path in await mirror.files(commit) if not path.startswith(others)]
        if any(map(is_test_code, paths)):
            break
    markers = await mirror.read_many(commit, _markers_among(paths))
    listing = Listing([*paths, *touched], markers, settings, touched if upstream is None else ())
    return await asyncio.to_thread(find_projects, listing, touched, upstream or ())


def find_projects(listing: Listing, touched: Collection[str] = (), upstream: Collection[str] = ()) -> Projects:
    """The main project, and one more for each other language that has tests and is among the changed paths."""
    if listing.settings.test:
        return Projects((_of_command(listing.settings.test, listing),))
    tests = sorted(filter(is_test_code, listing.paths))
    main = _main_project(listing, tests)
    if not main:
        return Projects((), unknown_test=tests[0] if tests else "")
    members = [main]
    for language, test in _suites_touched(tests, [*touched, *filter(_has_runners, upstream)]).items():
        if language is main.language:
            continue
        project = _project_in(language, listing)
        if not project:
            return Projects((), unknown_test=test)
        members.append(project)
    return Projects(tuple(members))


def _finders() -> dict[Language, RunnerFinder]:
    return {language: language.runners for language in languages() if language.runners}


def _has_runners(path: str) -> bool:
    return language_of(path) in _finders()


def _markers_among(paths: Collection[str]) -> list[str]:
    wanted = {marker for finder in _finders().values() for marker in finder.markers}
    return [path for path in paths if path in wanted or f"**/{basename(path)}" in wanted]


def _of_command(command: str, listing: Listing) -> Project:
    for language, finder in _finders().items():
        runner = finder.for_command(command, listing)
        if runner:
            return Project(runner, language)
    return Project(CommandRunner(command), language=None)


def _project_in(language: Language, listing: Listing) -> Project | None:
    runner = language.runners.find(listing) if language.runners else None
    return Project(runner, language) if runner else None


def _main_project(listing: Listing, tests: Sequence[str]) -> Project | None:
    """A language with tests comes first, then one with code, then one with a manifest. The registry breaks a tie."""
    ranked = list(by_presence(_finders(), listing.paths))
    if tests:  # if the first cannot run them, another's run would pass without them
        ranked = ranked[:1]
    for language in ranked:
        project = _project_in(language, listing)
        if project:
            return project
    return None


def _suites_touched(tests: Sequence[str], touched: Collection[str]) -> dict[Language, str]:
    """The touched languages that have a suite of their own, each with its first test file."""
    touched_languages = set(map(language_of, touched))
    suites: dict[Language, str] = {}
    for path in filter(shows_a_suite, tests):
        language = language_of(path)
        if language and language in touched_languages:
            suites.setdefault(language, path)
    return suites
