"""Python's type checkers: mypy and pyright."""

import asyncio
import json
import posixpath
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import partial

from tdr.findings import Unavailable
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.environments.environment import Environment
from tdr.languages.paths import role_of
from tdr.languages.python.check_tool import PythonTool
from tdr.languages.python.files import PYTHON
from tdr.languages.python.import_scan import names_in_imports
from tdr.languages.python.new_tests.platforms import version_from
from tdr.languages.python.tool_settings import SETTINGS_FILES, is_in_use, is_left_out_of_ci, mypy_names_its_files
from tdr.languages.python.tool_usage import own_share, words_given_to
from tdr.languages.shared.check_tool import CheckTool, Complaint, ToolOutput, ToolRunner, complaints_matching
from tdr.languages.shared.checker import CheckedFiles, Checker, paths_with_own_suffix, with_suffix
from tdr.languages.shared.tool_settings import ToolSettings
from tdr.languages.shared.tools_above import NearestTools
from tdr.sandbox import ProcessResult

_ALL_FILES = "."  # pyright only counts the files that it read
_IGNORE_MISSING = "--ignore-missing-imports"
_IMPORT_OPTIONS = (_IGNORE_MISSING, "--explicit-package-bases", "--namespace-packages")
_MYPY_COMMAND = "python -m mypy --no-pretty --no-color-output --error-summary"
# Of its log, only the lines that name the project's files are kept. Its workers cannot connect in the sandbox.
_MYPY_LOGGED = f"""log=$(mktemp); MYPY_NUM_WORKERS=0 {_MYPY_COMMAND} --verbose "$@" 2>"$log"; status=$?
awk '!/^(LOG:|$)/ || (/^LOG: +Parsing / && !/site-packages/)' "$log" >&2; exit $status"""


class _StoppedByPackage(Unavailable):
    """mypy could not parse an installed package."""


class _Mypy(PythonTool):
    async def _run_in(self, environment: Environment, commit: str, paths: list[str]) -> ToolOutput:
        """Its settings may name an older Python than the one that the packages were installed for."""
        try:
            return await super()._run_in(environment, commit, paths)
        except _StoppedByPackage:
            major, minor, _ = version_from(environment.version_of("python"))
            return await super()._run_in(environment, commit, [f"--python-version={major}.{minor}", *paths])


def _read_mypy(output: str) -> list[Complaint]:
    if "errors prevented further checking" in output:
        first = output.splitlines()[0]
        fault = _StoppedByPackage if "/site-packages/" in first.partition(":")[0] else Unavailable
        raise fault(f"mypy stopped before it checked anything: {first}")
    return complaints_matching(r"^(.+?):(\d+):(?:\d+:)* error: (.*)", output)


def _files_read_by_mypy(result: ProcessResult, given: Sequence[str]) -> Sequence[str]:
    return re.findall(r"^LOG: +Parsing (.*) \(\S+\)$", result.errors, re.MULTILINE)


def _read_pyright(output: str) -> list[Complaint]:
    errors = [each for each in json.loads(output)["generalDiagnostics"] if each["severity"] == "error"]
    return [Complaint(each["file"], each["range"]["start"]["line"] + 1, each["message"]) for each in errors]


def _files_read_by_pyright(result: ProcessResult, given: Sequence[str]) -> Sequence[str]:
    if json.loads(result.output)["summary"]["filesAnalyzed"]:
        return [_ALL_FILES]
    return []


_MYPY = _Mypy(
    name="mypy",
    package="mypy",
    argv=("sh", "-c", _MYPY_LOGGED, "sh"),
    shown=_MYPY_COMMAND,
    read=_read_mypy,
    files_read=_files_read_by_mypy,
)
_PYRIGHT = CheckTool(
    name="pyright",
    package="npm:pyright",
    # Not Python's wrapper, which downloads it.
    argv=("sh", "-c", 'PATH="node_modules/.bin:$NODE_PATH/.bin:$PATH" pyright --outputjson'),
    shown="pyright",
    read=_read_pyright,
    files_read=_files_read_by_pyright,
)


class PythonTypeChecker:
    settings_files = SETTINGS_FILES

    async def check_types(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        return await NearestTools(self._check, _uses_any).run(files, checker)

    async def _check(self, files: list[FileDiff], checker: Checker) -> CheckedFiles:
        due, runner = with_suffix(files, PYTHON), checker.runner
        is_concerned = bool(due or with_suffix(runner.upstream, PYTHON))
        checked = CheckedFiles()
        if is_concerned and await runner.uses(partial(is_in_use, "mypy")):
            mypy, paths = await _mypy_for(runner), await _paths_for_mypy(runner)
            if await _is_kept_to(mypy, paths, runner):
                await checker.check(mypy, paths)
                checked = CheckedFiles(due)
        if is_concerned and await runner.uses(partial(is_in_use, "pyright")):
            pyright = await _pyright_for(runner)
            if not await _is_kept_to(pyright, None, runner):
                return checked
            verdict = await checker.check(pyright, None)
            checked = CheckedFiles(due)
            if _ALL_FILES in verdict.files_read:
                checked = CheckedFiles(due, frozenset(paths_with_own_suffix(due)))
        return checked


def _uses_any(settings: ToolSettings) -> bool:
    return is_in_use("mypy", settings) or is_in_use("pyright", settings)


async def _is_kept_to(tool: CheckTool, paths: list[str] | None, runner: ToolRunner) -> bool:
    """Not if the project's CI never runs it, and the base does not pass it."""
    if not await asyncio.to_thread(is_left_out_of_ci, tool.name, await runner.settings()):
        return True
    try:
        return not (await tool.run(runner, runner.change.base, paths)).complaints
    except Unavailable:
        return False


async def _mypy_for(runner: ToolRunner) -> CheckTool:
    options = await asyncio.to_thread(import_options, await runner.settings())
    return replace(_MYPY, argv=(*_MYPY.argv, *options), shown=" ".join([_MYPY_COMMAND, *options]))


def import_options(settings: ToolSettings) -> list[str]:
    """How the project has mypy find modules. pre-commit's hook ignores missing ones, unless it has other arguments."""
    words = words_given_to("mypy", settings)
    if any(hook.keys().isdisjoint(("entry", "args")) for hook in settings.hooks("mypy")):
        words.add(_IGNORE_MISSING)
    return [option for option in _IMPORT_OPTIONS if option in words]


async def _pyright_for(runner: ToolRunner) -> CheckTool:
    """In the version that the project has. Python's wrapper is numbered as the program is."""
    installed = (await runner.code.environment()).version_of("pyright")
    version = installed or (await runner.settings()).hook_version("pyright")
    if not version:
        return _PYRIGHT
    return replace(_PYRIGHT, package=f"{_PYRIGHT.package}@{version.partition('.post')[0]}")


async def _paths_for_mypy(runner: ToolRunner) -> list[str] | None:
    """None if its settings name the files."""
    if mypy_names_its_files(await runner.settings()):
        return None
    return await own_share("mypy", await _affected_sources(runner.change, runner.upstream), runner)


async def _affected_sources(change: Change, upstream: Sequence[FileDiff]) -> list[str]:
    """The changed sources, and the others that name one. A stub stands for its module."""
    changed = {file.path for file in change.files if file.role == "source" and file.path.endswith(PYTHON)}
    files = await change.mirror.files(change.candidate)
    contents = await change.mirror.read_many(change.candidate, _checkable_sources(files, changed))
    paths = changed | await asyncio.to_thread(_users_of, changed, contents)
    paths |= await asyncio.to_thread(_users_of_upstream, upstream, contents)
    with_stubs = {path for path in paths if f"{path}i" in files}
    return sorted((paths - with_stubs) | {f"{path}i" for path in with_stubs})


def _checkable_sources(files: Collection[str], changed: Collection[str]) -> list[str]:
    """mypy refuses two modules of one name, as in `examples/*/app.py`."""
    sources = [path for path in files if path.endswith(".py") and role_of(path) == "source"]
    name_counts = Counter(map(posixpath.basename, sources))
    changed_tops = set(map(_top_folder, changed))
    checkable = []
    for path in sources:
        top = _top_folder(path)
        is_unique = name_counts[posixpath.basename(path)] == 1
        if is_unique or top in changed_tops or f"{top}/__init__.py" in files:
            checkable.append(path)
    return checkable


def _users_of(changed: Collection[str], contents: Mapping[str, bytes]) -> set[str]:
    """In the top folder of a changed module, any mention of its name counts. Elsewhere it takes an import."""
    names = set(map(_module_name, changed))
    changed_tops = set(map(_top_folder, changed))
    users = set()
    for path, content in contents.items():
        is_mentioned = any(name.encode(errors="surrogateescape") in content for name in names)
        if is_mentioned and (_top_folder(path) in changed_tops or names & names_in_imports(content)):
            users.add(path)
    return users


def _users_of_upstream(upstream: Sequence[FileDiff], contents: Mapping[str, bytes]) -> set[str]:
    """Those that import a changed module of another project, or a package that holds one."""
    names = {name for file in with_suffix(upstream, PYTHON) for name in posixpath.splitext(file.path)[0].split("/")}
    return {path for path, content in contents.items() if names and names & names_in_imports(content)}


def _module_name(path: str) -> str:
    return posixpath.basename(posixpath.splitext(path)[0].removesuffix("/__init__"))


def _top_folder(path: str) -> str:
    return posixpath.dirname(path).partition("/")[0]
