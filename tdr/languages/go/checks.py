"""`go vet` as Go's linter, and the compiler as its type checker."""

import asyncio
import posixpath
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from tdr.encoding import decode
from tdr.findings import Unavailable
from tdr.languages.diff import FileDiff
from tdr.languages.go import platforms
from tdr.languages.go.environment.language_environment import TOOLCHAIN
from tdr.languages.go.modules import MODULE, PREFIX, WORKSPACE, direct, is_passed_over, members, patterns
from tdr.languages.go.running.compiler import read_complaints
from tdr.languages.go.running.options import GoOptions, options_of
from tdr.languages.go.running.tool import GoPackage, GoTool, NotListed
from tdr.languages.go.syntax import SUFFIXES, TEST_ENDING
from tdr.languages.paths import is_sample
from tdr.languages.shared.check_tool import CheckTool, Complaint, ToolOutput, ToolRunner
from tdr.languages.shared.checker import CheckedFiles, Checker, paths_of, with_suffix
from tdr.languages.shared.syntax_check import syntax_check

_PARSER = syntax_check("gofmt -e", 'gofmt -l -e "$file"', r":(?P<line>\d+):\d+: (?P<message>.*)")
_ONLY_PROCESSORS = {"js": "wasm", "wasip1": "wasm", "aix": "ppc64"}
_MOST_OTHER_BUILDS = 2  # each compiles the standard packages again


@dataclass(frozen=True, kw_only=True)
class _GoCheck(CheckTool):
    """On the packages that hold the paths, or with None on all. `argv` is "go", a verb and its options."""

    tags: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)

    async def run(self, runner: ToolRunner, commit: str, paths: Sequence[str] | None) -> ToolOutput:
        environment = await runner.code.environment()
        options = options_of(environment.settings.test or "") or GoOptions()
        flags = [*options.building]
        if self.tags:
            flags.append(f"-tags={','.join(self.tags)}")
        workspace = await runner.change.mirror.read_many(commit, [WORKSPACE])
        async with environment.tree(commit) as tree, GoTool.open(environment, tree, flags, self.env) as go:
            try:
                packages = await self._packages(go, paths, decode(workspace.get(WORKSPACE, b"")))
            except NotListed:
                return ToolOutput()  # the suite says why
            if not packages:
                return ToolOutput()
            result = await go.run(self.argv[1], [*self.argv[2:], *(f"./{each.dir}" for each in packages)])
            said = replace(result, output=go.with_own_paths(result.errors + result.output), errors="")
            return await asyncio.to_thread(self._output, said, tree.path, self._files_of(packages))

    async def _packages(self, go: GoTool, paths: Sequence[str] | None, workspace: str) -> list[GoPackage]:
        """One that `./...` passes over, as in `_examples/`, may import what the module does not require."""
        if paths is None:
            wanted = patterns(members(workspace))
        else:
            wanted = sorted({f"./{posixpath.dirname(path)}" for path in paths})
        packages = [each for each in await go.packages(wanted) if self._files_of([each])]
        return [
            each for each in packages if not (each.incomplete and is_passed_over(f"{each.dir}/".removeprefix("./")))
        ]

    def _files_of(self, packages: Sequence[GoPackage]) -> list[str]:
        sources = [path for package in packages for path in package.sources]
        tests = [path for package in packages for path in package.test_files]
        return sources + tests if self.argv[1] == "vet" else sources


@dataclass(frozen=True, kw_only=True)
class _OtherBuild(_GoCheck):
    """For files that this machine's build leaves out. If `go` cannot make that build, they stay unchecked."""

    async def run(self, runner: ToolRunner, commit: str, paths: Sequence[str] | None) -> ToolOutput:
        with suppress(Unavailable):
            output = await super().run(runner, commit, paths)
            return replace(output, complaints=[each for each in output.complaints if each.path in (paths or ())])
        return ToolOutput()


def _read_vet(output: str) -> list[Complaint]:
    """It checks nothing more in a package that does not compile."""
    fatal = read_complaints("\n".join(line for line in output.splitlines() if line.startswith("vet: ")))
    return [replace(each, is_fatal=each in fatal) for each in read_complaints(output)]


_BUILD = ("go", "build", "-buildvcs=false", "-gcflags=-e", "-o", "/dev/null")
_VET = _GoCheck(name="go vet", argv=("go", "vet"), read=_read_vet, statuses=(0, 1, 2))
_COMPILER = _GoCheck(name="go build", shown="go build ./...", argv=_BUILD, read=read_complaints, statuses=(0, 1, 2))


class GoLinter:
    settings_files = ()

    async def lint(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        due = _due(files)
        paths = paths_of(file for file in due if file.new is not None)
        if paths and await _can_build(checker):
            verdict = await checker.check(_VET, paths)
            await checker.check(_PARSER, [path for path in paths if path not in verdict.files_read])
        return CheckedFiles(due)


class GoTypeChecker:
    """The suite compiles the tests. This also compiles the packages that have none."""

    settings_files = ()

    async def check_types(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        due = [file for file in _due(files) if not file.path.endswith(TEST_ENDING)]
        if not due or not await _can_build(checker):
            return CheckedFiles()
        verdict = await checker.check(_COMPILER, None)
        others = [file for file in due if file.new and file.path not in verdict.files_read]
        builds = await asyncio.to_thread(_other_builds, others)
        for tool, paths in builds[:_MOST_OTHER_BUILDS]:
            await checker.check(tool, paths)
        return CheckedFiles(due)


def _due(files: list[FileDiff]) -> list[FileDiff]:
    own = [file for file in with_suffix(files, SUFFIXES) if "vendor" not in file.path.split("/")]
    return [file for file in own if not is_sample(file.path)]


async def _can_build(checker: Checker) -> bool:
    """Not a stray file in another language's project, nor a change whose new modules wait for approval."""
    environment = await checker.runner.code.environment()
    for file in checker.runner.change.files:
        if file.role == "manifest" and posixpath.basename(file.path) == MODULE:
            added = direct(file.new_text).items() - direct(file.old_text).items()
            if any(environment.version_of(PREFIX + name) != version for name, version in added):
                return False
    return bool(environment.version_of(TOOLCHAIN))


def _other_builds(files: Sequence[FileDiff]) -> list[tuple[CheckTool, list[str]]]:
    paths: dict[tuple[str, str, tuple[str, ...]], list[str]] = {}
    for file in files:
        tags = platforms.wanted_tags(file.path, file.new or b"")
        system = next((tag for tag in tags if tag in platforms.SYSTEMS), "")
        processor = next((tag for tag in tags if tag in platforms.PROCESSORS), _ONLY_PROCESSORS.get(system, ""))
        if "ignore" not in tags:  # a program of its own, among another package's files
            paths.setdefault((system, processor, tuple(platforms.own_tags(tags))), []).append(file.path)
    return [(_other_build(*build), paths[build]) for build in paths]


def _other_build(system: str, processor: str, tags: tuple[str, ...]) -> CheckTool:
    env = {name: value for name, value in (("GOOS", system), ("GOARCH", processor)) if value}
    name = " ".join(
        [*(f"{name}={value}" for name, value in env.items()), "go build", *(f"-tags {tag}" for tag in tags)]
    )
    return _OtherBuild(name=name, shown=name, argv=_BUILD, read=read_complaints, statuses=(0, 1, 2), tags=tags, env=env)
