"""Python modules that import each other, so that one of them loads only after the other."""

import asyncio
import posixpath
from collections.abc import Collection, Sequence

from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.python.environment.language_environment import python_in
from tdr.languages.python.modules.imports import import_root, uses
from tdr.text import one_line

_MAX_MODULES = 12
_SECONDS = 60
# Each in a process of its own. Any other error may only mean that the module needs its settings.
_PROBE = """
import importlib, os, sys
for name in sys.argv[1:]:
    if not os.fork():
        try:
            importlib.import_module(name)
        except (ImportError, AttributeError) as error:
            if "partially initialized module" in str(error):
                os.write(1, ("\\0%s\\0%s\\0" % (name, str(error).partition(" (/")[0])).encode())
        finally:
            os._exit(0)
    os.wait()
"""


async def new_cycles(files: Sequence[FileDiff], change: Change, runner: CodeRunner) -> list[Finding]:
    """A finding for each changed module that gains an import of the project's, and cannot be the first to load."""
    paths = await change.mirror.files(change.candidate)
    suspects = await asyncio.to_thread(_suspects, files, paths)
    failing = await _import_errors(list(suspects)[:_MAX_MODULES], change.candidate, runner)
    failing_before = await _import_errors(list(failing), change.base, runner)
    findings = []
    for name, path in suspects.items():
        if name in failing and name not in failing_before:
            error = one_line(failing[name], 300)
            message = f"{path} cannot be imported by itself: {error}. Break that circle of imports."
            findings.append(Finding(message, "import_cycle", path))
    return findings


def _suspects(files: Sequence[FileDiff], paths: Collection[str]) -> dict[str, str]:
    """Each one's dotted name, and its path."""
    modules = (file for file in files if _is_in_a_package(file, paths))
    return {_dotted(file.path, paths): file.path for file in modules if _gains_an_import(file, paths)}


def _is_in_a_package(file: FileDiff, paths: Collection[str]) -> bool:
    """Importing any other file could run it as a script."""
    folder, name = posixpath.split(file.path)
    is_module = file.role == "source" and name.endswith(".py") and name != "__main__.py"
    return is_module and f"{folder}/__init__.py" in paths


def _gains_an_import(file: FileDiff, paths: Collection[str]) -> bool:
    old = {use.module for use in uses(file.path, file.old or b"", paths)}
    return any(use.module not in old for use in uses(file.path, file.new or b"", paths))


def _dotted(path: str, paths: Collection[str]) -> str:
    relative = posixpath.relpath(path, import_root(path, paths) or ".")
    return relative.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


async def _import_errors(modules: list[str], commit: str, runner: CodeRunner) -> dict[str, str]:
    if not modules:
        return {}
    environment = await runner.environment()
    argv = [str(python_in(environment).interpreter), "-c", _PROBE, *modules]
    async with environment.tree(commit) as tree:
        result = await environment.run(argv, tree, split=True, services=False, seconds=_SECONDS)
    parts = result.output.split("\0")
    return dict(zip(parts[1::3], parts[2::3], strict=False))
