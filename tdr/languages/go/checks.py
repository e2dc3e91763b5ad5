"""`go vet` as Go's linter, and the compiler as its type checker."""

import asyncio
import posixpath
from collections.abc import Collection, Sequence

from tdr.encoding import decode
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.go import platforms
from tdr.languages.go.builds import COMPILER, VET, other_builds
from tdr.languages.go.environment.language_environment import TOOLCHAIN
from tdr.languages.go.modules import MODULE, PREFIX, WORKSPACE, direct, manifests_of
from tdr.languages.go.syntax import SUFFIXES, TEST_ENDING
from tdr.languages.go.vendored import VENDOR_CHECK
from tdr.languages.paths import is_sample
from tdr.languages.shared.checker import CheckedFiles, Checker, paths_of, with_suffix
from tdr.languages.shared.syntax_check import syntax_check

_PARSER = syntax_check("gofmt -e", 'gofmt -l -e "$file"', r":(?P<line>\d+):\d+: (?P<message>.*)")
_BUILT_FROM = (*SUFFIXES, ".s", ".c", ".h", MODULE, WORKSPACE)
_MOST_OTHER_BUILDS = 3  # one for another platform compiles the standard packages again


class GoLinter:
    settings_files = ()

    async def lint(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        due = _own(files)
        paths = paths_of(file for file in due if file.new is not None)
        if paths and await _can_build(checker):
            verdict = await checker.check(VET, paths)
            await checker.check(_PARSER, [path for path in paths if path not in verdict.files_read])
        vendored = [file for file in files if file.new is not None and file.path.startswith("vendor/")]
        if vendored and not (await checker.check(VENDOR_CHECK, paths_of(vendored))).is_clean:
            due += vendored
        return CheckedFiles(due)


class GoTypeChecker:
    """The suite compiles the tests that it runs. This compiles the rest, and the packages that have no tests."""

    settings_files = ()

    async def check_types(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        change = checker.runner.change
        due = await asyncio.to_thread(_for_the_compiler, files)
        inputs = await _other_inputs(change, due)
        upstream = with_suffix(checker.runner.upstream, SUFFIXES)
        if not due + inputs + upstream or not await _can_build(checker):
            return CheckedFiles()
        verdict = await checker.check(COMPILER, None)
        await _check_other_builds([file for file in due if file.new and file.path not in verdict.files_read], checker)
        return CheckedFiles(due + [file for file in inputs if file.path in verdict.files_read or not verdict.is_clean])


def _own(files: list[FileDiff]) -> list[FileDiff]:
    own = [file for file in with_suffix(files, SUFFIXES) if "vendor" not in file.path.split("/")]
    return [file for file in own if not is_sample(file.path)]


def _for_the_compiler(files: list[FileDiff]) -> list[FileDiff]:
    return [file for file in _own(files) if not _is_left_to_the_suite(file)]


def _is_left_to_the_suite(file: FileDiff) -> bool:
    return file.path.endswith(TEST_ENDING) and not platforms.has_a_constraint(file.path, file.new or b"")


def _may_break_the_build(file: FileDiff) -> bool:
    """A deleted file may have been embedded, and a folder such as `templates` may be a package."""
    if file.path.endswith(TEST_ENDING) or "testdata" in file.path.split("/"):
        return False
    return file.new is None or file.path.endswith(_BUILT_FROM)


async def _other_inputs(change: Change, due: Sequence[FileDiff]) -> list[FileDiff]:
    """The further changed files that a module's build may rest on."""
    present = await change.mirror.files(change.base)
    if MODULE not in present and WORKSPACE not in present:
        return []
    known = set(paths_of(due))
    return [file for file in change.files if file.path not in known and _may_break_the_build(file)]


async def _can_build(checker: Checker) -> bool:
    """Not a stray file in another language's project, nor a change whose new modules wait for approval."""
    change = checker.runner.change
    environment = await checker.runner.code.environment()
    manifests = await _manifests(change)
    for file in change.files:
        if file.path in manifests:
            added = direct(file.new_text).items() - direct(file.old_text).items()
            if any(environment.version_of(PREFIX + name) != version for name, version in added):
                return False
    return bool(environment.version_of(TOOLCHAIN))


async def _manifests(change: Change) -> list[str]:
    """Of the project's own modules."""
    workspace = await change.mirror.read_many(change.candidate, [WORKSPACE])
    return manifests_of(decode(workspace.get(WORKSPACE, b"")))


async def _check_other_builds(files: Sequence[FileDiff], checker: Checker) -> None:
    change = checker.runner.change
    paths, own = await change.mirror.files(change.candidate), await _manifests(change)
    by_module: dict[str, list[FileDiff]] = {}
    for file in files:
        by_module.setdefault(_module_apart(file.path, paths, own), []).append(file)
    builds = await asyncio.to_thread(other_builds, by_module)
    for tool, due in builds[:_MOST_OTHER_BUILDS]:
        await checker.check(tool, due)


def _module_apart(path: str, paths: Collection[str], own_manifests: Collection[str]) -> str:
    """The folder of its module, if that is not the project's, as for an example with a go.mod. Otherwise "."."""
    folder = posixpath.dirname(path)
    while folder and f"{folder}/{MODULE}" not in paths:
        folder = posixpath.dirname(folder)
    return folder if folder and f"{folder}/{MODULE}" not in own_manifests else "."
