"""What the rest of TDR asks for: a commit's environment, and its lock files."""

from collections.abc import Collection, Sequence

from tdr.languages.environments import relock
from tdr.languages.environments.environment import Environment
from tdr.languages.environments.installer import Installer
from tdr.languages.python.environment.manifests import Manifests
from tdr.settings import Settings
from tdr.workspace.workspace import Workspace


async def environment_of(
    workspace: Workspace, commit: str, settings: Settings, dependencies: Sequence[str] = (), hosts_of: str = ""
) -> Environment:
    """The environment for a commit's manifests and further approved requirements; `npm:` marks one as npm's.

    Its installs reach the hosts that the commit `hosts_of` names, if that is given, in place of its own.
    Cached, and safe to ask for from many tasks and processes at once. Raises EnvironmentFault with the cure, or
    InputError for a dependency that is not a plain name and version.
    """
    return await Environment.build(await _installer(workspace, commit, settings, hosts_of), dependencies)


async def manifests_of(workspace: Workspace, commit: str) -> Manifests:
    return (await _installer(workspace, commit, Settings())).manifests


async def stale_locks(
    workspace: Workspace, commit: str, settings: Settings, changed: Collection[str], base: str
) -> dict[str, str]:
    """The lock files that do not match these changed manifests, each with the command that mends it.

    The project's tool reaches only the hosts that `base` names.
    """
    return await relock.out_of_date(await _installer(workspace, commit, settings, base), changed)


async def updated_locks(
    workspace: Workspace, commit: str, settings: Settings, changed: Collection[str], base: str
) -> dict[str, bytes]:
    """New contents for those lock files, made by the project's own tool."""
    return await relock.updated(await _installer(workspace, commit, settings, base), changed)


async def _installer(workspace: Workspace, commit: str, settings: Settings, hosts_of: str = "") -> Installer:
    checkout = workspace.checkout.resolve() if workspace.checkout else None
    installer = await Installer.open(workspace.sandbox, workspace.mirror, checkout, commit, settings)
    if hosts_of in ("", commit):
        return installer
    return installer.with_hosts_of(await _installer(workspace, hosts_of, settings))
