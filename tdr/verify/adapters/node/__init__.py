"""JavaScript and TypeScript under `node --test` or Vitest."""

from __future__ import annotations

import json
import re
import shlex
from contextlib import suppress
from typing import TYPE_CHECKING

from tdr.verify.adapters.base import Project
from tdr.verify.paths import is_test_code

if TYPE_CHECKING:
    from tdr.verify.adapters.node.runner import NodeAdapter

TEST_FILE = re.compile(r"(?!(.*/)?node_modules/)(.*/)?(test/.*|[^/]*[._-](test|spec)|test(-[^/]*)?)\.[cm]?[jt]sx?")
_CALL = r"\b(?:npm run|pnpm run|yarn run|pnpm|yarn) (?!build|run\b)([\w:-]+)"  # of another script
_VALUED = {"--import", "--require", "-r", "--loader", "--experimental-loader", "--conditions", "-C", "--env-file"}
_VALUED |= {"--config", "-c", "--project", "--dir", "--environment", "--pool", "--root", "--mode", "--test-timeout"}
_VALUED |= {"--typecheck.tsconfig", "--typecheck.checker"}
_OURS = re.compile(
    r"--(test$|test-reporter|experimental-test-coverage|test-coverage|watch|coverage|reporter|run$|bail|typecheck)"
)


def detect(project: Project) -> NodeAdapter | None:
    """By the `test` script, else by the dependencies and file names. A project with Python tests is Python's."""
    tests = [path for path in project.paths if TEST_FILE.fullmatch(path)]
    python = [path for path in project.paths if path.endswith(".py")]
    if not (tests or ("package.json" in project.paths and not python)) or any(map(is_test_code, python)):
        return None
    from tdr.verify.adapters.node.runner import NodeAdapter

    package, script = project.markers.get("package.json", b"{}"), ""
    with suppress(ValueError, KeyError, TypeError):
        scripts = json.loads(package)["scripts"]
        script = re.sub(_CALL, lambda m: str(scripts.get(m[1], m[1])), scripts["test"])
    if found := re.search(r"\b(vitest|node(?=[^&;|]* --test\b)|tsx(?=[^&;|]* --test\b))(?![\w.-])([^&;|]*)", script):
        with suppress(ValueError):
            options, globs = _split(shlex.split(found[2]))
            options = ("--import", "tsx", *options) if found[1] == "tsx" else options
            built = re.search(r"\b(tsc|build)\b(?! --noEmit)", script[: found.start()]) and found[1] == "node"
            return None if built else NodeAdapter(found[1] == "vitest", options, globs)
    if b'"vitest"' in package and not re.search(r"\b(jest|mocha|ava|tap)\b", script):
        return NodeAdapter(True)  # the script, if any, is a wrapper
    other = tests and script and "no test specified" not in script and not re.fullmatch(r"node [^-\s]\S*", script)
    return None if other else NodeAdapter(False)


def _split(words: list[str]) -> tuple[tuple[str, ...], tuple[str, ...]]:
    """The options to keep, and the paths."""
    options, globs, rest = list[str](), list[str](), iter(words)
    for word in rest:
        takes = word in _VALUED or word in ("--test-reporter", "--test-reporter-destination", "--reporter", "--bail")
        group = [word, next(rest, "")] if takes else [word]
        if not _OURS.match(word) and word not in ("run", "watch"):
            (options if word.startswith("-") else globs).extend(group)
    return tuple(options), tuple(globs)
