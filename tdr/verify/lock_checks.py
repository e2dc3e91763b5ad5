"""Lock files that name a new host, move a version that the tests did not run with, or do not match their manifest."""

import asyncio

from tdr.encoding import decode
from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.environments.building import stale_locks, updated_locks
from tdr.languages.manifests import dependencies_in, is_lock_file, pins_in
from tdr.text import one_line
from tdr.verify.dependency_approval import sort_dependencies, unapproved
from tdr.verify.manifest_edits import only_describes, says_the_same
from tdr.verify.runs import TestRuns
from tdr.workspace.workspace import Workspace


async def lock_findings(files: list[FileDiff], change: Change, runs: TestRuns, workspace: Workspace) -> list[Finding]:
    """`files` are the changed manifests. They must ask for nothing unapproved, since their tool may fetch it."""
    findings = []
    for file in files:
        if is_lock_file(file.path) and not change.unprotected(file.path):
            new_hosts = await _new_hosts(file, files, change, runs, workspace)
            findings += new_hosts or await _untested_versions(file, runs)
    return findings or await _newly_stale(files, change, runs, workspace)


async def _new_hosts(
    lock: FileDiff, files: list[FileDiff], change: Change, runs: TestRuns, workspace: Workspace
) -> list[Finding]:
    """Those that neither the base's lock file names, nor the one that the project's tool makes for these manifests."""
    hosts = await asyncio.to_thread(dependencies_in, lock.path, lock.new_text)
    hosts -= await asyncio.to_thread(dependencies_in, lock.path, lock.old_text)
    if hosts and lock.old:
        with_old_lock = await change.overlay(change.candidate, change.base, [lock.path])
        changed = [file.path for file in files]
        made = await updated_locks(workspace, with_old_lock, runs.settings, changed, change.base)
        hosts -= await asyncio.to_thread(dependencies_in, lock.path, decode(made.get(lock.path, b"")))
    return [unapproved(host, lock) for host in sort_dependencies(hosts)]


async def _untested_versions(lock: FileDiff, runs: TestRuns) -> list[Finding]:
    if not lock.old:
        return []
    try:
        moved = await asyncio.to_thread(_moved_packages, lock)
    except ValueError as error:
        message = f"{lock.path} changed, and cannot be compared with the base's: {one_line(str(error), 200)}."
        return [Finding(message, kind="unreadable_lock_file", path=lock.path, protected=(lock.path,))]
    findings = []
    for name, locked in moved.items():
        tested = (await runs.environment()).version_of(name)
        if tested and tested not in locked:
            message = f"{lock.path} moves {name} to {max(locked)}, and the tests ran with {tested}. Keep that version."
            finding = Finding(message, kind="untested_version", path=lock.path, subject=name, protected=(lock.path,))
            findings.append(finding)
    return findings


def _moved_packages(lock: FileDiff) -> dict[str, set[str]]:
    """Each with the versions that the candidate pins."""
    old = pins_in(lock.path, lock.old_text)
    new = pins_in(lock.path, lock.new_text)
    dropped = {pin.name for pin in old - new if not pin.local}
    gained = {pin.name for pin in new - old}
    moved: dict[str, set[str]] = {name: set() for name in sorted(dropped & gained)}
    for pin in new:
        if pin.name in moved:
            moved[pin.name].add(pin.version)
    return moved


async def _newly_stale(files: list[FileDiff], change: Change, runs: TestRuns, workspace: Workspace) -> list[Finding]:
    changed = await asyncio.to_thread(_changed_in_meaning, files)
    stale = await stale_locks(workspace, change.candidate, runs.settings, changed, change.base)
    if not stale:
        return []
    stale_before = await stale_locks(workspace, change.base, runs.settings, changed, change.base)
    findings = []
    for path, command in stale.items():
        if path not in stale_before:
            message = f"{path} does not match its manifest, so the project's own install would fail. Run `{command}`."
            findings.append(Finding(message, kind="stale_lock_file", path=path))
    return findings


def _changed_in_meaning(files: list[FileDiff]) -> list[str]:
    return [file.path for file in files if not says_the_same(file) and not only_describes(file)]
