"""A pytest plugin that fails each test which takes longer than the run has patience for."""

from __future__ import annotations

import signal
from collections.abc import Generator
from typing import Any, NoReturn

import pytest

_AGAIN_SECONDS = 0.5  # for code that swallows the error


class OutOfPatience(BaseException):
    pass


class Patience:
    def __init__(self, seconds: float) -> None:
        self.seconds = seconds
        self.message = f"it had not ended after {seconds:.0f} s"
        self.ran_out = False

    def _interrupt(self, *_: Any) -> NoReturn:
        self.ran_out = True
        raise OutOfPatience(self.message)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_runtest_call(self) -> Generator[None, Any, None]:
        """Fixtures may take their time: one that was cut short would fail every test that shares it."""
        self.ran_out = False
        if signal.getsignal(signal.SIGALRM) != signal.SIG_DFL:  # the project has its own use for the one timer
            yield
            return
        signal.signal(signal.SIGALRM, self._interrupt)
        signal.setitimer(signal.ITIMER_REAL, self.seconds, _AGAIN_SECONDS)
        yield
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, signal.SIG_DFL)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_logreport(self, report: Any) -> None:
        """Whatever the test made of the error, that is why it ended as it did."""
        if self.ran_out and report.when == "call":
            report.outcome = "failed"
            report.tdr = {"exception": OutOfPatience.__name__, "message": self.message}
