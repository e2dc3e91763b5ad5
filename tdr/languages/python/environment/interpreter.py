"""Which Python runs the tests: the user's, or one that the project allows."""

import asyncio
import json
import os
import re
import shutil
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from tdr.errors import EnvironmentFault
from tdr.languages.environments.conda_forge import from_conda_forge
from tdr.languages.environments.installer import Installer
from tdr.languages.environments.probes import OWN_INTERPRETER
from tdr.languages.environments.store import cached
from tdr.languages.environments.version_ranges import in_range, range_alternatives
from tdr.languages.python.environment.manifests import PythonManifests
from tdr.languages.python.environment.package_tools import own_uv
from tdr.sandbox import ProcessLimits, allowlist
from tdr.text import one_line

_MINORS = range(8, 30)  # of Python 3 that may be fetched; the oldest that is allowed has the most wheels
_PROBE = """import json, os, site, sys
base = "%s/bin/python%d.%d" % (sys.base_prefix, *sys.version_info[:2])
print(json.dumps({"base": base if os.path.exists(base) else os.path.realpath(sys.executable), "prefix": sys.prefix,
    "version": sys.version.split()[0], "sites": [p for p in sys.path if p in site.getsitepackages()]}))"""


@dataclass(frozen=True)
class InterpreterFacts:
    base: str  # the interpreter outside any venv
    prefix: str
    version: str
    sites: list[str]


@dataclass(frozen=True)
class _Found:
    python: str


async def choose_interpreter(installer: Installer) -> tuple[Path | None, InterpreterFacts]:
    """The user's interpreter, if there is one, and facts about the one to use."""
    users = await _users_interpreter(installer)
    allowed = PythonManifests(installer.manifests.contents).allowed_pythons
    facts = await _probe(installer, users or await _interpreter_for(installer, allowed))
    release = re.split(r"[^\d.]", facts.version)[0]
    if not allowed or in_range(release, allowed) is not False:
        return users, facts
    found, advice = "no such Python is installed", "Install one (uv python install)"
    if users:
        found, advice = f"{users} is Python {facts.version}", "Make that environment again with such a Python"
    raise EnvironmentFault(
        f'The project requires Python {allowed}, and {found}. {advice}, or set "python" in config/tdr.json.'
    )


async def _users_interpreter(installer: Installer) -> Path | None:
    """Never one that the repository brings: the sandbox shows the folders that an interpreter calls its own."""
    found = _named_interpreter(installer)
    if not found or not await installer.came_with_the_clone(found, found.parent.parent / "pyvenv.cfg"):
        return found
    if installer.settings.python:
        raise EnvironmentFault(
            f"The tests' interpreter {found} is committed to the repository, and TDR takes only one that you "
            'installed. Name another with "python" in config/tdr.json, or --python; without it TDR builds one.'
        )
    return None


def _named_interpreter(installer: Installer) -> Path | None:
    checkout, named = installer.checkout, installer.settings.python
    if not named:
        return _in_checkout(checkout) or _in_checkout(installer.whole_checkout)
    path = Path(os.path.abspath((checkout or Path()) / os.path.expanduser(named)))
    for found in (path / "bin/python", path, None if os.sep in named else shutil.which(named)):
        if found and os.path.isfile(found) and os.access(found, os.X_OK):
            return Path(found)
    raise EnvironmentFault(
        f'The tests\' interpreter {named!r} does not exist or cannot be run. Mend "python" in config/tdr.json, '
        "or --python; without it TDR builds an environment."
    )


def _in_checkout(checkout: Path | None) -> Path | None:
    if checkout:
        for venv in (checkout / ".venv", checkout / "venv"):
            if (venv / "bin/python").exists():
                return venv / "bin/python"
    return None


async def _interpreter_for(installer: Installer, allowed: str) -> Path:
    """The one that `.python-version` names, or TDR's own, or another: the first that is allowed and can be had."""
    own_version = "{}.{}.{}".format(*sys.version_info)
    ranges = range_alternatives(allowed) or [""]
    named = re.search(r"(?m)^(?:cpython[-@])?(3\.(9|\d\d))\b", installer.manifests.text(".python-version"))
    choices = [ranges]
    if named and in_range(f"{named[1]}.99", allowed) is not False:
        choices.insert(0, [f"=={named[1]}.*,{each}".strip(",") for each in ranges])
    for alternatives in choices:
        if any(in_range(own_version, wanted) is not False for wanted in alternatives):
            return OWN_INTERPRETER
        found = await _installed_or_fetched(installer, alternatives)
        if found:
            return found
    return OWN_INTERPRETER


async def _installed_or_fetched(installer: Installer, alternatives: Sequence[str]) -> Path | None:
    for wanted in alternatives:
        found = await _find(installer, wanted)
        if found and shutil.which(found):
            return Path(found)
    return await _fetch(installer, alternatives[-1])


async def _fetch(installer: Installer, wanted: str) -> Path | None:
    minors = [minor for minor in _MINORS if in_range(f"3.{minor}.99", wanted)]
    if not minors:
        return None
    programs = await from_conda_forge(installer, f"python=3.{minors[0]}")
    return programs and programs / "python"


async def _find(installer: Installer, wanted: str) -> str:
    folders, stamps = await asyncio.to_thread(_places_of_pythons)
    argv = [str(own_uv()), "python", "find", "--no-project", "--no-config", "--system", "--", wanted]

    async def find(folder: Path) -> _Found:
        result = await installer.sandbox.run(
            argv, folder, ProcessLimits(60), env={"PATH": ":".join(folders)}, split=True
        )
        return _Found(result.output.strip() if result.ok else "")

    return (await cached("probe", (wanted, stamps), find, _Found)).record.python


def _places_of_pythons() -> tuple[list[str], list[tuple[str, float]]]:
    """The folders to search, and stamps that change when a Python is installed."""
    known = allowlist.variables()
    pyenv = sorted(Path(known.get("PYENV_ROOT", os.devnull)).glob("versions/3.*/bin"), reverse=True)
    folders = [*map(str, pyenv), *known["PATH"].split(os.pathsep)]
    installed = [*folders, known.get("UV_PYTHON_INSTALL_DIR", "")]
    return folders, [(folder, os.stat(folder).st_mtime) for folder in installed if os.path.isdir(folder)]


def _key_of(python: Path) -> object:
    stamps = [path.stat().st_mtime for path in (python, python.parent.parent / "pyvenv.cfg") if path.exists()]
    return python, os.path.realpath(python), stamps


async def _probe(installer: Installer, python: Path) -> InterpreterFacts:
    async def build(folder: Path) -> InterpreterFacts:
        result = await installer.sandbox.run([python, "-IBc", _PROBE], folder, ProcessLimits(60), split=True)
        try:
            return msgspec.convert(json.loads(result.output.splitlines()[-1]), InterpreterFacts)
        except (ValueError, IndexError, msgspec.ValidationError):
            raise EnvironmentFault(
                f"{python} does not run as Python 3: {one_line(result.errors or result.output, 300) or 'no output'}. "
                'Make that environment again, or set "python" in config/tdr.json.'
            ) from None

    return (await cached("probe", _key_of(python), build, InterpreterFacts)).record
