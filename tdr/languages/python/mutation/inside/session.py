"""pytest under our control, and forks that keep one trial from touching the next."""

from __future__ import annotations

import contextlib
import importlib
import json
import os
import select
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable, Iterator
from typing import Any

import pytest

calm = importlib.import_module(".calm", __package__)  # the suite's own plugin, copied in beside this file

_OPTIONS = {"tbstyle": "native", "reruns": 0, "benchmark_disable": True, "randomly_seed": 0}  # of pytest and plugins
_TRIES = 3  # for a child that something else kills, as for want of memory
_KILLED = {"outcome": "lost"}
_CHECKS = ("AssertionError", "Failed", "DocTestFailure", "MultipleDoctestFailures")


def forked(work: Callable[[], Any], seconds: float | None = None) -> Any:
    """What `work` returns in a child process, or an outcome that says how the child ended."""
    for _ in range(_TRIES):
        result = _fork_once(work, seconds)
        if result != _KILLED:
            return result
    return {"outcome": "error"}


def _fork_once(work: Callable[[], Any], seconds: float | None) -> Any:
    with tempfile.TemporaryFile("w+") as answer:
        ended, alive = os.pipe()
        child = os.fork()
        if not child:
            try:
                os.setpgid(0, 0)
                json.dump(work(), answer)
                answer.flush()
            except BaseException:
                traceback.print_exc(file=sys.__stderr__)
            finally:
                with contextlib.suppress(OSError):
                    os.write(alive, b".")
                os._exit(0)
        os.close(alive)
        late = not select.select([ended], [], [], seconds)[0]
        finished = not late and bool(os.read(ended, 1))
        os.close(ended)
        with contextlib.suppress(OSError):
            os.killpg(child, signal.SIGKILL)
        status = os.waitpid(child, 0)[1]
        answer.seek(0)
        if text := answer.read():
            return json.loads(text)
    if late or os.WTERMSIG(status) == signal.SIGPROF:
        return {"outcome": "timeout"}
    return _KILLED if not finished and os.WTERMSIG(status) in (signal.SIGKILL, signal.SIGTERM) else {"outcome": "error"}


class Session:
    """A plugin that collects some files and then hands over to `work`, which chooses what runs."""

    def __init__(self, work: Callable[[Session], Any]) -> None:
        self.work = work
        self.result: Any = {"outcome": "error", "collection": True}
        self.items: dict[str, Any] = {}
        self.uncollected = self.failed = self.asserted = False
        self.around_shared_fixture: Callable[[], contextlib.AbstractContextManager[Any]] = contextlib.nullcontext

    def start(self, options: list[str], tests: list[str]) -> Any:
        files = dict.fromkeys(f"./{test.split('::')[0]}" for test in tests)
        pytest.main([*calm.options(), *options, "-q", "--assert=plain", *files], plugins=[calm.Calm(), self])
        return self.result

    def run(self, tests: list[str], allowance: dict[str, float], by_assertion: bool) -> dict[str, Any]:
        """Run until one fails. The limit is on CPU time, so that a busy machine gives the same outcome."""
        for test, following in zip(tests, [*tests[1:], ""]):
            signal.setitimer(signal.ITIMER_PROF, allowance.get(test, allowance[""]))
            if test in self.items and not self.passes(test, following) and (self.asserted or not by_assertion):
                return {"outcome": "killed", "killer": test, "asserted": self.asserted}
        return {"outcome": "error", "collection": True} if self.uncollected else {"outcome": "survived"}

    def passes(self, test: str, following: str) -> bool:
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
            _steady(getattr(item, "obj", None))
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
        self.asserted |= any(kind.__name__ in _CHECKS for kind in call.excinfo.type.__mro__)


def _steady(test: Any) -> None:
    """Have Hypothesis try the same examples each time, and not shrink."""
    test = getattr(test, "__func__", test)
    if getattr(test, "is_hypothesis_test", False) and hasattr(test, "_hypothesis_internal_use_settings"):
        from hypothesis import Phase, settings

        fixed: Any = {"phases": [Phase.explicit, Phase.generate], "report_multiple_bugs": False, "deadline": None}
        old = test._hypothesis_internal_use_settings
        test._hypothesis_internal_use_settings = settings(old, derandomize=True, database=None, **fixed)
