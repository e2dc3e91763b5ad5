"""The test that is planted among the project's own, and must fail."""

from __future__ import annotations

import operator
import unittest
from typing import Any

import pytest


def canary() -> None:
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
