"""Turning a list of GitHub issues into tasks, each once."""

import asyncio
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from tdr import imported
from tdr.documents import parse_json, read_input
from tdr.errors import InputError, TdrError
from tdr.queue import repository
from tdr.sandbox.scratch import locked
from tdr.service import planning
from tdr.service.project import OpenHome
from tdr.task import TaskFile, TaskId, read_task_file
from tdr.text import one_line
from tdr.workspace.git import Git

MAX_MIB = 16
MAX_ISSUES = 1000
_ISSUE_URL = re.compile(r"https?://[^/]+/(?:(?:api/v3/)?repos/)?([\w.-]+(?:/[\w.-]+)+?)(?:/-)?/issues/\d", re.ASCII)
_CURE = "Give it what this prints: gh issue list --json number,title,body,url"


@dataclass(frozen=True)
class Issue:
    """All that is taken from an issue. Its author may be anybody, so no other key reaches a task."""

    number: int
    title: str
    text: str
    url: str
    left_out: tuple[str, ...]  # the kinds of hidden text that it had


def read(file: str) -> list[Issue]:
    """A list of issues, or one, from a file or with "-" from standard input. Any fault refuses them all."""
    source, content = "Standard input" if file == "-" else file, read_input(file, MAX_MIB)
    if not content.strip():
        raise InputError(f"{source} is empty. {_CURE}")
    try:
        data = parse_json(content, source)
    except InputError as error:
        raise InputError(f"{error} {_CURE}") from None
    items = data if isinstance(data, list) else [data]
    if len(items) > MAX_ISSUES:
        raise InputError(f"{source} is over the limit of {MAX_ISSUES:,} issues. Add fewer at a time.")
    return [_issue(item, f"{source}: item {place}") for place, item in enumerate(items, 1)]


def _issue(item: Any, where: str) -> Issue:
    number = str(item.get("number")).strip().removeprefix("#") if isinstance(item, dict) else ""
    if not (number.isdecimal() and len(number) < 16 and int(number)):
        raise InputError(f'{where} has no issue "number". {_CURE}')
    title, body, url = item.get("title") or "", item.get("body") or "", item.get("html_url") or item.get("url") or ""
    if not all(isinstance(value, str) for value in (title, body, url)) or not one_line(title + body):
        raise InputError(f'{where} (#{number}) needs a "title", "body" and "url" that are text. {_CURE}')
    if len(title) + len(body) + len(url) > planning.MAX_CHARACTERS:
        raise InputError(f"{where} (#{number}) is over the limit of {planning.MAX_CHARACTERS:,} characters.")
    seen = imported.words(title, body)
    if not seen.title:
        raise InputError(f"{where} (#{number}) has only hidden text. Give the issue a title, or leave it out.")
    return Issue(int(number), seen.title, seen.text, url.strip(), seen.left_out)


def add(project: OpenHome, issues: list[Issue], **options: Any) -> Iterator[tuple[Issue, TaskFile | TaskId]]:
    """Each issue with its new Task, or with the id of the one that it already has. `options` are `planning.add`'s."""
    if not issues:
        return
    project.create()
    (turn := project.home.state / "backlog").mkdir(exist_ok=True)
    with locked(turn):
        known, remotes = _known(project), _remotes(project)
        for issue in issues:
            url, same_number = _plain(issue.url), known.setdefault(issue.number, {})
            # Where either side has no URL, the number alone decides.
            if twins := [task_id for other, task_id in same_number.items() if other == url or not (other and url)]:
                yield issue, twins[0]
                continue
            fields: dict[str, Any] = {"title": issue.title, "closes": issue.number, "source": issue.url or None}
            fields |= {"closes_in": _other_repository(issue.url, remotes), "left_out": list(issue.left_out) or None}
            task = planning.add(project, issue.text, **options | fields)
            same_number[url] = task.id
            yield issue, task


def _remotes(project: OpenHome) -> list[str]:
    """Their addresses, in lower case and without `.git`."""
    with suppress(TdrError):
        git = Git(repository.locate(project.home, project.settings))
        addresses = re.findall(r"\t(\S+)", asyncio.run(git("remote", "--verbose")))
        return [address.lower().rstrip("/").removesuffix(".git") for address in addresses]
    return []


def _other_repository(url: str, remotes: list[str]) -> str | None:
    """The issue's "owner/name", if that is no remote's. A bare number would close this repository's issue."""
    found = _ISSUE_URL.match(url)
    if not found or not remotes:
        return None
    name = found[1].lower()
    return None if any(address.endswith((f"/{name}", f":{name}")) for address in remotes) else found[1]


def _known(project: OpenHome) -> dict[int, dict[str, TaskId]]:
    """By number, then URL. A task counts whatever its status, so a cancelled one keeps its issue out."""
    known: dict[int, dict[str, TaskId]] = {}
    for file in project.home.tasks.glob("[!.]*.json"):
        with suppress(InputError, FileNotFoundError, ValueError, OverflowError):
            data = read_task_file(file)
            number = int(float(str(data.get("closes")).strip().removeprefix("#")))
            url = _plain(str(data.get("source") or ""))
            known.setdefault(number, {})[url] = data.get("task_id", file.stem)
    return known


def _plain(url: str) -> str:
    return url.strip().lower().rpartition("://")[2].removeprefix("www.").partition("#")[0].rstrip("/")
