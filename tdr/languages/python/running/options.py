"""The options that pytest needs for the way in which a project's tests are laid out."""

from collections.abc import Collection
from posixpath import basename, dirname

from tdr.languages.parts.runner import Listing
from tdr.languages.paths import is_test_module
from tdr.languages.python.project_command.settings import added_options, has_pytest_setting
from tdr.languages.python.project_command.steps import Scope
from tdr.languages.python.running.markers import pytest_settings
from tdr.languages.python.running.strays import lies_apart


def in_place_of_the_probe(listing: Listing) -> tuple[str, ...]:
    """With these, plain pytest finds and runs the tests that the main run does."""
    modules = _test_modules(listing)
    options = []
    is_missed = any(not name.startswith("test_") and not name.endswith("_test.py") for name in map(basename, modules))
    if is_missed and not has_pytest_setting(pytest_settings(listing), "python_files"):
        options += ["-o", "python_files=test*.py *_test.py"]
    kinds = {(lies_apart(path), path.endswith("_test.py")) for path in modules}
    if len(kinds) > 1:  # one of them may be a stray script, at which pytest would stop
        options.append("--continue-on-collection-errors")
    return tuple(options)


def for_a_workspace(listing: Listing) -> tuple[str, ...]:
    """Its members' tests are written to run apart, so each may have a `tests` package or a `test_api.py`."""
    is_workspace = Scope((), listing.markers).table("pyproject.toml", "tool", "uv", "workspace")
    if not is_workspace or any(word.startswith("--import-mode") for word in added_options(pytest_settings(listing))):
        return ()
    paths = set(listing.paths)
    tops = {_outermost_module(path, paths) for path in _test_modules(listing)}
    names_clash = len(set(map(basename, tops))) < len(tops)
    return ("--import-mode=importlib",) if names_clash else ()


def _test_modules(listing: Listing) -> list[str]:
    return [path for path in listing.paths if path.endswith(".py") and is_test_module(path)]


def _outermost_module(path: str, paths: Collection[str]) -> str:
    """The file itself, or the top package that holds it."""
    while f"{dirname(path)}/__init__.py" in paths:
        path = dirname(path)
    return path
