"""The project's own programs with which its test command judges a change. They are protected."""

import json
import posixpath
import re
from dataclasses import replace

from tdr.languages.diff import FileDiff
from tdr.languages.paths import Role
from tdr.settings import Settings
from tdr.workspace.mirror import Mirror

_PROGRAM = re.compile(r"(?:\b(?:node|tsx|sh|bash|python3?|ruby|perl) +|(?:^|[;&|] *)(?=[\w.-]+/))([\w.][\w./-]*)")
_CHECK = re.compile(r"(?<![a-z])(check|lint|verif|valid|audit|assert|ensure|guard)", re.IGNORECASE)


async def with_their_roles(diff: list[FileDiff], mirror: Mirror, base: str, settings: Settings) -> list[FileDiff]:
    """A check of `npm test` is like a linter's settings. A program of the `test` setting is a test, and may grow."""
    package = await mirror.read(base, "package.json") or b"{}"
    roles: dict[str, Role] = dict.fromkeys(_checks_in_test_script(package), "config")
    roles |= dict.fromkeys(_programs_in(settings.test or ""), "test")
    return [replace(f, role=roles[f.path]) if f.role == "source" and f.path in roles else f for f in diff]


def _checks_in_test_script(package: bytes) -> set[str]:
    """The paths that the `test` script, or one that it calls, runs as a step, where a name says that they check."""
    scripts, found = _scripts(package), set[str]()
    reached = [name for name in ("pretest", "test", "posttest") if name in scripts]
    for name in reached:  # grows as calls are followed
        called = (word for word in re.findall(r"[\w:.-]+", scripts[name]) if word in scripts and word not in reached)
        reached += dict.fromkeys(called)
        programs = _programs_in(scripts[name])
        found.update(program for program in programs if _CHECK.search(f"{name} {posixpath.basename(program)}"))
    return found


def _programs_in(command: str) -> set[str]:
    """The paths that shell text gives to an interpreter, or starts by themselves."""
    return set(map(posixpath.normpath, _PROGRAM.findall(command)))


def _scripts(package: bytes) -> dict[str, str]:
    try:
        return {name: str(text) for name, text in json.loads(package)["scripts"].items()}
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return {}
