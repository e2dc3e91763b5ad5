"""A pytest plugin that reports each result as it happens, in lines that start with the run's secret token."""

from __future__ import annotations

import hashlib
import inspect
import operator
import os
import re
import sys
import time
import unittest
from collections.abc import Generator
from json import dumps
from os import getpid, write
from traceback import walk_tb
from typing import Any

import pytest
from _pytest.compat import NOTSET
from _pytest.runner import runtestprotocol

from .calm import Calm, options
from .origins import Origins

_REPEAT_SECONDS = 10


def _canary() -> None:
    """Fails, unless one of the ways in which tests fail has been disarmed."""
    case: Any = unittest.TestCase()
    checks = [
        lambda: case.assertEqual(1, 2),
        lambda: case.assertEqual("a", "b"),
        lambda: case.assertEqual([1], [2]),
        lambda: case.assertTrue(False),
        lambda: case.assertFalse(True),
        lambda: case.assertIn(1, []),
        lambda: case.assertRaises(ValueError, int),
        _unraised,
    ]
    for check in checks:
        try:
            check()
        except (AssertionError, pytest.fail.Exception):
            continue
        return
    if not operator.eq(pytest.approx(1), 2):
        raise AssertionError


def _unraised() -> None:
    with pytest.raises(ValueError):
        pass


def _without_noise(text: str) -> str:
    """A comparison's diff stays only where its two sides were shortened; its `?` guides never do."""
    headline = re.search(r"^(assert .* == |.* != ).*", text, re.MULTILINE)
    if not headline:
        return text
    signs = "?" if re.search(r"\.\.\.|\d chars]", headline[0]) else "-+?"
    noise = rf"\s*Use -v+ to get more diff|\n *[{signs}] (?! +(where|and) ).*"
    return text[: headline.end()] + re.sub(noise, "", text[headline.end() :]).rstrip()


class Record:
    def __init__(self, request: dict[str, Any], measure: Any) -> None:
        self.request, self.measure, self.root, self.pid = request, measure, os.getcwd(), getpid()
        self.report = os.open(request["report"], os.O_WRONLY | os.O_APPEND | os.O_CREAT)
        self.canaries: list[Any] = []
        self.repeating = False
        self.caveats: dict[str, dict[str, str]] = {}  # by test: why its pass would not be a plain one

    def emit(self, event: str, **fields: Any) -> None:
        if getpid() == self.pid:  # a test may fork
            line = dumps({"event": event, **fields}).replace(dumps(self.root + "/")[1:-1], "")
            write(self.report, f"{self.request['token']} {line}\n".encode())

    def failure(self, error: BaseException, where: str = "") -> dict[str, str]:
        try:
            text = _without_noise(str(error)[:20_000])[:1500]
        except Exception:
            text = ""
        return {"exception": type(error).__name__, "message": f"{type(error).__name__}: {text}{where}"}

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        excinfo = (yield).excinfo
        if excinfo and hasattr(excinfo[1], "path"):
            self.emit("error", file=str(excinfo[1].path), **self.failure(excinfo[1].__cause__ or excinfo[1]))
            self.emit("collected", tests=[])

    @pytest.hookimpl(tryfirst=True)
    def pytest_sessionstart(self) -> None:
        """Repeat the session in forks, each of which imports the project afresh."""
        started = time.monotonic()
        for done in range(self.request["repeat"] - 1):
            if done >= 3 and time.monotonic() - started > _REPEAT_SECONDS:
                break
            if not (child := os.fork()):
                self.pid, self.repeating = getpid(), True
                break
            os.waitpid(child, 0)

    def pytest_exception_interact(self, call: Any, report: Any) -> None:
        if call.when == "collect":
            error = call.excinfo.value
            cause = error.__cause__ if type(error).__name__ in ("CollectError", "ConftestImportFailure") else None
            self.emit("error", file=report.nodeid.split("::")[0], **self.failure(cause or error))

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

        if seed is not None:
            items[:] = sorted(items, key=place) if seed else items[::-1]
        yield
        if chosen:
            items[:] = filter(wanted, items)

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtestloop(self, session: Any) -> Generator[None, Any, None]:
        """Plant a canary after the last test of each folder, where that folder's hooks apply."""
        self.emit("collected", tests=[item.nodeid for item in session.items])
        functions = [(at, item) for at, item in enumerate(session.items) if isinstance(item, pytest.Function)]
        last = {os.path.dirname(item.nodeid.split("::")[0]): (at, item) for at, item in functions}
        for at, item in sorted(last.values(), key=lambda pair: -pair[0]):
            name, module = f"test_{os.urandom(4).hex()}", item.getparent(pytest.Module)
            self.canaries.append(pytest.Function.from_parent(module, name=name, callobj=_canary))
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
            places = [f"{frame.f_code.co_filename}:{line}" for frame, line in walk_tb(call.excinfo.tb)]
            own = [place for place in places if place.startswith(self.root + "/")]  # unittest raises in its own files
            report.tdr.update(self.failure(call.excinfo.value, f" ({own[-1]})" if own else ""))
        if report.failed:
            self.caveats[item.nodeid] = {"exception": "Rerun", "message": report.tdr.get("message", "")}
        elif call.when == "call" and report.passed and hasattr(report, "wasxfail"):
            self.caveats[item.nodeid] = {"exception": "XPass", "message": _reason_for_skip(report)}
        elif why := _never_starts(item):
            report.tdr.update(exception="NeverStarted", message=why)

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
            self.caveats[test] = {"exception": "SkippedSubtest", "message": _reason_for_skip(report)}
        elif outcome == "skipped":
            about.setdefault("message", _reason_for_skip(report))
            self.emit("result", test=test, outcome=outcome, **about)
        elif outcome == "passed" and report.when == "call" and not is_subtest:
            self.emit("result", test=test, outcome=outcome, **{**about, **self.caveats.pop(test, {})})

    @pytest.hookimpl(trylast=True)
    def pytest_unconfigure(self) -> None:
        if self.repeating:
            os._exit(0)


def _never_starts(item: Any) -> str:
    """Why a test's body does not run. unittest calls a coroutine or a generator, drops it, and reports a pass."""
    if any(value is NOTSET for value in getattr(getattr(item, "callspec", None), "params", {}).values()):
        return "it has no rows of parameters"
    function, owner = getattr(item, "function", None), getattr(item, "cls", None)
    lazy = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    callers = ("run", "__call__", "__init__", "_callTestMethod")
    if not owner or not any(kind(function) for kind in lazy):
        return ""
    plain = all(getattr(owner, name, None) is getattr(unittest.TestCase, name, None) for name in callers)
    return "a plain TestCase never starts a coroutine or a generator" if plain else ""


def _reason_for_skip(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return f"expected to fail: {report.wasxfail}".rstrip(": ")
    return str(report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longrepr)[:1500]


def main(request: dict[str, Any], measure: Any) -> None:
    record, origins = Record(request, measure), Origins(request)
    plugins: list[object] = [Calm(), record]
    if request["closely"]:
        from .skips import Skips

        plugins.append(Skips(record.emit))  # last, so that it puts tests back before `record` selects among them
    sys.argv[0] = os.path.join(os.path.dirname(pytest.__file__), "__main__.py")
    status = int(pytest.main([*options(), *sys.argv[1:]], plugins=plugins))
    os.chdir(record.root)
    tools = {"python": sys.version.split()[0], "pytest": pytest.__version__}
    measured = measure.finish() if measure else {}
    record.emit("end", status=status, outside=origins.outside(), tools=tools, **measured)
    sys.stdout.flush()
    os._exit(status)  # a thread that a test left behind must not hold the run up
