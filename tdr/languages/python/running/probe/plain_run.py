"""A pytest plugin that runs every test once, in one process, whatever the project's own options say."""

from __future__ import annotations

import importlib.util
import os
import sys
import unittest
from collections.abc import Iterator
from fnmatch import fnmatchcase
from typing import Any

import pytest

# Options that a project may set for plugins that are missing here.
_FOREIGN = {
    "xdist": "-n --numprocesses --dist --maxprocesses",
    "pytest_cov": "--cov --cov-report --cov-config --cov-fail-under --cov-context --cov-branch --cov-append",
}
_OFF = {
    "xdist": "-n0",
    "pytest_cov": "--no-cov",
    "pytest_randomly": "--randomly-dont-reorganize",
    "pytest_benchmark": "--benchmark-disable",
}


def options() -> list[str]:
    """Arguments for `pytest.main`, to go with the plugin. Also completes the PATH."""
    folders = os.environ.pop("TDR_PATH_FIRST", "")  # those that the project's command puts on the PATH
    if folders:
        os.environ["PATH"] = os.pathsep.join([*map(os.path.abspath, folders.split(":")), os.environ["PATH"]])
    off = [option for module, option in _OFF.items() if importlib.util.find_spec(module)]
    return ["--rootdir=.", "--maxfail=0", "--continue-on-collection-errors", *off]


class PlainRun:
    def pytest_addoption(self, parser: Any) -> None:
        group = parser.getgroup("tdr")
        for module, names in _FOREIGN.items():
            if not importlib.util.find_spec(module):
                for name in names.split():
                    group._addoption(name, dest="tdr_ignored", nargs="?")

    @pytest.hookimpl(tryfirst=True)
    def pytest_configure(self, config: Any) -> None:
        config.option.stepwise = config.option.usepdb = False
        django = os.environ.get("DJANGO_SETTINGS_MODULE") and any(map(os.path.exists, ("manage.py", "runtests.py")))
        if django and not importlib.util.find_spec("pytest_django"):
            config.pluginmanager.register(_Django())

    if int(pytest.__version__.split(".")[0]) >= 7:

        def pytest_collect_file(self, file_path: Any, parent: Any) -> Any:
            """Also the files that unittest finds, such as `tests.py`, unless the project has its own pattern."""
            name = file_path.name
            missed = fnmatchcase(name, "test*.py") and not name.startswith("test_") and not name.endswith("_test.py")
            default = parent.config.getini("python_files") == ["test_*.py", "*_test.py"]
            if not missed or not default or parent.session.isinitpath(file_path):
                return None
            holds_tests = name == "tests.py" or b"TestCase" in file_path.read_bytes()
            return pytest.Module.from_parent(parent, path=file_path) if holds_tests else None

    def pytest_pycollect_makeitem(self, collector: Any, name: str, obj: Any) -> list[Any] | None:
        """Also the doctests and plain functions that a module's `load_tests` gives to unittest."""
        if name != "load_tests" or not isinstance(collector, pytest.Module) or not callable(obj):
            return None
        suite = obj(unittest.TestLoader(), unittest.TestSuite(), None)
        added = (unittest.FunctionTestCase, importlib.import_module("doctest").DocTestCase)
        return [
            pytest.Function.from_parent(collector, name=f"load_tests[{case.id()}]", callobj=_as_function(case))
            for case in _cases(suite)
            if isinstance(case, added)
        ]

    def pytest_collection_finish(self) -> None:
        """Hypothesis tries the same examples in every run."""
        core = sys.modules.get("hypothesis.core")
        if core:
            vars(core)["global_force_seed"] = 0


def _cases(suite: Any) -> Iterator[Any]:
    if isinstance(suite, unittest.TestSuite):
        for part in suite:
            yield from _cases(part)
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


class _Django:
    """What `manage.py test` does around the tests, for a project without pytest-django."""

    def pytest_sessionstart(self) -> None:
        importlib.import_module("django").setup()
        self.utils = importlib.import_module("django.test.utils")
        self.utils.setup_test_environment(debug=False)

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        """Tests that empty the database come after those that roll back."""
        rolls_back = importlib.import_module("django.test").TestCase
        items.sort(key=lambda item: not issubclass(getattr(item, "cls", None) or object, rolls_back))

    @pytest.fixture(scope="session", autouse=True)
    def _tdr_databases(self) -> Iterator[None]:
        databases = self.utils.setup_databases(verbosity=0, interactive=False)
        yield
        self.utils.teardown_databases(databases, verbosity=0)
