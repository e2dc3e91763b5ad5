"""The test runners that a package may use."""

from collections.abc import Collection

NODE = "node --test"
VITEST = "vitest"

# By the name of its package, in the order in which one is chosen: its command, for a package with no `test` script.
COMMANDS = {
    VITEST: "vitest run",
    "jest": "jest",
    "mocha": "mocha",
    "ava": "ava",
    "tap": "tap",
    "tape": "tape 'test/**/*.js' 'test*.js'",
    NODE: NODE,
}
IN_BROWSER = frozenset({"karma", "cypress", "playwright"})
UNREAD = IN_BROWSER | {"uvu", "jasmine", "qunit"}  # TDR cannot read their results

_OTHER_PROGRAMS = {"_mocha": "mocha", "babel-tape-runner": "tape", "react-scripts": "jest", "--test": NODE}


def runner_among(programs: Collection[str]) -> str:
    """The first runner that one of these words starts. Empty if none does."""
    names = {_OTHER_PROGRAMS.get(word, word) for word in programs}
    return next((name for name in COMMANDS if name in names), "")
