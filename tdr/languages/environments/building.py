"""What the rest of TDR asks for: a commit's environment, and its lock files."""

import asyncio
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from pathlib import Path

from tdr import redaction
from tdr.errors import EnvironmentFault, InputError
from tdr.languages.environments import logins
from tdr.languages.environments.environment import Environment
from tdr.languages.environments.extra_files import carried_files
from tdr.languages.environments.folder_environments import joined
from tdr.languages.environments.install_faults import is_offline, require_success
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.language_environment import EnvironmentRequest, LanguageEnvironment, stamps
from tdr.languages.environments.lock_files import LockFile
from tdr.languages.environments.store import digest_of_parts
from tdr.languages.layout import ProjectFolder, read_layout
from tdr.languages.leftovers import litter
from tdr.languages.parts.environment import EnvironmentBuilder
from tdr.languages.registry import languages
from tdr.sandbox.scratch import async_scratch_folder
from tdr.settings import Settings
from tdr.text import one_line
from tdr.workspace.secret_edits import learn_rare_words
from tdr.workspace.subfolder import TOP, in_repository, seen_from, workspace_at
from tdr.workspace.tree import Tree
from tdr.workspace.workspace import Workspace

_Requirements = dict[EnvironmentBuilder, list[str]]


async def environment_of(
    workspace: Workspace, commit: str, settings: Settings, dependencies: Sequence[str] = ()
) -> Environment:
    """The environment for commands at the top of a commit's tree. Of several projects, it has all that install."""
    layout = await read_layout(workspace.mirror, [commit], settings)
    if layout.is_one_project:
        return await project_environment(workspace, commit, settings, dependencies)
    return await environment_of_folders(workspace, commit, settings, dependencies, list(layout.folders))


async def environment_of_folders(
    workspace: Workspace,
    commit: str,
    settings: Settings,
    dependencies: Sequence[str],
    roots: Sequence[str],
    built: Mapping[str, Environment] = {},
) -> Environment:
    """Those that are `built`, joined by each of the projects at `roots` that can be installed."""
    environments = dict(built)
    for root in roots:
        if root not in built:
            with suppress(EnvironmentFault):  # the verifier says so, if a change comes to touch that project
                view = workspace_at(workspace, root)
                environments[root] = await project_environment(view, commit, settings, dependencies)
    return joined(await _installer(workspace, commit, settings), environments)


async def project_environment(
    workspace: Workspace, commit: str, settings: Settings, dependencies: Sequence[str] = (), hosts_of: str = ""
) -> Environment:
    """The environment of the project at the mirror's root, for a commit's manifests and further approved requirements.

    Its installs reach the hosts that the commit `hosts_of` names, if that is given, in place of its own.
    Cached, and safe to ask for from many tasks and processes at once. Raises EnvironmentFault with the cure, or
    InputError for a dependency that is not a plain name and version.
    """
    return await _build(await _installer(workspace, commit, settings, hosts_of), dependencies, ())


async def require_a_toolchain(workspace: Workspace, commit: str, settings: Settings) -> None:
    """EnvironmentFault if the machine lacks what the project at the mirror's root needs. No package is installed."""
    await _claiming(await _installer(workspace, commit, settings))


async def stale_locks(
    workspace: Workspace, commit: str, settings: Settings, changed: Collection[str], base: str
) -> dict[str, str]:
    """The lock files that do not match these changed manifests, each with the command that mends it.

    The project's tool reaches only the hosts that `base` names.
    """
    async with _stale_locks(await _installer(workspace, commit, settings, base), changed) as stale:
        return {lock.path: lock.command for lock, _ in stale}


async def updated_locks(
    workspace: Workspace, commit: str, settings: Settings, changed: Collection[str], base: str
) -> dict[str, bytes]:
    """New contents for those lock files, where the project's own tool can make them."""
    own_root = workspace.mirror.root
    layout = await read_layout(workspace.mirror.whole, [base, commit], settings)
    paths = [in_repository(own_root, path) for path in changed]
    contents = {}
    for root in sorted(set(map(layout.owner, paths))):
        installer = await _installer(workspace_at(workspace, root), commit, settings, base)
        own = [seen_from(root, path) for path in paths if layout.owner(path) == root]
        async with _stale_locks(installer, own) as stale:
            for lock, tree in stale:
                if (await lock.update()).ok:
                    path = seen_from(own_root, in_repository(root, lock.path))
                    contents[path] = await asyncio.to_thread(tree.locate(lock.path).read_bytes)
    return contents


def _builders() -> list[EnvironmentBuilder]:
    """The default one first."""
    builders = [language.environment for language in languages() if language.environment]
    return sorted(builders, key=lambda builder: not builder.is_default)


async def _installer(workspace: Workspace, commit: str, settings: Settings, hosts_of: str = "") -> Installer:
    checkout = workspace.checkout and workspace.checkout.resolve()
    installer = await Installer.open(workspace.sandbox, workspace.mirror, checkout, commit, settings)
    if hosts_of in ("", commit):
        return installer
    trusted = await _installer(workspace, hosts_of, settings)
    return replace(installer, hosts=trusted.hosts)  # so that a change cannot open a host for itself


async def _claiming(installer: Installer) -> list[EnvironmentBuilder]:
    """The builders whose project it is, once each has checked the machine."""
    claiming = [builder for builder in _builders() if await asyncio.to_thread(builder.claims, installer)]
    for builder in claiming:
        await builder.check_machine(installer)
    return claiming


async def _build(installer: Installer, dependencies: Sequence[str], tools: Sequence[str]) -> Environment:
    claiming = await _claiming(installer)
    approved = await _approved_here(installer, dependencies, claiming)
    wanted = _by_builder(tools, _builders()[0])
    carried = await asyncio.to_thread(_learn_secrets, await carried_files(installer))
    await learn_rare_words(installer.mirror.git, installer.commit)
    language_environments = await _build_for_languages(installer, claiming, approved, wanted)
    files = {path: source for each in language_environments for path, source in each.files.items()} | carried
    return Environment(
        key=await asyncio.to_thread(_key, installer, language_environments, files),
        language_environments=language_environments,
        installer=installer,
        files=files,
        variables=logins.withheld(installer.settings.env, installer.manifests),
        build_with=lambda more: _build(installer, dependencies, [*tools, *more]),
    )


async def _approved_here(
    installer: Installer, dependencies: Sequence[str], claiming: list[EnvironmentBuilder]
) -> _Requirements:
    """An approval is for the whole repository. Of several projects, each gets only the packages of its own language."""
    if not dependencies:
        return {}
    layout = await read_layout(installer.mirror.whole, [installer.commit], installer.settings)
    if layout.is_one_project and installer.mirror.root == TOP:
        return _by_builder(dependencies, _unmarked(claiming))
    by_root = {root: _builders_of(folder) for root, folder in layout.folders.items() if folder.has_tests}
    here = by_root.get(installer.mirror.root) or claiming
    everywhere = {builder for builders in (here, *by_root.values()) for builder in builders}
    approved = _by_builder(dependencies, _unmarked(list(everywhere)))
    return {builder: approved[builder] for builder in here if builder in approved}


def _builders_of(folder: ProjectFolder) -> list[EnvironmentBuilder]:
    return [language.environment for language in folder.languages if language.environment]


def _unmarked(builders: Sequence[EnvironmentBuilder]) -> EnvironmentBuilder:
    """Of a repository's builders, the one that gets the requirements with no prefix."""
    return builders[0] if len(builders) == 1 else _builders()[0]


async def _build_for_languages(
    installer: Installer, claiming: list[EnvironmentBuilder], approved: _Requirements, tools: _Requirements
) -> list[LanguageEnvironment]:
    language_environments: list[LanguageEnvironment] = []
    for builder in _builders():
        request = EnvironmentRequest(
            installer=installer,
            approved=approved.get(builder, []),
            tools=tools.get(builder, []),
            is_claimed=builder in claiming,
            is_claimed_by_others=any(other is not builder for other in claiming),
            installed=[folder for each in language_environments for folder in each.installed],
        )
        language_environments.append(await builder.build(request))
    return language_environments


def _by_builder(requirements: Sequence[str], unmarked: EnvironmentBuilder) -> _Requirements:
    """Without their prefixes. Those that have none go to `unmarked`."""
    by_prefix = {builder.prefix: builder for builder in _builders() if builder.prefix}
    found: _Requirements = {}
    for text in sorted({text.strip() for text in requirements}):
        registry, colon, _ = text.partition(":")
        builder = by_prefix.get(registry + colon, unmarked)
        bare = text.removeprefix(builder.prefix)
        if not builder.is_requirement(bare):
            examples = " or ".join(f'"{each.example}"' for each in by_prefix.values())
            raise InputError(
                f"The dependency {one_line(text)!r} is not a package's name with an optional version. "
                f"Write it like {examples}."
            )
        found.setdefault(builder, []).append(bare)
    return found


def _learn_secrets(carried: Mapping[str, Path]) -> dict[str, Path]:
    """Redact what the carried files hold, before any installer can print it. Returns them with links followed."""
    for path, source in carried.items():
        redaction.learn_file(source, f"the carried file {path}")
    return {path: source.resolve() for path, source in carried.items()}


def _key(installer: Installer, language_environments: Sequence[LanguageEnvironment], files: Mapping[str, Path]) -> str:
    settings = installer.settings
    running = (dict(settings.env), settings.hosts, settings.services, settings.command_seconds, settings.memory_mb)
    return digest_of_parts(
        [each.key for each in language_environments], stamps(files.values()), running, installer.sandbox.level
    )


@asynccontextmanager
async def _stale_locks(installer: Installer, changed: Collection[str]) -> AsyncIterator[list[tuple[LockFile, Tree]]]:
    concerned = [builder for builder in _builders() if builder.has_lock_for(installer, changed)]
    if not concerned:
        yield []
        return
    async with installer.mirror.tree(installer.commit, litter()) as tree, async_scratch_folder() as folder:
        stale = []
        for builder in concerned:
            lock = await builder.open_lock(installer, folder, tree)
            result = await lock.check()
            if is_offline(result):
                require_success(result, f"Checking {lock.path}")
            if not result.ok:
                stale.append((lock, tree))
        yield stale
