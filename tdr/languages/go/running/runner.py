"""Go's `TestRunner`, and its `RunnerFinder`."""

import asyncio
import shlex
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace

from tdr.encoding import decode
from tdr.languages.environments.environment import Environment
from tdr.languages.go.environment.language_environment import TOOLCHAIN
from tdr.languages.go.modules import WORKSPACE, is_a_project, is_passed_over, members, patterns
from tdr.languages.go.running.coverage import read_coverage
from tdr.languages.go.running.options import GoOptions, options_of
from tdr.languages.go.running.selection import Selection, in_modules, selected
from tdr.languages.go.running.session import GoSession
from tdr.languages.go.running.tool import GoPackage, GoTool, NotListed
from tdr.languages.go.syntax import SUFFIXES
from tdr.languages.parts.runner import Listing, RunnerFinder, TestRunner, TooLarge
from tdr.languages.results import REVERSED, Cause, RunRequest, TestRun
from tdr.text import one_line
from tdr.workspace.tree import Tree

_SHUFFLES = (1, 2, 3, 4)  # Go cannot reverse its tests, so these seeds stand for that order
_REPEATING_SECONDS = 10
_MOST_NAMED = 10


@dataclass(frozen=True)
class GoRunner(TestRunner):
    modules: tuple[str, ...] = (".",)  # their folders
    touched: tuple[str, ...] = ()  # those of a workspace's modules that the change touches; none if all may matter
    options: GoOptions = field(default_factory=GoOptions)

    name = "go test"
    suffixes = SUFFIXES
    shuffles = True
    property_library = "testing/quick"

    @property
    def command(self) -> str:
        options = [*self.options.building, *self.options.running]
        return shlex.join(["go", "test", "-vet=off", *options, *patterns(self.modules)])

    async def run(self, environment: Environment, tree: Tree, request: RunRequest) -> TestRun:
        async with GoTool.open(environment, tree, self.options.building) as go:
            try:
                run = await self._run(go, request)
            except TooLarge as fault:
                run = TestRun(command="", broken=str(fault))
            except NotListed as fault:
                said = go.with_own_paths(fault.result.errors)
                broken = f"go cannot list the packages: {one_line(said, 300)}"
                cause = Cause.LIMIT if fault.result.ended else Cause.MISSING_MODULE  # go.mod asks for what is not here
                run = TestRun(command="", broken=broken, cause=cause, output=said)
        return replace(run, command=self.command, tools={"go": environment.version_of(TOOLCHAIN)})

    async def _run(self, go: GoTool, request: RunRequest) -> TestRun:
        packages = await go.packages(patterns(self.modules))
        selection = await asyncio.to_thread(self._selection, request, packages, go)
        sources = await asyncio.to_thread(lambda: {path: go.read(path) for path in request.cover})
        measured = [each.import_path for each in packages if not sources.keys().isdisjoint(each.sources)]
        flags = [*self.options.running]
        if measured:
            flags.append(f"-coverpkg={','.join(measured)}")

        runs, profiles = [], []
        orders = _orders(request)
        for order in orders:
            session = GoSession(go=go, request=request, flags=[*flags, f"-shuffle={order}"])
            runs.append(await session.run(selection))
            profiles += session.profiles
            if runs[-1].broken or runs[-1].errors or sum(run.seconds for run in runs) > _REPEATING_SECONDS:
                break
        return replace(
            _worst_of(runs),
            own_order="" if request.seed is None else f"shuffled with seed {' or '.join(orders[: len(runs)])}",
            coverage=await asyncio.to_thread(read_coverage, profiles, sources, packages),
            weakness=await asyncio.to_thread(_not_run_here, request.origins, packages, go.tree),
        )

    def _selection(self, request: RunRequest, packages: Sequence[GoPackage], go: GoTool) -> Selection:
        if request.select:
            return selected(request.select, packages, go)
        if self.touched:
            return in_modules(self.touched, packages, go)
        return dict.fromkeys(packages)


def _orders(request: RunRequest) -> list[str]:
    """The value of `-shuffle` for each time that the tests run. A test may not bear a second turn in one process."""
    if request.seed is None:
        return ["off" for _ in range(request.repeat)]
    seeds = _SHUFFLES if request.seed == REVERSED else (request.seed,)
    return list(map(str, seeds))


def _worst_of(runs: Sequence[TestRun]) -> TestRun:
    if len(runs) == 1:
        return runs[0]
    failures = {test: run.tests[test] for run in runs for test in run.failed()}
    passes = [run.passed() for run in runs]
    tries = {test: [test in passed for passed in passes] for test in runs[0].tests}
    return replace(runs[-1], tests={**runs[0].tests, **failures}, tries=tries, seconds=sum(run.seconds for run in runs))


def _not_run_here(changed: Collection[str], packages: Sequence[GoPackage], tree: Tree) -> str:
    built = {path for package in packages for path in package.sources}
    others = [path for path in changed if path.endswith(SUFFIXES) and path not in built and (tree.path / path).exists()]
    if not others:
        return ""
    return f"Not run here, as this platform's usual build leaves them out: {', '.join(others[:_MOST_NAMED])}."


class GoFinder(RunnerFinder):
    markers = (WORKSPACE,)

    def find(self, listing: Listing) -> GoRunner | None:
        if not is_a_project(listing.paths):
            return None
        modules = members(decode(listing.markers.get(WORKSPACE, b"")))
        return GoRunner(modules, _touched_modules(modules, listing.touched))

    def for_command(self, command: str, listing: Listing) -> GoRunner | None:
        options = options_of(command)
        return GoRunner(options=options) if options and is_a_project(listing.paths) else None


def _touched_modules(modules: Sequence[str], touched: Collection[str]) -> tuple[str, ...]:
    """None if a path is not Go in one of them: a workspace's versions are shared, and any test may read other files."""
    found = set()
    for path in touched:
        holders = [folder for folder in modules if folder == "." or path.startswith(f"{folder}/")]
        if not holders or not path.endswith(SUFFIXES) or is_passed_over(path):
            return ()
        found.add(max(holders, key=lambda folder: len(folder.strip("."))))
    return () if found == set(modules) else tuple(sorted(found))
