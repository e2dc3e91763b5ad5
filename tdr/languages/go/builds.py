"""`go vet` and the compiler as tools: for this machine's usual build, and for the files that it leaves out."""

import asyncio
import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial

from tdr.encoding import decode
from tdr.findings import Unavailable
from tdr.languages.diff import FileDiff
from tdr.languages.go import platforms
from tdr.languages.go.modules import WORKSPACE, is_passed_over, members, patterns
from tdr.languages.go.running.compiler import read_complaints
from tdr.languages.go.running.options import GoOptions, options_of
from tdr.languages.go.running.tool import GoPackage, GoTool, NotListed
from tdr.languages.go.syntax import TEST_ENDING, imports_in
from tdr.languages.shared.check_tool import CheckTool, Complaint, ToolOutput, ToolRunner, placed
from tdr.text import one_line

_NEVER_BUILT = {"ignore", "tools"}  # the tags of a program among another package's files, and of a list of programs
# Of what `go vet` says about style, and about odd types and values, which tables of cases hold on purpose.
_USUAL_IN_TESTS = ("literal uses unkeyed fields", "struct field ", "copies lock")


@dataclass(frozen=True, kw_only=True)
class _GoCheck(CheckTool):
    """On the packages that hold the paths, or with None on all. `argv` is "go", a verb and its options."""

    statuses: tuple[int, ...] = (0, 1, 2)
    reads_tests: bool = False
    module: str = "."  # the folder that `go` runs in
    tags: tuple[str, ...] = ()
    env: Mapping[str, str] = field(default_factory=dict)

    async def run(self, runner: ToolRunner, commit: str, paths: Sequence[str] | None) -> ToolOutput:
        """Given one package that it cannot load, `go` would check none. So those are judged by their listing."""
        environment = await runner.code.environment()
        options = options_of(environment.settings.test or "") or GoOptions()
        flags = [*options.building]
        if self.tags:
            flags.append(f"-tags={','.join(self.tags)}")
        workspace = await runner.change.mirror.read_many(commit, [WORKSPACE])
        async with environment.tree(commit) as tree, GoTool.open(environment, tree, flags, self.env) as tool:
            go = replace(tool, folder=self.module)
            try:
                packages = await self._packages(go, paths, decode(workspace.get(WORKSPACE, b"")))
            except NotListed:
                return ToolOutput()  # the suite says why
            output = await self._check(go, [each for each in packages if not each.faults])
            faults = [fault for each in packages if self._must_load(each) for fault in _faults_of(each, go)]
            complaints = await asyncio.to_thread(placed, list(dict.fromkeys(faults)), tree.path)
        return replace(output, complaints=output.complaints + complaints)

    async def _packages(self, go: GoTool, paths: Sequence[str] | None, workspace: str) -> list[GoPackage]:
        if paths is None:
            wanted = patterns(members(workspace))
        else:
            wanted = sorted({go.pattern_for(posixpath.dirname(path)) for path in paths})
        return [each for each in await go.packages(wanted) if self._files_of(each)]

    async def _check(self, go: GoTool, packages: Sequence[GoPackage]) -> ToolOutput:
        if not packages:
            return ToolOutput()
        result = await go.run(self.argv[1], [*self.argv[2:], *(go.pattern_for(each.dir) for each in packages)])
        said = replace(result, output=go.with_own_paths(result.errors + result.output), errors="")
        files = [path for package in packages for path in self._files_of(package)]
        return await asyncio.to_thread(self._output, said, go.tree.path, files)

    def _must_load(self, package: GoPackage) -> bool:
        """One that `./...` passes over, as in `_examples/`, may import what the project does not require."""
        return self.module == "." and not is_passed_over(f"{package.dir}/".removeprefix("./"))

    def _files_of(self, package: GoPackage) -> list[str]:
        return package.sources + package.test_files if self.reads_tests else package.sources


def _faults_of(package: GoPackage, go: GoTool) -> Iterator[Complaint]:
    """Such as a missing import, a cycle of imports, or a file to embed that is not there."""
    for fault in package.faults:
        message = one_line(go.with_own_paths(fault.err), 300)
        with_a_place = read_complaints(go.with_own_paths(f"{fault.pos}: {message}"))
        first_file = [*package.sources, *package.test_files][0]
        yield from with_a_place or [Complaint(first_file, 1, message, about_whole_file=True)]


def _read_vet(output: str) -> list[Complaint]:
    """It checks nothing more in a package that does not compile."""
    fatal = read_complaints("\n".join(line for line in output.splitlines() if line.startswith("vet: ")))
    return [replace(each, is_fatal=each in fatal) for each in read_complaints(output)]


@dataclass(frozen=True, kw_only=True)
class _Vet(_GoCheck):
    async def run(self, runner: ToolRunner, commit: str, paths: Sequence[str] | None) -> ToolOutput:
        output = await super().run(runner, commit, paths)
        return replace(output, complaints=[each for each in output.complaints if not _is_usual_in_a_test(each)])


def _is_usual_in_a_test(complaint: Complaint) -> bool:
    is_a_remark = not complaint.is_fatal and any(words in complaint.message for words in _USUAL_IN_TESTS)
    return is_a_remark and complaint.path.endswith(TEST_ENDING)


VET = _Vet(name="go vet", argv=("go", "vet"), read=_read_vet, reads_tests=True)
COMPILER = _GoCheck(
    name="go build",
    shown="go build ./...",
    argv=("go", "build", "-buildvcs=false", "-gcflags=-e", "-o", "/dev/null"),
    read=read_complaints,
)


@dataclass(frozen=True, kw_only=True)
class _OtherBuild(_GoCheck):
    """If `go` cannot make that build here, its files stay unchecked."""

    async def run(self, runner: ToolRunner, commit: str, paths: Sequence[str] | None) -> ToolOutput:
        with suppress(Unavailable):
            output = await super().run(runner, commit, paths)
            return replace(output, complaints=[each for each in output.complaints if each.path in (paths or ())])
        return ToolOutput()

    async def _packages(self, go: GoTool, paths: Sequence[str] | None, workspace: str) -> list[GoPackage]:
        packages = await super()._packages(go, paths, workspace)
        return await asyncio.to_thread(lambda: [each for each in packages if not _lacks_its_cgo(each, go)])


def _lacks_its_cgo(package: GoPackage, go: GoTool) -> bool:
    """A build for another platform leaves out the files that use C, and the rest may need their names."""
    return any("C" in imports_in(go.read(path)) for path in package.left_out)


def other_builds(files: Mapping[str, Sequence[FileDiff]]) -> list[tuple[CheckTool, list[str]]]:
    """Each with the paths that it is for. The `files` are by the folder of their module."""
    paths: dict[tuple[str, platforms.GoTarget], list[str]] = {}
    for module, own in files.items():
        for file in own:
            target = platforms.target_of(file.path, file.new or b"")
            if _NEVER_BUILT.isdisjoint(target.tags):
                paths.setdefault((module, target), []).append(file.path)
    return [(_other_build(module, target, own), own) for (module, target), own in paths.items()]


def _other_build(module: str, target: platforms.GoTarget, paths: Sequence[str]) -> CheckTool:
    """`go list -export` compiles, and needs no linker for that platform."""
    env = {name: value for name, value in (("GOOS", target.system), ("GOARCH", target.processor)) if value}
    words = [*(f"{name}={value}" for name, value in env.items()), "go build", *(f"-tags {tag}" for tag in target.tags)]
    if module != ".":
        words.append(f"-C {module}")
        env["GOWORK"] = "off"
    reads_tests = any(path.endswith(TEST_ENDING) for path in paths)
    return _OtherBuild(
        name=" ".join(words),
        shown=" ".join(words),
        argv=("go", "list", "-export", f"-test={reads_tests}", "-buildvcs=false", "-gcflags=-e"),
        read=partial(_read_in, module),
        reads_tests=reads_tests,
        module=module,
        tags=target.tags,
        env=env,
    )


def _read_in(folder: str, output: str) -> list[Complaint]:
    return [replace(each, path=posixpath.normpath(f"{folder}/{each.path}")) for each in read_complaints(output)]
