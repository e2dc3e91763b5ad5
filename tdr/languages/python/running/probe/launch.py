"""Starting pytest inside the project's own launcher, at the moment when that would have unittest run its tests.

The tests so get all that the launcher sets up: Django's settings, its databases, a custom runner's fixtures.
"""

from __future__ import annotations

import importlib
import importlib.util
import json
import os
import runpy
import sys
import traceback
import unittest
from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import Any, NoReturn

import pytest

from .plain_run import PlainRun, cases_in, options

_ENTRIES = {unittest.BaseTestSuite: "__call__", unittest.TestSuite: "run"}  # the two ways to start a suite


class _Over(BaseException):
    """Unwinds the launcher, which cleans up after itself."""


def run_pytest(arguments: list[str], plugins: list[object], on_failure: Callable[[str, BaseException], None]) -> int:
    """pytest's exit status. If the launcher fails first, `on_failure` is told, and pytest starts alone."""
    arguments = [*options(), *arguments]
    words = json.loads(os.environ.get("TDR_LAUNCHER", "[]"))
    has_settings = "DJANGO_SETTINGS_MODULE" in os.environ
    if words and not (has_settings and importlib.util.find_spec("pytest_django")):
        launch = _Launch(arguments, plugins)
        error = launch.start(words)
        if launch.status is not None:
            return launch.status
        if error:
            on_failure(words[1] if words[0] == "-m" else os.path.normpath(words[0]), error)
    if _lacks_django_plugin(bool(words)):
        plugins = [_DjangoOrder(), _DjangoSetUp(), *plugins]
    return int(pytest.main(arguments, plugins=[PlainRun(), *plugins]))


def _lacks_django_plugin(has_launcher: bool) -> bool:
    is_django = has_launcher or os.path.exists("manage.py") or os.path.exists("runtests.py")
    return is_django and "DJANGO_SETTINGS_MODULE" in os.environ and not importlib.util.find_spec("pytest_django")


class _Launch:
    def __init__(self, arguments: list[str], plugins: list[object]) -> None:
        self.arguments = arguments
        self.plugins = plugins
        self.root = os.getcwd()
        self.status: int | None = None  # pytest's, once it has run
        self.originals = {kind: vars(kind)[name] for kind, name in _ENTRIES.items()}

    def start(self, words: list[str]) -> BaseException | None:
        """Returns the error with which the launcher ended, if any."""
        for kind, name in _ENTRIES.items():
            setattr(kind, name, lambda suite, *_, **__: self._take_over(suite))
        os.environ["DJANGO_TEST_PROCESSES"] = "1"
        try:
            _run_as_main(words)
        except _Over:
            pass
        except SystemExit as error:
            return error if error.code else None
        except Exception as error:
            traceback.print_exc()
            return error
        finally:
            self._restore()
        return None

    def _restore(self) -> None:
        os.chdir(self.root)
        for kind, name in _ENTRIES.items():
            setattr(kind, name, self.originals[kind])

    def _take_over(self, suite: Any) -> NoReturn:
        """For a suite with no tests, Django has made no database, so pytest is better off alone."""
        self._restore()
        modules = [sys.modules.get(type(case).__module__) for case in cases_in(suite)]
        if not modules:
            raise _Over
        files = {os.path.realpath(getattr(module, "__file__", "")) for module in modules}
        plugins: list[object] = [PlainRun(files), *self.plugins]
        if "django.test" in sys.modules:
            sys.modules["django.db"].connections.close_all()  # or the forks of this process would share them
            plugins.insert(0, _DjangoOrder())
        self.status = int(pytest.main(["-p", "no:django", *self.arguments], plugins=plugins))
        raise _Over


def _run_as_main(words: list[str]) -> None:
    """As `python WORDS` would."""
    if words[0] == "-m":
        sys.argv = words[1:]
        runpy.run_module(words[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = list(words)
        sys.path.insert(0, os.path.dirname(os.path.abspath(words[0])))
        runpy.run_path(os.path.abspath(words[0]), run_name="__main__")


class _DjangoOrder:
    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        """Tests that empty the database come after those that roll back."""
        rolls_back = importlib.import_module("django.test").TestCase
        items.sort(key=lambda item: not issubclass(getattr(item, "cls", None) or object, rolls_back))


class _DjangoSetUp:
    """What `manage.py test` does around the tests."""

    def pytest_sessionstart(self) -> None:
        importlib.import_module("django").setup()
        self.utils = importlib.import_module("django.test.utils")
        with suppress(RuntimeError):  # a launcher that failed may have come this far
            self.utils.setup_test_environment(debug=False)

    @pytest.fixture(scope="session", autouse=True)
    def _tdr_databases(self) -> Iterator[None]:
        databases = self.utils.setup_databases(verbosity=0, interactive=False)
        yield
        self.utils.teardown_databases(databases, verbosity=0)
