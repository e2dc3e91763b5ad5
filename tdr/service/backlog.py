"""Turning a list of GitHub issues into tasks, each once."""

import asyncio
import re
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import msgspec

from tdr import imported
from tdr.documents import parse_json, read_input
from tdr.errors import InputError, TdrError
from tdr.file_locks import locked
from tdr.home import Home
from tdr.service import adding
from tdr.service.adding import MAX_CHARACTERS, TaskOptions
from tdr.service.open_home import OpenHome
from tdr.task import Flow, TaskId, read_task_file
from tdr.text import one_line
from tdr.workspace.git import Git

MAX_MIB = 16
MAX_ISSUES = 1000
# It captures "owner/name" from the addresses of GitHub's pages and API, and of GitLab's pages.
_ISSUE_URL = re.compile(r"https?://[^/]+/(?:(?:api/v3/)?repos/)?([\w.-]+(?:/[\w.-]+)+?)(?:/-)?/issues/\d", re.ASCII)
_ADVICE = "Give it what this prints: gh issue list --json number,title,body,url"


@dataclass(frozen=True)
class Issue:
    """All that is taken from an issue. Its author may be anybody, so no other key reaches a task."""

    number: int
    title: str
    text: str
    url: str
    left_out: tuple[str, ...]  # the kinds of hidden text that it had


class AddedIssue(msgspec.Struct, frozen=True, omit_defaults=True):
    number: int
    task_id: TaskId
    title: str
    flow: Flow | None
    left_out: tuple[str, ...] = ()


class SkippedIssue(msgspec.Struct, frozen=True):
    number: int
    task_id: TaskId  # of the task that it already has


class BacklogReport(msgspec.Struct, frozen=True):
    added: list[AddedIssue]
    skipped: list[SkippedIssue]


def read_issues(file: str) -> list[Issue]:
    """A list of issues, or one, from a file or with "-" from standard input. Any fault refuses them all."""
    source = "Standard input" if file == "-" else file
    content = read_input(file, MAX_MIB)
    if not content.strip():
        raise InputError(f"{source} is empty. {_ADVICE}")
    try:
        data = parse_json(content, source)
    except InputError as error:
        raise InputError(f"{error} {_ADVICE}") from None
    items = data if isinstance(data, list) else [data]
    if len(items) > MAX_ISSUES:
        raise InputError(f"{source} is over the limit of {MAX_ISSUES:,} issues. Add fewer at a time.")
    return [_issue(item, f"{source}: item {place}") for place, item in enumerate(items, 1)]


def _issue(item: Any, where: str) -> Issue:
    number = _number(item, where)
    where = f"{where} (#{number})"
    title = item.get("title") or ""
    body = item.get("body") or ""
    url = item.get("html_url") or item.get("url") or ""
    if not all(isinstance(value, str) for value in (title, body, url)) or not one_line(title + body):
        raise InputError(f'{where} needs a "title", "body" and "url" that are text. {_ADVICE}')
    if len(title) + len(body) + len(url) > MAX_CHARACTERS:
        raise InputError(f"{where} is over the limit of {MAX_CHARACTERS:,} characters.")
    seen = imported.words(title, body)
    if not seen.title:
        raise InputError(f"{where} has only hidden text. Give the issue a title, or leave it out.")
    return Issue(int(number), seen.title, seen.text, url.strip(), seen.left_out)


def _number(item: Any, where: str) -> str:
    if isinstance(item, dict):
        digits = str(item.get("number")).strip().removeprefix("#").removesuffix(".0")  # as a spreadsheet saves it
        if digits.isdecimal() and len(digits) < 16 and int(digits):
            return digits
    raise InputError(f'{where} has no issue "number". {_ADVICE}')


def add_issues(
    opened: OpenHome, issues: list[Issue], options: TaskOptions, on_added: Callable[[AddedIssue], None]
) -> BacklogReport:
    """Queue a task for each issue that has none. `on_added` hears of each at once, in case a later one fails."""
    report = BacklogReport([], [])
    if not issues:
        return report
    opened.create()
    lock = opened.home.state / "backlog"
    lock.mkdir(exist_ok=True)
    with locked(lock):
        known = _KnownIssues(opened.home)
        remotes = _remotes(opened)
        for issue in issues:
            task_id = known.task_of(issue)
            if task_id is not None:
                report.skipped.append(SkippedIssue(issue.number, task_id))
                continue
            added = _add_issue(opened, issue, options, remotes)
            known.note(issue.number, issue.url, added.task_id)
            report.added.append(added)
            on_added(added)
    return report


def _add_issue(opened: OpenHome, issue: Issue, options: TaskOptions, remotes: list[str]) -> AddedIssue:
    keys = {
        "title": issue.title,
        "closes": issue.number,
        "source": issue.url or None,
        "closes_in": _other_repository(issue.url, remotes),
        "left_out": list(issue.left_out) or None,
    }
    task = adding.add(opened, issue.text, options, keys=keys)
    return AddedIssue(issue.number, task.id, task.title, task.flow, issue.left_out)


class _KnownIssues:
    """The issues that have a task. A task counts whatever its status, so a cancelled one keeps its issue out."""

    def __init__(self, home: Home) -> None:
        self._tasks: dict[int, dict[str, TaskId]] = defaultdict(dict)  # by number, then URL
        for file in home.tasks.glob("[!.]*.json"):
            with suppress(InputError, FileNotFoundError, ValueError, OverflowError):
                data = read_task_file(file)
                closes = str(data.get("closes")).strip().removeprefix("#")
                self.note(int(float(closes)), str(data.get("source") or ""), data.get("task_id", file.stem))

    def note(self, number: int, url: str, task_id: TaskId) -> None:
        self._tasks[number][_comparable(url)] = task_id

    def task_of(self, issue: Issue) -> TaskId | None:
        """Where either side has no URL, the number alone decides."""
        url = _comparable(issue.url)
        for known_url, task_id in self._tasks[issue.number].items():
            if known_url == url or not known_url or not url:
                return task_id
        return None


def _comparable(url: str) -> str:
    """Less its case, scheme, "www." and fragment."""
    address = url.strip().lower().rpartition("://")[2]
    return address.removeprefix("www.").partition("#")[0].rstrip("/")


def _remotes(opened: OpenHome) -> list[str]:
    """The addresses of the repository's remotes, in lower case and without `.git`."""
    try:
        listing = asyncio.run(Git(opened.checkout())("remote", "--verbose"))
    except TdrError:
        return []
    addresses = [line.partition("\t")[2].partition(" ")[0] for line in listing.splitlines()]
    return [address.lower().rstrip("/").removesuffix(".git") for address in addresses if address]


def _other_repository(url: str, remotes: list[str]) -> str | None:
    """The issue's "owner/name", if that is no remote's. A bare number would close this repository's issue."""
    found = _ISSUE_URL.match(url)
    if not found or not remotes:
        return None
    name = found[1].lower()
    if any(address.endswith((f"/{name}", f":{name}")) for address in remotes):
        return None
    return found[1]
