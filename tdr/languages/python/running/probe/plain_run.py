"""A pytest plugin that runs every test once, in one process, whatever the project's own options say."""

from __future__ import annotations

import importlib.util
import os
import sys
import unittest
from collections.abc import Callable, Collection, Iterator
from fnmatch import fnmatchcase
from functools import partial
from typing import Any

import pytest

# Options that a project may set for plugins that are missing here.
_FOREIGN = {
    "xdist": "-n --numprocesses --dist --maxprocesses",
    "pytest_cov": "--cov --cov-report --cov-config --cov-fail-under --cov-context --cov-branch --cov-append",
}
# These switch plugins off. The project may have done so already, as with `-p no:randomly`.
_OFF = ("-n0", "--no-cov", "--randomly-dont-reorganize", "--benchmark-disable")
_USUAL_NAMES = ["test_*.py", "*_test.py"]


def options() -> list[str]:
    """Arguments for `pytest.main`, to go with the plugin. Also completes the PATH."""
    folders = os.environ.pop("TDR_PATH_FIRST", "")  # those that the project's command puts on the PATH
    if folders:
        os.environ["PATH"] = os.pathsep.join([*map(os.path.abspath, folders.split(":")), os.environ["PATH"]])
    return ["--rootdir=.", "--maxfail=0", "--continue-on-collection-errors"]


class PlainRun:
    def __init__(self, launched: Collection[str] = ()) -> None:
        self.launched = launched  # the files of the tests that the project's launcher has loaded

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_load_initial_conftests(self, early_config: Any, parser: Any, args: list[str]) -> Iterator[None]:
        """An option is unknown unless its plugin was loaded. pytest-cov starts in this very hook."""
        _, unknown = parser.parse_known_and_unknown_args(list(_OFF))
        args += [option for option in _OFF if option not in unknown]
        early_config.known_args_namespace.no_cov = True
        yield

    def pytest_addoption(self, parser: Any) -> None:
        group = parser.getgroup("tdr")
        for module, names in _FOREIGN.items():
            if not importlib.util.find_spec(module):
                for name in names.split():
                    group._addoption(name, dest="tdr_ignored", nargs="?")

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        config.option.stepwise = config.option.usepdb = False

    if int(pytest.__version__.split(".")[0]) >= 7:

        def pytest_collect_file(self, file_path: Any, parent: Any) -> Any:
            """Also the files that unittest finds, such as `tests.py`, and those that the launcher loaded."""
            patterns = parent.config.getini("python_files")
            is_collected = parent.session.isinitpath(file_path) or any(map(file_path.match, patterns))
            is_launched = os.path.realpath(file_path) in self.launched
            if not is_collected and (is_launched or (patterns == _USUAL_NAMES and _holds_tests(file_path))):
                return pytest.Module.from_parent(parent, path=file_path)
            return None

    def pytest_collectstart(self, collector: Any) -> None:
        """A script that exits as it is imported cannot be collected. It must not end the run."""
        if isinstance(collector, pytest.Module):
            vars(collector)["collect"] = partial(_without_exiting, collector.collect)

    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: Any) -> list[Any] | None:
        """Also the doctests and plain functions that a module's `load_tests` gives to unittest."""
        if name != "load_tests" or not isinstance(collector, pytest.Module) or not callable(obj):
            return None
        suite = obj(unittest.TestLoader(), unittest.TestSuite(), None)
        added = (unittest.FunctionTestCase, importlib.import_module("doctest").DocTestCase)
        return [
            pytest.Function.from_parent(collector, name=f"load_tests[{case.id()}]", callobj=_as_function(case))
            for case in cases_in(suite)
            if isinstance(case, added)
        ]

    def pytest_collection_finish(self) -> None:
        """Hypothesis tries the same examples in every run."""
        core = sys.modules.get("hypothesis.core")
        if core:
            vars(core)["global_force_seed"] = 0


def _holds_tests(file: Any) -> bool:
    if not fnmatchcase(file.name, "test*.py"):
        return False
    source = file.read_bytes()
    return file.name == "tests.py" or b"TestCase" in source or (file.name == "test.py" and b"def test" in source)


def _without_exiting(collect: Callable[[], Any]) -> list[Any]:
    try:
        return list(collect())
    except SystemExit as error:
        raise RuntimeError(f"it exits as it is imported, with {error.code!r}") from None


def cases_in(suite: Any) -> Iterator[Any]:
    if isinstance(suite, unittest.TestSuite):
        for part in suite:
            yield from cases_in(part)
    else:
        yield suite


def _as_function(case: Any) -> Any:
    def test() -> None:
        result = unittest.TestResult()
        case.run(result)
        for _, text in [*result.errors, *result.failures]:
            raise AssertionError(text[-1200:])
        for _, reason in result.skipped:
            pytest.skip(reason)

    return test
