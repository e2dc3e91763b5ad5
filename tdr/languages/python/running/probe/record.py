"""A pytest plugin that reports each result as it happens, in lines that start with the run's secret token."""

from __future__ import annotations

import hashlib
import os
import sys
import time
from collections.abc import Generator
from json import dumps
from os import getpid, write
from typing import Any

import pytest
from _pytest.runner import runtestprotocol

from .canary import canary
from .launch import run_pytest
from .messages import failure, reason_for_skip, why_never_started
from .origins import Origins
from .patience import Patience

_REPEAT_SECONDS = 10


class Record:
    def __init__(self, request: dict[str, Any], measure: Any) -> None:
        self.request = request
        self.measure = measure
        self.root = os.getcwd()
        self.pid = getpid()
        self.report = os.open(request["report"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self.canaries: list[Any] = []
        self.repeating = False
        self.caveats: dict[str, dict[str, str]] = {}  # by test: why its pass would not be a plain one

    def emit(self, event: str, **fields: Any) -> None:
        if getpid() == self.pid:  # a test may fork
            line = dumps({"event": event, **fields}).replace(dumps(self.root + "/")[1:-1], "")
            write(self.report, f"{self.request['token']} {line}\n".encode())

    def launcher_failed(self, launcher: str, error: BaseException) -> None:
        self.emit("error", file=launcher, **failure(error, self.root))

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        excinfo = (yield).excinfo
        if excinfo and hasattr(excinfo[1], "path"):
            self.emit("error", file=str(excinfo[1].path), **failure(excinfo[1].__cause__ or excinfo[1], self.root))
            self.emit("collected", tests=[])

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        """Repeat the session in forks, each of which imports the project afresh."""
        started = time.monotonic()
        for done in range(self.request["repeat"] - 1):
            if done >= 3 and time.monotonic() - started > _REPEAT_SECONDS:
                break
            child = os.fork()
            if not child:
                self.pid, self.repeating = getpid(), True
                break
            os.waitpid(child, 0)

    def pytest_exception_interact(self, call: Any, report: Any) -> None:
        if call.when == "collect":
            error = call.excinfo.value
            cause = error.__cause__ if type(error).__name__ in ("CollectError", "ConftestImportFailure") else None
            self.emit("error", file=report.nodeid.split("::")[0], **failure(cause or error, self.root))

    def pytest_collectreport(self, report: Any) -> None:
        if report.failed:
            self.emit("error", file=report.nodeid.split("::")[0], message=report.longreprtext[-1500:], exception="")

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Generator[None, Any, None]:
        seed, chosen = self.request["seed"], set(self.request["select"])

        def place(item: Any) -> list[bytes]:
            """Modules and classes stay together, and two tests come in the same order on any commit."""
            return [hashlib.sha256(f"{seed}{node.nodeid}".encode()).digest() for node in item.listchain()]

        def wanted(item: Any) -> bool:
            names = [node.nodeid.replace(self.root + "/", "") for node in item.listchain()]
            folders = (item.nodeid[: at + 1] for at, letter in enumerate(item.nodeid) if letter == "/")
            return not chosen.isdisjoint([*names, item.nodeid.split("[")[0], *folders])

        if seed == 0:
            items.reverse()
        elif seed is not None:
            items.sort(key=place)
        yield
        if chosen:
            items[:] = filter(wanted, items)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: Any) -> Generator[None, Any, None]:
        """Plant a canary after the last test of each folder, where that folder's hooks apply."""
        self.emit("collected", tests=[item.nodeid for item in session.items])
        last_of_folder = {}
        for at, item in enumerate(session.items):
            if isinstance(item, pytest.Function):
                last_of_folder[os.path.dirname(item.nodeid.split("::")[0])] = at
        for at in sorted(last_of_folder.values(), reverse=True):
            name = f"test_{os.urandom(4).hex()}"
            module = session.items[at].getparent(pytest.Module)
            self.canaries.append(pytest.Function.from_parent(module, name=name, callobj=canary))
            session.items.insert(at + 1, self.canaries[-1])
        self.emit("planted", count=len(self.canaries))
        yield

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_protocol(self, item: Any, nextitem: Any) -> bool | None:
        if item not in self.canaries:
            return None
        style, item.config.option.tbstyle = item.config.option.tbstyle, "native"  # the quickest to format
        reports = runtestprotocol(item, log=False, nextitem=nextitem)
        item.config.option.tbstyle = style
        self.emit("canary", passed=any(report.when == "call" and report.passed for report in reports))
        return True

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.emit("start", test=nodeid)
        if self.measure:
            self.measure.switch(nodeid)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtest_makereport(self, item: Any, call: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        report.tdr = {"is_property": bool(getattr(getattr(item, "function", None), "is_hypothesis_test", False))}
        if call.excinfo:
            report.tdr.update(failure(call.excinfo.value, self.root, call.excinfo.tb))
        if report.failed:
            self.caveats[item.nodeid] = {"exception": "Rerun", "message": report.tdr.get("message", "")}
        elif call.when == "call" and report.passed and hasattr(report, "wasxfail"):
            self.caveats[item.nodeid] = {"exception": "XPass", "message": reason_for_skip(report)}
        elif why_never_started(item):
            report.tdr.update(exception="NeverStarted", message=why_never_started(item))

    def pytest_runtest_logreport(self, report: Any) -> None:
        about = getattr(report, "tdr", {})
        test, outcome = report.nodeid, report.outcome
        is_subtest = hasattr(report, "context")
        if about.get("exception") == "NeverStarted":
            self.emit("result", test=test, outcome="skipped", **about)
        elif outcome == "failed" or (report.passed and "exception" in about):
            about.setdefault("message", report.longreprtext[-1500:])
            self.emit("result", test=test, outcome="failed" if report.when == "call" else "error", **about)
        elif outcome == "skipped" and is_subtest:
            self.caveats[test] = {"exception": "SkippedSubtest", "message": reason_for_skip(report)}
        elif outcome == "skipped":
            about.setdefault("message", reason_for_skip(report))
            self.emit("result", test=test, outcome=outcome, **about)
        elif outcome == "passed" and report.when == "call" and not is_subtest:
            self.emit("result", test=test, outcome=outcome, **{**about, **self.caveats.pop(test, {})})

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        if self.repeating:
            os._exit(0)


def main(request: dict[str, Any], measure: Any) -> None:
    record, origins = Record(request, measure), Origins(request)
    plugins: list[object] = [record]
    if request["patience"]:
        plugins.append(Patience(request["patience"]))
    if request["closely"]:
        from .skips import Skips

        plugins.append(Skips(record.emit))  # last, so that it puts tests back before `record` selects among them
    sys.argv[0] = os.path.join(os.path.dirname(pytest.__file__), "__main__.py")
    status = run_pytest(sys.argv[1:], plugins, record.launcher_failed)
    os.chdir(record.root)
    tools = {"python": sys.version.split()[0], "pytest": pytest.__version__}
    measured = measure.finish() if measure else {}
    record.emit("end", status=status, outside=origins.outside(), tools=tools, **measured)
    sys.stdout.flush()
    os._exit(status)  # a thread that a test left behind must not hold the run up
