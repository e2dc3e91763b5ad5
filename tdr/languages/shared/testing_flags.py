"""Environment variables by which a project tells its own code that it is under test."""

_FLAGS = (
    *("TESTING", "TEST_MODE", "UNDER_TEST", "IN_TEST", "IS_TEST", "RUNNING_TEST", "UNIT_TEST"),
    *("UNDER_TESTS", "IN_TESTS", "IS_TESTS", "RUNNING_TESTS", "UNIT_TESTS"),
)
_WITH_A_PREFIX = tuple(f"_{flag}" for flag in _FLAGS)


def is_testing_flag(name: str) -> bool:
    return name in _FLAGS or name.endswith(_WITH_A_PREFIX)
