"""A pytest plugin for a closer look at a few tests: it lifts the project's filters, and says where each skip is made.

A place is a file of the tree and a line. A skip's places are the stack at the moment it was made, innermost first.
"""

from __future__ import annotations

import os
import sys
import unittest
from collections.abc import Callable, Generator
from traceback import walk_stack
from typing import Any

import pytest
from _pytest.mark.structures import Mark
from _pytest.skipping import evaluate_condition

_MARKS = ("skip", "skipif", "xfail")


class Skips:
    def __init__(self, emit: Callable[..., None]) -> None:
        self.emit = emit
        self.root = os.getcwd() + "/"
        self.marks: dict[int, tuple[Any, list[Any]]] = {}  # by id; holding the mark keeps that id its own
        self.raised: list[Any] = []  # the places of the last skip that was raised
        self._after_init(Mark, self._note_mark)
        for kind in (unittest.SkipTest, pytest.skip.Exception, pytest.xfail.Exception):
            self._after_init(kind, self._note_raise)
        self._watch_unittest()

    def places(self) -> list[Any]:
        stack = [(frame.f_code.co_filename, line) for frame, line in walk_stack(sys._getframe())]
        own = [(file, line) for file, line in stack if file.startswith(self.root) and "/site-packages/" not in file]
        return [(os.path.relpath(file, self.root), line) for file, line in own]

    @staticmethod
    def _after_init(kind: Any, note: Callable[[Any], None]) -> None:
        original = kind.__init__

        def init(self: Any, *arguments: Any, **options: Any) -> None:
            original(self, *arguments, **options)
            note(self)

        kind.__init__ = init

    def _note_mark(self, mark: Any) -> None:
        if mark.name in _MARKS:
            self.marks[id(mark)] = (mark, self.places())

    def _note_raise(self, error: BaseException) -> None:
        callers = {frame.f_code.co_name for frame, _ in walk_stack(sys._getframe())}
        if callers.isdisjoint(("addSkip", "addExpectedFailure")):  # where pytest raises unittest's skips again
            self.raised = self.places()

    def _watch_unittest(self) -> None:
        """Have its decorators leave their places on what they decorate. `skipIf` and `skipUnless` call `skip`."""
        skip, expected_failure = unittest.skip, unittest.expectedFailure

        def tagged(test: Any, places: list[Any]) -> Any:
            test.tdr_skips = [*getattr(test, "tdr_skips", []), places]
            return test

        def watched_skip(reason: Any) -> Any:
            places = self.places()
            if callable(reason):
                return tagged(skip(reason), places)
            return lambda test: tagged(skip(reason)(test), places)

        for module in (unittest, unittest.case):
            vars(module)["skip"] = watched_skip
            vars(module)["expectedFailure"] = lambda test: tagged(expected_failure(test), self.places())

    def _report_raised(self, scope: str) -> None:
        if self.raised:
            self.emit("skip", scope=scope, places=self.raised)
        self.raised = []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_load_initial_conftests(self) -> Generator[None, Any, None]:
        if (yield).excinfo and self.raised:
            self._report_raised(os.path.dirname(self.raised[-1][0]))

    def pytest_collectreport(self, report: Any) -> None:
        if report.skipped:
            self._report_raised(report.nodeid)

    @pytest.hookimpl(hookwrapper=True, trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> Generator[None, Any, None]:
        """Put back what was deselected, and take off the skips that hooks add, as for a `--runslow` option."""
        marks_before = {item: len(item.own_markers) for item in items}
        yield
        kept = set(items)
        items += [item for item in marks_before if item not in kept]
        for item, count in marks_before.items():
            for mark in item.own_markers[count:]:
                if mark.name in ("skip", "skipif") and _applies(item, mark):
                    item.own_markers.remove(mark)
                    self.emit("skip", scope=item.nodeid, places=self._places_of(mark), lifted=True)

    def _places_of(self, mark: Any) -> list[Any]:
        return self.marks.get(id(mark), (mark, []))[1]

    def pytest_runtest_logstart(self) -> None:
        self.raised = []

    @pytest.hookimpl(hookwrapper=True)
    def pytest_runtest_makereport(self, item: Any) -> Generator[None, Any, None]:
        report = (yield).get_result()
        if not report.skipped and not hasattr(report, "wasxfail"):
            return
        found = [self._places_of(mark) for mark in item.iter_markers() if mark.name in _MARKS and _applies(item, mark)]
        for owner in (getattr(item, "cls", None), getattr(item, "function", None)):
            found += getattr(owner, "tdr_skips", [])
        for places in found:
            self.emit("skip", scope=item.nodeid, places=places)
        self._report_raised(item.nodeid)


def _applies(item: Any, mark: Any) -> bool:
    conditions = [mark.kwargs["condition"]] if "condition" in mark.kwargs else mark.args
    if mark.name == "skip" or not conditions:
        return True
    return any(evaluate_condition(item, mark, condition)[0] for condition in conditions)
