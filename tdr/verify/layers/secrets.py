"""Secrets that a change adds. No pragma excuses one, and none is shown or sent anywhere.

A value that TDR knows, a provider's token and a private key reject the change. A password in a URL, and a secret that
is only in the commits on the way to the candidate, need a person's approval.
"""

import asyncio
import re
from contextlib import suppress
from dataclasses import replace
from typing import Any

from tdr.encoding import decode
from tdr.errors import EnvironmentFault
from tdr.findings import Finding
from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.redaction import redact
from tdr.verify import secret_history
from tdr.verify.layer import Layer, LayerReport, Stage
from tdr.verify.runs import TestRuns
from tdr.verify.secret_search import Secret, secrets_in
from tdr.workspace.conversions import encrypted
from tdr.workspace.secret_edits import holds, learn_rare_words, searchable

_MAX_FINDINGS = 50
_MAX_LOOKUPS = 200  # searches of the base; a secret beyond them counts as new
_MAX_HINTS = 20
_HINT = re.compile(
    r"(?i)(passw|pwd|secret|token|api_?key)\w{0,60}[\"']?\s{0,20}[:=]{1,3}\s{0,20}[\"']\S{6}"
    r"|://[^/\s:]{1,256}+:[^/\s]{1,256}@|eyJ\w{9}"
)
_ADVICE = "Remove it and read it from the environment; a test can assemble a fake one as it runs."
_REWRITE = "It stays in the history: revoke it, and rewrite the commits without it."


async def check(change: Change, runs: TestRuns) -> LayerReport:
    if runs.settings.carry:
        with suppress(EnvironmentFault):  # the layers that run tests report that
            await runs.environment()  # building it reads the carried files' secrets
    await learn_rare_words(change.mirror.git, change.base)
    exempt = encrypted(await change.filters())
    files = [file for file in change.files if file.path not in exempt]
    findings = await _new_secrets(change, files)
    notes = await asyncio.to_thread(_hints, files)
    command = "TDR's table of secret values and shapes on the change and its commits, and detect-secrets for hints"
    figures = {"new": len(findings), "hints": len(notes)}
    return LayerReport(findings=findings, command=command, figures=figures, notes=notes)


async def _new_secrets(change: Change, files: list[FileDiff]) -> list[Finding]:
    """In the candidate's files, and then in the commits on the way to it."""
    base = _BaseSecrets(change, await asyncio.to_thread(_in_old_versions, files))
    added = await asyncio.to_thread(_in_new_versions, files)
    findings: list[Finding] = []
    for secret in added:
        if len(findings) < _MAX_FINDINGS and not await base.has(secret):
            findings.append(_finding(secret))
    seen = {secret.value for secret in added}
    async for object_id, secret in secret_history.search_history(change.mirror, change.base, change.candidate):
        if len(findings) < _MAX_FINDINGS and secret.value not in seen and not await base.has(secret, anywhere=True):
            findings.append(await _in_history(change, object_id, secret))
        seen.add(secret.value)
    return findings


class _BaseSecrets:
    """Says whether the base has a secret already."""

    def __init__(self, change: Change, in_changed_files: set[str]) -> None:
        self._change = change
        self._answers = dict.fromkeys(in_changed_files, True)
        self._lookups = 0

    async def has(self, secret: Secret, *, anywhere: bool = False) -> bool:
        """A provider's token may be moved, but not copied from a file that the change leaves alone."""
        is_worth_a_search = (anywhere or not secret.is_token) and self._lookups < _MAX_LOOKUPS
        if secret.value not in self._answers and is_worth_a_search:
            self._lookups += 1
            mirror, base = self._change.mirror, self._change.base
            in_a_name = any(secret.value in path for path in await mirror.files(base))
            self._answers[secret.value] = in_a_name or await holds(mirror.git, base, secret.value)
        return self._answers.get(secret.value, False)


def _in_old_versions(files: list[FileDiff]) -> set[str]:
    values: set[str] = set()
    for file in files:
        if file.old:
            values.update(secret.value for secret in secrets_in(searchable(file.old), file.path))
    return values


def _in_new_versions(files: list[FileDiff]) -> list[Secret]:
    found: list[Secret] = []
    for file in files:
        if file.entry:
            found += [secret._replace(line=0) for secret in secrets_in(file.path, file.path)]
            found += secrets_in(searchable(file.new or b""), file.path)
    return found


def _finding(secret: Secret) -> Finding:
    path = redact(secret.path)
    place = f"{path}:{secret.line}" if secret.line else f"The name of {path}"
    message = f"{place} adds {secret.kind}. {_ADVICE}"
    finding = Finding(message, "secret", secret.path, secret.line, subject=secret.kind)
    if secret.rejects:
        return finding
    return replace(finding, protected=(secret.path,), suspicion=True)  # with a path, no Auditor can clear it


async def _in_history(change: Change, object_id: str, secret: Secret) -> Finding:
    """`object_id` is of the commit whose message holds the secret, or of the version of a file that does."""
    subject = f"{secret.kind} at line {secret.line} of {object_id}"  # no edit can change what that id stands for
    if not secret.path:
        message = f"The message of commit {object_id[:12]} holds {secret.kind}. {_REWRITE}"
        return Finding(message, "secret_in_history", subject=subject, suspicion=True)
    commit = await secret_history.first_with(change.mirror, change.base, change.candidate, object_id)
    place = f"{redact(secret.path)}:{secret.line}"
    message = f"Commit {commit[:12]} adds {secret.kind} at {place}, and a later one removes it. {_REWRITE}"
    return Finding(message, "secret_in_history", subject=subject, suspicion=True)


def _hints(files: list[FileDiff]) -> list[str]:
    notes: list[str] = []
    for file in files:
        if not _HINT.search(file.new_text):
            continue
        rows = (file.new or b"").splitlines()
        for line in sorted(file.lines):
            text = decode(rows[line - 1][:1000])
            if len(notes) < _MAX_HINTS and _HINT.search(text):
                notes += [f"{file.path}:{line} may hold a secret ({kind})." for kind in _kinds(text)]
    return notes


def _kinds(line: str) -> list[str]:
    """By detect-secrets, which is slow to import."""
    from detect_secrets.plugins import basic_auth, jwt, keyword

    plugins: list[Any] = [keyword.KeywordDetector(), basic_auth.BasicAuthDetector(), jwt.JwtTokenDetector()]
    return [plugin.secret_type for plugin in plugins if any(plugin.analyze_string(line))]


LAYER = Layer(tier=1, stage=Stage.TESTING, check=check)
