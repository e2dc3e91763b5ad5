"""Whether a project is a workspace or needs builds, and what its root's test script does about that."""

from dataclasses import replace
from itertools import filterfalse
from posixpath import basename

from tdr.languages.environments.tables import TextFiles
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.running.finder import NodeRunnerFinder
from tdr.languages.javascript.running.kinds import IN_BROWSER
from tdr.languages.javascript.running.package import Package
from tdr.languages.javascript.running.runner import NodeRunner
from tdr.languages.javascript.workspaces.absent_outputs import entries_of
from tdr.languages.javascript.workspaces.builds import BUILD_SCRIPTS, script_command
from tdr.languages.javascript.workspaces.linked import linked_folders
from tdr.languages.javascript.workspaces.members import PNPM_WORKSPACE, ROOT, NpmWorkspace, is_example, manifest_in
from tdr.languages.javascript.workspaces.runner import RootTests, WorkspaceRunner, members_command, runner_fields
from tdr.languages.parts.runner import Listing
from tdr.languages.paths import is_fixture, is_sample, is_test_module, role_of

_TASK_RUNNERS = {"turbo", "lerna", "nx", "wsrun", "lage"}
# With one of these words, a package manager runs a script in other packages.
_FANNING_OUT = {
    "npm": {"-ws", "--ws", "--workspaces", "-w", "--workspace"},
    "pnpm": {"-r", "--recursive", "recursive", "--filter", "-F"},
    "yarn": {"workspaces", "workspace"},
}


class WorkspaceFinder(NodeRunnerFinder):
    @property
    def markers(self) -> tuple[str, ...]:
        return (*super().markers, "**/package.json", PNPM_WORKSPACE)

    def find(self, listing: Listing) -> NodeRunner | None:
        own = super().find(listing)
        workspace = NpmWorkspace.read(TextFiles(listing.markers))
        linked = linked_folders(TextFiles({"package.json": listing.markers.get("package.json", b"{}")}))
        if not linked and not workspace.members and not workspace.scripts(ROOT).keys() & BUILD_SCRIPTS:
            return own
        package = Package.read(listing.markers.get("package.json", b"{}"), listing.paths)
        scripted = filter(workspace.has_test_script, workspace.members)
        members = {folder: self._of_member(folder, listing) for folder in scripted}
        root_tests = _root_tests(package, workspace, listing)
        touched = _touched(workspace, listing)
        traits = own if root_tests is RootTests.RUNS else _traits(members, touched, own)
        if traits is None:
            return None
        optional = tuple(folder for folder in members if _is_optional(folder, listing))
        tests = traits.command
        if root_tests is RootTests.NONE:
            tests = members_command(package.manager, sorted(filterfalse(is_example, members.keys() - set(optional))))
        builds = [script_command("npm", folder, "run", "build", "--if-present") for folder in linked]
        return WorkspaceRunner(
            **runner_fields(traits),
            tool=package.manager,
            root_tests=root_tests,
            root_builds=_builds_first(package),
            touched=touched,
            optional=optional,
            whole_command=" && ".join([*builds, *_sibling_builds(workspace, package, listing), tests]),
        )

    def _of_member(self, folder: str, listing: Listing) -> NodeRunner | None:
        """As though it lay at the root, with the workspace's lock file."""
        prefix = f"{folder}/"
        inside = [path.removeprefix(prefix) for path in listing.paths if path.startswith(prefix)]
        markers = {path.removeprefix(prefix): text for path, text in listing.markers.items() if path.startswith(prefix)}
        return super().find(replace(listing, paths=inside, markers=markers))


def _traits(
    members: dict[str, NodeRunner | None], touched: tuple[str, ...], own: NodeRunner | None
) -> NodeRunner | None:
    """Where the members' scripts run the tests, the runner has the name and the abilities of the nearest one's."""
    in_order = [members.get(folder) for folder in (*touched, *members)]
    nearest = next(filter(None, in_order), None)
    if nearest and own:
        return replace(nearest, manager=own.manager)
    return nearest or own


def _is_optional(folder: str, listing: Listing) -> bool:
    manifest = manifest_in(folder)
    return is_fixture(manifest) or bool(Package.read(listing.markers[manifest], ()).programs("test") & IN_BROWSER)


def _builds_first(package: Package) -> bool:
    return any(word.partition(":")[0] == "build" for word in package.words("test"))


def _root_tests(package: Package, workspace: NpmWorkspace, listing: Listing) -> RootTests:
    if "test" in package.scripts:
        return RootTests.FANS_OUT if any(map(_fans_out, package.commands("test"))) else RootTests.RUNS
    tests = [path for path in listing.paths if path.endswith(JAVASCRIPT) and is_test_module(path)]
    has_own_tests = any(workspace.owner(path) == ROOT and not is_sample(path) for path in tests)
    if has_own_tests or not any(map(workspace.has_test_script, workspace.members)):
        return RootTests.RUNS
    return RootTests.NONE


def _fans_out(command: list[str]) -> bool:
    words = {basename(word.partition("=")[0]) for word in command}
    by_manager = any(name in words and words & options for name, options in _FANNING_OUT.items())
    return by_manager or bool(words & _TASK_RUNNERS)


def _touched(workspace: NpmWorkspace, listing: Listing) -> tuple[str, ...]:
    """The root is among them if the change has a file that is in no member, and that a test could depend on."""
    owners = {workspace.owner(path) for path in listing.touched if role_of(path) != "docs" or workspace.owner(path)}
    return tuple(sorted(owners)) if owners - {ROOT} else ()


def _sibling_builds(workspace: NpmWorkspace, package: Package, listing: Listing) -> list[str]:
    """What a person must run first in a fresh checkout."""
    if _builds_first(package):
        return []
    used = {sibling for folder in workspace.members for sibling in workspace.declared_siblings(folder)}
    paths = set(listing.paths)
    commands = []
    for folder in workspace.dependencies_first(used):
        entries = [entry for entry in entries_of(folder, workspace.packages[folder]) if entry.endswith(JAVASCRIPT)]
        if "build" in workspace.scripts(folder) and not paths.issuperset(entries):
            commands.append(script_command(package.manager, folder, "run", "build"))
    return commands
