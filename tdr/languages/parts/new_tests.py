"""Why a new test did not run, and the other ways in which one can check nothing."""

from enum import IntEnum
from typing import Protocol


class Why(IntEnum):
    """What decides a skip. Of several, the highest counts."""

    ELSEWHERE = 1  # the test is for another platform or a newer interpreter
    AS_BEFORE = 2  # a condition that the base's tests there already had
    CONDITION = 3  # any other condition, which may or may not hold on the user's machine
    ALWAYS = 4


class NewTests(Protocol):
    pass
