"""The verifier alone, on the repository that holds a folder. It needs no home, and writes nothing there."""

import hashlib
import os
import re
import shutil
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path

from tdr.documents import Json, write_atomic, write_json
from tdr.errors import InputError
from tdr.home import Home, cache_dir, repository_root
from tdr.queue import trust
from tdr.queue.trust.standing import key_files
from tdr.sandbox import Sandbox
from tdr.service.secrets import learn_home
from tdr.settings import Settings
from tdr.task import inside_tree, read_task_file
from tdr.text import one_line
from tdr.verify import Evidence, Policy, render, settings_at, verify
from tdr.verify.gauntlet import Watch
from tdr.workspace import repair
from tdr.workspace.git import Git, GitError
from tdr.workspace.mirror import Mirror
from tdr.workspace.objects import large_files, too_large
from tdr.workspace.workspace import Workspace


async def verify_repository(
    start: Path,
    policy: Policy,
    *,
    base: str | None = None,
    candidate: str | None = None,
    python: str | None = None,
    home: Path | None = None,
    out: Path | None = None,
    watch: Watch = nullcontext,
) -> tuple[Evidence, Path, tuple[str, ...]]:
    """Judge a revision, or the working tree, against its merge base with `base` (HEAD).

    The policy's settings go over the home's, and those over the base's. Returns the evidence, where its page was
    written, and warnings about the settings.
    """
    if not (checkout := repository_root(start.resolve())):
        raise InputError(f"{start} is not in a git repository. Run tdr verify inside one, or make one with: git init")
    if out and out.exists() and not out.is_dir():
        raise InputError(f"{out} is a file. Give --out a folder.")
    found, name = trust.for_reading(Home.find(home, start)), hashlib.sha256(os.fsencode(checkout)).hexdigest()[:16]
    mirror = await repair.open_cached(cache_dir() / "mirrors" / f"{name}.git")
    await _refuse_large_early(checkout, base, candidate)
    old = await _commit(base, "--base", mirror, checkout, found)
    mirror.trust_only(old)
    if candidate is None:
        head = old if base is None else await _commit(None, "HEAD", mirror, checkout, found)
        inside = out and out.resolve().is_relative_to(checkout) and out.resolve().relative_to(checkout)
        pages = [str("/" / inside / name) for name in ("EVIDENCE.md", "evidence.json")] if inside else []
        new = await mirror.snapshot_checkout(checkout, head, pages)
    else:
        new = await _commit(candidate, "--candidate", mirror, checkout, found)
    if base is not None or candidate is not None:
        old = await _merge_base(mirror, old, new)
    await mirror.refuse_large(old, new)
    settings, warnings = await _settings(Home(found.root), checkout, mirror, old, new)
    keys = policy.settings.data | ({"python": _interpreter(python, start)} if python else {})
    settings = _with_options(settings, keys)
    given = home or os.environ.get("TDR_HOME")
    policy = replace(policy, settings=settings, home=str(found.root) if given else "")
    workspace = Workspace(mirror, await Sandbox.open(settings.sandbox), checkout)
    evidence = await verify(old, new, policy, workspace, watch)
    folder = out or cache_dir() / "evidence" / new[:12]
    write_json(folder / "evidence.json", evidence.as_json(), durable=False)
    write_atomic(folder / "EVIDENCE.md", render(evidence), durable=False)
    return evidence, folder / "EVIDENCE.md", warnings


async def _refuse_large_early(checkout: Path, base: str | None, candidate: str | None) -> None:
    """Spares the copy of a committed file that the mirror would refuse. What this cannot see is refused there."""
    if base is None and candidate is None:
        return
    git, large = Git(checkout), {}
    old, new = await git.resolve(base or "HEAD"), await git.resolve(candidate or "HEAD")
    if old and new:
        with suppress(GitError):
            large = await large_files(git, old, new)
    for path, size in large.items():
        file = checkout / path
        if candidate or (file.is_file() and file.stat().st_size == size):
            raise InputError(too_large(path, size))


async def _commit(revision: str | None, option: str, mirror: Mirror, checkout: Path, home: Home) -> str:
    """The commit, now in the mirror. A full hash may also name an earlier working tree, or a task's attempt."""
    if commit := await Git(checkout).resolve("HEAD" if revision is None else revision):
        await mirror.fetch(checkout, commit)
        return commit
    await Git(checkout)("rev-parse", "--git-dir")  # if git refuses the repository, it says why
    if revision in (None, "HEAD"):  # no commit yet
        return await mirror.empty_commit()
    if revision and re.fullmatch("[0-9a-f]{7,64}", revision):
        if commit := await mirror.git.resolve(revision):
            return commit
        attempts = home.state / "mirror.git"
        if attempts.is_dir() and (commit := await Git(attempts, own=True).resolve(revision)):
            await mirror.fetch(attempts, commit)
            return commit
    raise InputError(f'{option}: "{one_line(revision or "")}" is no commit in {checkout}. Check it, or run: git fetch')


async def _merge_base(mirror: Mirror, base: str, candidate: str) -> str:
    status, output = await mirror.git.raw("merge-base", base, candidate, ok=(0, 1))
    if status:
        raise InputError(
            f"{base[:12]} and {candidate[:12]} have no history in common. Give --base an ancestor, or in a shallow "
            "clone run: git fetch --unshallow"
        )
    return output.decode().strip()


async def _settings(
    home: Home, checkout: Path, mirror: Mirror, base: str, candidate: str
) -> tuple[Settings, tuple[str, ...]]:
    """The home's over the base's, and what was left out. A home that is not trusted may set what a repository may."""
    own, trusted = await _home_settings(home, checkout, mirror, base, candidate)
    wishes, warnings = trust.wishes(checkout), list[str]()
    if trusted:
        learn_home(home, key_files(home, own.env_file))
    else:
        own = Settings().over(own)
        warnings = list(own.warnings)
        if warnings:
            warnings.append(
                f"{home.root} is not trusted, so it counts as the repository's. To allow it: {trust.command(home)}"
            )
    settings = replace(own, warnings=()).trusting(wishes).over(await settings_at(mirror, base))
    return settings, (*warnings, *settings.warnings)


async def _home_settings(
    home: Home, checkout: Path, mirror: Mirror, base: str, candidate: str
) -> tuple[Settings, bool]:
    """With whether they are trusted. A tracked file is read from the base, so that no change sets its own bar."""
    if home.settings_file.is_relative_to(checkout):
        path = home.settings_file.relative_to(checkout).as_posix()
        steps = {path, *map(str, Path(path).parents)}  # a folder on the way may be a link
        old, new = [await mirror.files(commit) for commit in (base, candidate)]
        if any(step in old or step in new for step in steps):
            trusted = path in old and trust.allows_settings(home, checkout, old[path].id)
            return await settings_at(mirror, base, path), trusted
    try:
        return trust.settings(home), True
    except trust.Untrusted:
        return Settings.load(home.settings_file), False


def _with_options(settings: Settings, keys: Json) -> Settings:
    """Hosts add to those of the files, and a limit replaces only itself."""
    if "hosts" in keys:
        keys = keys | {"hosts": list(dict.fromkeys([*settings.hosts, *keys["hosts"]]))}
    if "limits" in keys:
        keys = keys | {"limits": settings.data.get("limits", {}) | keys["limits"]}
    return settings.having(keys)


def _interpreter(python: str, start: Path) -> str:
    """Links are not followed: they are what makes an interpreter a virtual environment's."""
    path = Path(os.path.abspath(start / os.path.expanduser(python)))
    found = path / "bin/python" if path.is_dir() else path if path.exists() else shutil.which(python)
    if not found or not os.access(found, os.X_OK):
        raise InputError(f'--python: "{one_line(python)}" is no interpreter. Give a path such as .venv/bin/python.')
    return str(found)


def read_holdout(file: Path) -> dict[str, str]:
    """The held-out tests of a task file."""
    tests = read_task_file(file).get("holdout") if file.exists() else None
    if not isinstance(tests, dict) or not all(inside_tree(p) and isinstance(text, str) for p, text in tests.items()):
        raise InputError(f'--holdout: {file} must be a JSON file whose "holdout" is an object of path to content.')
    return tests
