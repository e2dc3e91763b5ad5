"""JavaScript and TypeScript: the package's own test script, with `node --test` or Vitest somewhere in it."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from tdr.languages.javascript.running.package import Package
from tdr.languages.parts.runner import ProjectFiles
from tdr.languages.paths import is_test_code

if TYPE_CHECKING:
    from tdr.languages.javascript.running.runner import NodeAdapter

TEST_FILE = re.compile(r"(?!(.*/)?node_modules/)(.*/)?(test/.*|[^/]*[._-](test|spec)|test(-[^/]*)?)\.[cm]?[jt]sx?")
_UNREAD = {"jest", "mocha", "_mocha", "ava", "tap", "tape", "uvu", "jasmine", "karma", "qunit", "cypress", "playwright"}
_TRANSPILERS = re.compile(r"\b(tsx|ts-node|swc|babel|esbuild|tsup|rollup|build)\b|\btsc\b(?![^&;|]*--noEmit)")


def detect(project: ProjectFiles) -> NodeAdapter | None:
    """By the `test` script, else by the dependencies and file names. A project with Python tests is Python's.

    What is read here only describes the project. What runs is always the script itself.
    """
    tests = [path for path in project.paths if TEST_FILE.fullmatch(path)]
    python = [path for path in project.paths if path.endswith(".py")]
    if not (tests or ("package.json" in project.paths and not python)) or any(map(is_test_code, python)):
        return None
    from tdr.languages.javascript.running.runner import NodeAdapter

    package = Package.read(project.markers.get("package.json", b"{}"), project.paths)
    script = package.reached("test")
    words = set(re.split(r"""[\s;&|()'"]+""", script))
    configured = any(path.rpartition("/")[2].startswith("vitest.config.") for path in project.paths)
    has_vitest = "vitest" in package.dependencies or configured
    vitest = "vitest" in words or (has_vitest and "--test" not in words)
    if words & _UNREAD or (not script and not vitest and package.dependencies & _UNREAD):
        return None
    transpiled = not vitest and bool(_TRANSPILERS.search(script))
    return NodeAdapter(vitest, package.manager if script else "", transpiled)
