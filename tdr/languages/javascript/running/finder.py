"""Whether `node --test` or Vitest runs a repository's tests.

What is read here only describes the project. What runs is always the package's own script.
"""

import re
from posixpath import basename

from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.running.package import Package
from tdr.languages.javascript.running.runner import NodeRunner
from tdr.languages.parts.runner import Listing, RunnerFinder
from tdr.languages.paths import is_run_unasked
from tdr.languages.results import Cause

# Runners whose results TDR cannot read.
_UNREAD = {"jest", "mocha", "_mocha", "ava", "tap", "tape", "uvu", "jasmine", "karma", "qunit", "cypress", "playwright"}
# Anywhere in one word of a command, as in `--import=tsx`, `ts-node/register` or `build:test`.
_TRANSPILER = re.compile(r"\b(tsx|ts-node|swc|babel|esbuild|tsup|rollup|build)\b")
_COMPILER = re.compile(r"\btsc\b")  # also `vue-tsc` and `lib/tsc.js`


class NodeRunnerFinder(RunnerFinder):
    @property
    def markers(self) -> tuple[str, ...]:
        return ("package.json",)

    @property
    def advice(self) -> str:
        return (
            'For Mocha: {"test": "mocha -R xunit -O output={report}"}. '
            'For Jest, with jest-junit: {"test": "JEST_JUNIT_OUTPUT_FILE={report} jest --reporters=jest-junit"}.'
        )

    def find(self, listing: Listing) -> NodeRunner | None:
        """By the `test` script, or else by the dependencies and the files' names."""
        if "package.json" not in listing.paths and not any(map(_is_found_unasked, listing.paths)):
            return None
        package = Package.read(listing.markers.get("package.json", b"{}"), listing.paths)
        words = package.words("test")
        vitest = "vitest" in words or (_has_vitest(package, listing) and "--test" not in words)
        has_script = "test" in package.scripts
        if words & _UNREAD or (not has_script and not vitest and package.dependencies & _UNREAD):
            return None
        transpiled = not vitest and any(map(_transpiles, package.commands("test")))
        return NodeRunner(vitest, package.manager if has_script else "", transpiled)

    def cause_of(self, message: str) -> Cause:
        if "Cannot find module" in message or "Cannot find package" in message:
            return Cause.MISSING_MODULE
        return Cause.OTHER


def _is_found_unasked(path: str) -> bool:
    """Whether a runner that is given no paths takes this file for a test."""
    folders = path.split("/")[:-1]
    if not path.endswith(JAVASCRIPT) or "node_modules" in folders:
        return False
    return is_run_unasked(path)


def _has_vitest(package: Package, listing: Listing) -> bool:
    return "vitest" in package.dependencies or any(
        basename(path).startswith("vitest.config.") for path in listing.paths
    )


def _transpiles(command: list[str]) -> bool:
    compiles = any(map(_COMPILER.search, command)) and "--noEmit" not in command
    return compiles or any(map(_TRANSPILER.search, command))
