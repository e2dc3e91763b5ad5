"""Python modules that import each other, so that one of them loads only after the other."""

import posixpath
from collections.abc import Collection

from tdr.languages.diff import FileDiff
from tdr.languages.python.modules import names as python
from tdr.text import one_line
from tdr.verify.context import Context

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


async def new_cycles(context: Context, files: list[FileDiff]) -> list[str]:
    """A fault for each changed module that gains an import of the project's, and cannot be the first to load."""
    paths = await context.workspace.mirror.files(context.candidate)
    modules = {_dotted(file.path, paths): file.path for file in files if _gains_an_import(file, paths)}
    failing = await _failing(context, context.candidate, list(modules)[:_MAX_MODULES])
    old = await _failing(context, context.base, list(failing))
    return [
        f"{modules[name]} cannot be imported by itself: {one_line(error, 300)}. Break that circle of imports."
        for name, error in failing.items()
        if name in modules and name not in old
    ]


def _gains_an_import(file: FileDiff, paths: Collection[str]) -> bool:
    """Only a package's modules count: importing a script would run it."""
    in_package = f"{posixpath.dirname(file.path)}/__init__.py" in paths and not file.path.endswith("__main__.py")
    if file.role != "source" or not file.path.endswith(".py") or not file.new or not in_package:
        return False
    old, new = ({use.module for use in python.uses(file.path, text, paths)} for text in (file.old or b"", file.new))
    return bool(new - old)


def _dotted(path: str, paths: Collection[str]) -> str:
    top = posixpath.dirname(path)
    while f"{top}/__init__.py" in paths:
        top = posixpath.dirname(top)
    return posixpath.relpath(path, top or ".").removesuffix(".py").removesuffix("/__init__").replace("/", ".")


async def _failing(context: Context, commit: str, modules: list[str]) -> dict[str, str]:
    if not modules:
        return {}
    environment = await context.environment()
    async with environment.tree(commit) as tree:
        argv = [str(environment.python), "-c", _PROBE, *modules]
        result = await environment.run(argv, tree, split=True, services=False, seconds=_SECONDS)
    parts = result.output.split("\0")
    return dict(zip(parts[1::3], parts[2::3], strict=False))
