"""pytest under our control: it collects once, and then runs the tests that it is told to."""

from __future__ import annotations

import contextlib
import importlib
import signal
from collections.abc import Callable, Iterator
from typing import Any

import pytest

launch = importlib.import_module(".launch", __package__)  # the suite's own, copied in beside this file

_OPTIONS = {"tbstyle": "native", "reruns": 0, "benchmark_disable": True, "randomly_seed": 0}  # of pytest and plugins
_NOT_COLLECTED = {"outcome": "error", "collection": True}
_ASSERTION_ERRORS = ("AssertionError", "Failed", "DocTestFailure", "MultipleDoctestFailures")


class PytestSession:
    """A plugin that collects some files and then hands over to `work`, which chooses what runs."""

    def __init__(self, work: Callable[[PytestSession], Any]) -> None:
        self.work = work
        self.result: Any = _NOT_COLLECTED
        self.items: dict[str, Any] = {}
        self.uncollected = self.failed = self.asserted = False
        self.around_shared_fixture: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext

    def start(self, options: list[str], tests: list[str]) -> Any:
        files = dict.fromkeys(f"./{test.split('::')[0]}" for test in tests)
        launch.run_pytest([*options, "-q", "--assert=plain", *files], [self], on_failure=print)
        return self.result

    def run(self, tests: list[str], allowance: dict[str, float], by_assertion: bool) -> dict[str, Any]:
        """Run until one fails; with `by_assertion`, until an assertion does.

        The `allowance` is each test's limit in CPU seconds, so that a busy machine gives the same outcome.
        """
        for test, following in zip(tests, [*tests[1:], ""]):
            signal.setitimer(signal.ITIMER_PROF, allowance.get(test, allowance[""]))
            if test in self.items and not self.passes(test, following) and (self.asserted or not by_assertion):
                return {"outcome": "killed", "killer": test, "asserted": self.asserted}
        if self.uncollected:
            return _NOT_COLLECTED
        return {"outcome": "survived"}

    def passes(self, test: str, following: str) -> bool:
        """Fixtures that the `following` test needs too are not torn down."""
        item = self.items[test]
        self.failed = self.asserted = item.session.shouldstop = False
        item.ihook.pytest_runtest_protocol(item=item, nextitem=self.items.get(following))
        return not self.failed

    @pytest.hookimpl(hookwrapper=True)
    def pytest_cmdline_main(self, config: Any) -> Iterator[None]:
        vars(config.option).update(_OPTIONS)
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> bool:
        self.uncollected = bool(session.testsfailed)
        self.items = {item.nodeid: item for item in session.items}
        for item in session.items:
            _make_repeatable(getattr(item, "obj", None))
        self.result = self.work(self)
        return True

    @pytest.hookimpl(hookwrapper=True)
    def pytest_fixture_setup(self, fixturedef: Any) -> Iterator[None]:
        with contextlib.nullcontext() if fixturedef.scope == "function" else self.around_shared_fixture():
            yield

    def pytest_runtest_logreport(self, report: Any) -> None:
        self.failed |= report.failed

    def pytest_exception_interact(self, node: Any, call: Any) -> None:
        node.session.shouldstop = "failed"  # so that every fixture is torn down
        self.asserted |= any(kind.__name__ in _ASSERTION_ERRORS for kind in call.excinfo.type.__mro__)


def _make_repeatable(test: Any) -> None:
    """Have Hypothesis try the same examples each time, and not shrink."""
    test = getattr(test, "__func__", test)
    if getattr(test, "is_hypothesis_test", False) and hasattr(test, "_hypothesis_internal_use_settings"):
        from hypothesis import Phase, settings

        fixed: Any = {"phases": [Phase.explicit, Phase.generate], "report_multiple_bugs": False, "deadline": None}
        old = test._hypothesis_internal_use_settings
        test._hypothesis_internal_use_settings = settings(old, derandomize=True, database=None, **fixed)
