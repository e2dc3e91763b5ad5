"""The projects that a piece of work is about, as the roles are told of them."""

import asyncio
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from tdr.languages.detection import projects_at
from tdr.languages.folder_ids import command_at
from tdr.languages.guidance import default_guidance, guidance_of, leading_language
from tdr.languages.identify import is_code, language_of
from tdr.languages.language import Language
from tdr.languages.layout import RepositoryLayout, read_layout
from tdr.languages.parts.guidance import Guidance
from tdr.languages.paths import is_test_code
from tdr.languages.places_of_tests import TestPlaces, escaped
from tdr.languages.projects import Projects
from tdr.settings import Settings
from tdr.workspace.mirror import Mirror
from tdr.workspace.subfolder import TOP, in_repository, mirror_at, seen_from


@dataclass(frozen=True, kw_only=True)
class Stack:
    """How one project is tested. Its paths and its command are from the top of the repository."""

    root: str
    guidance: Guidance  # with this project's own framework, property library and place for a new test
    command: str
    example: str = ""  # the file of tests that is nearest to the work
    manifest: str = ""


async def stacks_at(mirror: Mirror, commit: str, settings: Settings, about: Sequence[str] = ()) -> list[Stack]:
    """Of the projects that hold the code among the paths `about`, in their order; if there is none, of all.

    EnvironmentFault if TDR knows no way to run the tests.
    """
    layout = await read_layout(mirror, [commit], settings)
    found = await _runnable_projects(layout, mirror, commit, settings)
    code: dict[str, list[str]] = {}
    for path in filter(is_code, about):
        root = layout.owner(path)
        if root in found:
            code.setdefault(root, []).append(seen_from(root, path))
    paths = await asyncio.to_thread(_by_owner, layout, await mirror.files(commit))
    stacks = []
    for root in code or sorted(found):
        own, projects = code.get(root, []), found[root]
        if own:  # a further language's suite may be due, or a member of a workspace may have another runner
            nearer = await _projects_in(root, layout, mirror, commit, settings, own)
            projects = nearer if nearer.members else projects
        stacks.append(await asyncio.to_thread(_stack, root, projects, paths.get(root, []), own))
    return stacks


def command_of(stacks: Sequence[Stack]) -> str:
    """Shell text that runs the tests of them all."""
    return " && ".join(stack.command for stack in stacks)


async def _runnable_projects(
    layout: RepositoryLayout, mirror: Mirror, commit: str, settings: Settings
) -> dict[str, Projects]:
    """By root. If TDR can run none, all."""
    roots = [root for root, folder in layout.folders.items() if folder.has_tests] or layout.folders.keys() - {TOP}
    found = {root: await _projects_in(root, layout, mirror, commit, settings) for root in roots}
    return {root: projects for root, projects in found.items() if projects.members} or found


async def _projects_in(
    root: str, layout: RepositoryLayout, mirror: Mirror, commit: str, settings: Settings, touched: Sequence[str] = ()
) -> Projects:
    inner = [seen_from(root, other) for other in layout.below(root)]
    return await projects_at(mirror_at(mirror, root), [commit], settings, touched, inner)


def _by_owner(layout: RepositoryLayout, paths: Collection[str]) -> dict[str, list[str]]:
    """By root, as that project spells them."""
    if layout.is_one_project:
        return {TOP: list(paths)}
    owned: dict[str, list[str]] = {}
    for path in paths:
        root = layout.owner(path)
        owned.setdefault(root, []).append(path.removeprefix(f"{root}/"))
    return owned


def _stack(root: str, projects: Projects, paths: Sequence[str], about: Sequence[str]) -> Stack:
    command = command_at(root, projects.command)
    language = _language_of_tests(projects, paths, about)
    if not language:
        return Stack(root=root, guidance=default_guidance(), command=command)
    runner = next((each.runner for each in projects.members if each.language in (language, None)), projects)
    places, usual = TestPlaces(language, paths, about), guidance_of(language)
    guidance = replace(
        usual,
        test_framework=runner.framework or usual.test_framework,
        test_path=in_repository(escaped(root), places.new_test(usual)),
        property_library=runner.property_library,
    )
    return Stack(
        root=root,
        guidance=guidance,
        command=command,
        example=places.example and in_repository(root, places.example),
        manifest=places.manifest and in_repository(root, places.manifest),
    )


def _language_of_tests(projects: Projects, paths: Sequence[str], about: Sequence[str]) -> Language | None:
    """That of the work, if it has a suite here. Code in another, such as an extension, is tested in the leading one."""
    with_suites = {each.language for each in projects.members}
    if None in with_suites:  # the `test` setting may run any
        with_suites = set(map(language_of, filter(is_test_code, paths)))
    worked_in = [language for language in map(language_of, about) if language and language in with_suites]
    return worked_in[0] if worked_in else leading_language(paths)
