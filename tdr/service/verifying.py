"""The verifier alone, on the repository that holds a folder. It needs no home, and writes nothing there."""

import asyncio
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from tdr.atomic import write_atomic
from tdr.documents import Json, write_json
from tdr.errors import InputError
from tdr.home import Home, cache_dir, repository_root
from tdr.queue import trust
from tdr.sandbox import Sandbox
from tdr.service import verify_commits, verify_settings
from tdr.settings import Settings
from tdr.task import Kind, inside_tree, read_task_file
from tdr.verify import Evidence, Policy, render, verify
from tdr.workspace.workspace import Workspace

__all__ = ["Evidence", "Verification", "VerifyOptions", "verify_repository"]

_PAGES = ("EVIDENCE.md", "evidence.json")


@dataclass(frozen=True, kw_only=True)
class VerifyOptions:
    """The options of `tdr verify`, whose help describes each."""

    base: str | None = None
    candidate: str | None = None
    home: Path | None = None
    out: Path | None = None
    python: str | None = None
    hosts: Sequence[str] = ()
    limits: Mapping[str, str] = field(default_factory=dict)
    tier: int = 2
    kind: Kind | None = None
    allow: Sequence[str] = ()
    narrow: Sequence[str] = ()
    unprotect: Sequence[str] = ()
    frozen: Mapping[str, str] = field(default_factory=dict)  # path to blob id
    required: Sequence[str] = ()
    holdout: Path | None = None
    dependencies: Sequence[str] = ()
    network: bool = False
    waive: Sequence[str] = ()
    equivalent: Mapping[str, str] = field(default_factory=dict)  # a mutant's id to the reason
    cleared: Sequence[str] = ()


@dataclass(frozen=True)
class Verification:
    evidence: Evidence
    page: Path  # where EVIDENCE.md was written
    warnings: tuple[str, ...]  # about the settings


async def verify_repository(start: Path, options: VerifyOptions) -> Verification:
    """Judge a change in the repository that holds `start`.

    The options go over the home's settings, and those over the base's.
    """
    policy = await asyncio.to_thread(_policy, options, start)
    checkout, home, own_pages = await asyncio.to_thread(_locate, options, start)
    commits = await verify_commits.find_commits(checkout, home, options.base, options.candidate, own_pages)
    settings, warnings = await verify_settings.of_files(Home(home.root), checkout, commits)
    settings = verify_settings.with_options(settings, policy.settings.data)
    home_was_named = options.home or os.environ.get("TDR_HOME")
    policy = replace(policy, settings=settings, home=str(home.root) if home_was_named else "")
    workspace = Workspace(commits.mirror, await Sandbox.open(settings.sandbox), checkout)
    evidence = await verify(commits.base, commits.candidate, policy, workspace)
    folder = options.out or cache_dir() / "evidence" / commits.candidate[:12]
    await asyncio.to_thread(_write_pages, evidence, folder)
    return Verification(evidence, folder / "EVIDENCE.md", warnings)


def _policy(options: VerifyOptions, start: Path) -> Policy:
    """Its settings hold only the keys that the options give."""
    keys: Json = {"hosts": list(options.hosts) or None, "limits": dict(options.limits) or None}
    if options.python:
        keys["python"] = verify_settings.find_interpreter(options.python, start)
    policy = Policy(
        settings=Settings.parse(keys, "The command line"),
        tier=options.tier,
        kind=options.kind,
        allow=tuple(options.allow),
        narrow=tuple(options.narrow),
        unprotect=tuple(options.unprotect),
        frozen=dict(options.frozen),
        required=tuple(options.required),
        dependencies=tuple(options.dependencies),
        network=options.network,
        waive=tuple(options.waive),
        equivalent=dict(options.equivalent),
        cleared=tuple(options.cleared),
    )
    if options.holdout:
        return replace(policy, holdout=_read_holdout(options.holdout), holdout_file=str(options.holdout.resolve()))
    return policy


def _read_holdout(file: Path) -> dict[str, str]:
    """The held-out tests of a task file."""
    tests = read_task_file(file).get("holdout") if file.exists() else None
    if not isinstance(tests, dict) or not all(inside_tree(p) and isinstance(text, str) for p, text in tests.items()):
        raise InputError(f'--holdout: {file} must be a JSON file whose "holdout" is an object of path to content.')
    return tests


def _locate(options: VerifyOptions, start: Path) -> tuple[Path, Home, list[str]]:
    """The repository, the home, and the paths in the repository of the pages that this run will write."""
    checkout = repository_root(start.resolve())
    if not checkout:
        raise InputError(f"{start} is not in a git repository. Run tdr verify inside one, or make one with: git init")
    out = options.out
    if out and out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a folder.")
    own_pages = []
    if out and out.resolve().is_relative_to(checkout):
        folder = "/" / out.resolve().relative_to(checkout)
        own_pages = [str(folder / name) for name in _PAGES]
    return checkout, trust.for_reading(Home.find(options.home, start)), own_pages


def _write_pages(evidence: Evidence, folder: Path) -> None:
    write_json(folder / "evidence.json", evidence.as_json(), durable=False)
    write_atomic(folder / "EVIDENCE.md", render(evidence), durable=False)
