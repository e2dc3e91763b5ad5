"""A task, as read from its file."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, replace
from enum import StrEnum
from pathlib import Path, PurePosixPath
from typing import Any, Self

from tdr import hosts, imported
from tdr.documents import MAX_BYTES, Json, read_json
from tdr.errors import InputError
from tdr.stray_keys import Shadowed, last_wins
from tdr.task_result import TaskResult
from tdr.text import one_line
from tdr.validation import conform, schema

TaskId = int | str

MAX_REWRITTEN_BYTES = 16 * MAX_BYTES  # TDR adds its own fields and layout to what a person wrote


class Flow(StrEnum):
    SIMPLIFIED = "simplified"
    FULL = "full"
    ADVANCED = "advanced"

    @classmethod
    def parse(cls, text: str) -> Self:
        """From A, B, C, or a flow's name in English or Chinese."""
        word = text.strip().lower()
        try:
            return cls(schema("task")["properties"]["flow"]["x-aliases"].get(word, word))
        except ValueError:
            raise InputError(f'"{one_line(text)}" is no flow. Use A (simplified), B (full) or C (advanced).') from None

    @property
    def tier(self) -> int:
        return list(Flow).index(self) + 1

    @property
    def letter(self) -> str:
        return "ABC"[self.tier - 1]


class Kind(StrEnum):
    FEATURE = "feature"
    FIX = "fix"
    REFACTOR = "refactor"
    DOCS = "docs"
    TESTS = "tests"
    CHORE = "chore"


class Status(StrEnum):
    QUEUED = "queued"  # waits for a dependency
    PENDING = "pending"  # ready for a worker
    REVIEWING = "reviewing"  # the SPEC and its tests are being written
    EXECUTING = "executing"  # the code is being written
    VERIFYING = "verifying"  # with the verifier, or landing
    AUDITING = "auditing"  # with the Auditor
    COMPLETED = "completed"  # landed on tdr/accepted
    FAILED = "failed"  # out of attempts or of models
    BLOCKED = "blocked"  # waits for a person
    CANCELLED = "cancelled"  # stopped by a person
    DEFERRED = "deferred"  # held until someone runs or retries it
    SCHEDULED = "scheduled"  # a template that makes a task at each due time

    @property
    def running(self) -> bool:
        return self in (Status.REVIEWING, Status.EXECUTING, Status.VERIFYING, Status.AUDITING)


def task_key(task_id: TaskId) -> str:
    """The form in which ids are compared: 1, "1", "task-1" and "task-001" are one id."""
    text = str(task_id).strip()
    number = re.fullmatch(r"(?i)(?:task[-_ ]?)?0*([0-9]+)", text)
    return number[1] if number else text


def read_task_file(path: Path) -> Json:
    """A task file's object. The limit of 1 MiB is for what people write; one that TDR has rewritten may be larger."""
    if MAX_BYTES < path.stat().st_size <= MAX_REWRITTEN_BYTES:
        data = read_json(path, MAX_REWRITTEN_BYTES)
        if "updated_at" in data:
            return _without_outdated(data)
    return _without_outdated(read_json(path))


def _without_outdated(data: Json) -> Json:
    """The scripts that TDR replaces appended a new `status` in place of changing the old one."""
    rules = schema("task")["properties"]
    outdated = {key for key in data if isinstance(key, Shadowed) and last_wins(rules.get(str(key), {}))}
    return {key: value for key, value in data.items() if key not in outdated} if outdated else data


def task_file_text(data: Json) -> str:
    """Indented, unless the indentation of deep or long lists would take it past the limit."""
    for indent in (2, None):
        text = json.dumps(data, indent=indent, ensure_ascii=False) + "\n"
        if len(text.encode(errors="backslashreplace")) <= MAX_REWRITTEN_BYTES:
            return text
    raise InputError("The task's file would be over the limit of 16 MiB. Put long texts in reference_files.")


def inside_tree(path: str) -> bool:
    """Whether a relative path names a file of the tree, by its spelling alone."""
    parts = PurePosixPath(path).parts
    outside = path.startswith("/") or any(part == ".." or part.lower() == ".git" for part in parts)
    return bool(parts) and not outside and path.isprintable()


@dataclass(frozen=True)
class Subtask:
    title: str
    description: str = ""
    command: str = ""  # a shell command, scanned and sandboxed like a model's
    seconds: float | None = None


@dataclass(frozen=True, kw_only=True)
class TaskFile:
    data: Json  # the file as read, unknown fields included
    stem: str
    id: TaskId  # as the file spells it
    title: str
    description: str
    status: Status
    priority: int  # 0 is the most urgent
    flow: Flow | None
    kind: Kind | None
    depends_on: tuple[TaskId, ...]
    subtasks: tuple[Subtask, ...]
    test_files: Mapping[str, str]  # acceptance tests that the task brings
    test_names: tuple[str, ...]  # or those that it names in the repository
    holdout: Mapping[str, str]
    allow: tuple[str, ...]
    unprotect: tuple[str, ...]
    reference_files: tuple[str, ...]
    skills: tuple[str, ...]
    max_iterations: int
    budget_usd: float | None
    network: bool
    hosts: tuple[str, ...]
    schedule: str | None
    closes: int | None  # an issue's number
    stray_keys: tuple[str, ...]  # a message for each; any of them holds the task back
    warnings: tuple[str, ...] = ()
    blocked_reason: str = ""
    advanced_is_recommended: bool = False  # by a planner, and waits for approval
    came_from: str = ""  # the file's `source`: the issue's URL, or the merge that it repairs
    closes_in: str = ""  # the "owner/name" of that issue's repository, if it is not this one
    left_out: tuple[str, ...] = ()  # the kinds of hidden text that its issue had
    as_written: "TaskFile | None" = None  # with that text, if the file still holds it

    @property
    def key(self) -> str:
        return task_key(self.id)

    @property
    def result(self) -> TaskResult:
        return TaskResult.read(self.data.get("result"), completed=self.status == Status.COMPLETED)

    @property
    def text(self) -> str:
        """The title and the description, without repeating one in the other."""
        if self.description.startswith(self.title.removesuffix("…")):
            return self.description
        return f"{self.title}\n\n{self.description}".strip()

    @classmethod
    def parse(cls, data: Json, stem: str, source: str = "") -> "TaskFile":
        """Read a task file's object; `source` names the file in messages."""
        source = source or f"tasks/{stem}.json"
        clean, stray_keys = conform(_from_older_shapes(data), "task", source)
        title, description = _title_and_description(clean, source)
        hosts.require_valid(clean.get("hosts", ()), f'{source}: "hosts" is wrong:')
        tests = clean.get("tests", [])
        test_files = _files(tests if isinstance(tests, dict) else {}, "tests", source)
        schedule = clean.get("schedule")
        status = Status(clean.get("status", "pending"))
        task = cls(
            data=data,
            stem=stem,
            id=clean.get("task_id", stem),
            title=title,
            description=description,
            status=Status.SCHEDULED if schedule and status in (Status.PENDING, Status.QUEUED) else status,
            priority=int(clean.get("priority", "P2")[1]),
            flow=Flow(clean["flow"]) if "flow" in clean else None,
            kind=Kind(clean["kind"]) if "kind" in clean else None,
            depends_on=tuple(clean.get("depends_on", ())),
            subtasks=tuple(map(_subtask, clean.get("subtasks", ()))),
            test_files=test_files,
            test_names=_test_names(tests),
            holdout=_files(clean.get("holdout", {}), "holdout", source),
            allow=tuple(clean.get("allow", ())),
            unprotect=tuple(clean.get("unprotect", ())),
            reference_files=tuple(clean.get("reference_files", ())),
            skills=tuple(clean.get("skills", ())),
            max_iterations=clean.get("max_iterations", 3),
            budget_usd=clean.get("budget_usd"),
            network=clean.get("network", False),
            hosts=tuple(clean.get("hosts", ())),
            schedule=schedule,
            closes=clean.get("closes"),
            stray_keys=tuple(stray_keys),
            blocked_reason=str(data.get("blocked_reason") or ""),
            advanced_is_recommended=data.get("recommended") == Flow.ADVANCED,
            came_from=str(data.get("source") or ""),
            closes_in=clean.get("closes_in", ""),
            left_out=tuple(clean.get("left_out", ())),
        )
        return task.as_seen() if task._is_from_an_issue() else task

    def as_seen(self) -> "TaskFile":
        """The task without the text that a reader of its issue did not see. The file is not changed."""
        seen = imported.words_of_task(self.title, self.description)
        if not seen.left_out:
            return self
        subtasks, warnings = self.subtasks, self.warnings
        steps = [(step.title, step.description) for step in subtasks if not step.command]
        if any(imported.is_hidden_step(*step, self.description, seen.text) for step in steps):
            subtasks = tuple(step for step in subtasks if step.command)  # the description has the others
        if self.status not in (Status.COMPLETED, Status.CANCELLED):
            advice = "Delete it from the file, or put it in a code block to keep it."
            warnings += (f"tasks/{self.stem}.json: {imported.notice(seen.left_out)} {advice}",)
        return replace(
            self,
            title=seen.title or f"Issue {self.closes}",
            description=seen.text,
            subtasks=subtasks,
            left_out=tuple(dict.fromkeys([*self.left_out, *seen.left_out])),
            as_written=self,
            warnings=warnings,
        )

    def _is_from_an_issue(self) -> bool:
        """An import with no URL is known by its description, which starts with its title."""
        if not self.closes:
            return False
        return bool(self.came_from) or one_line(self.description, 200).startswith(self.title.removesuffix("…"))


def _title_and_description(clean: Json, source: str) -> tuple[str, str]:
    """Either may be missing. A title that is too long for one line also opens the description."""
    written, description = clean.get("title", ""), clean.get("description", "").strip()
    title = one_line(written, 200) or one_line(description.partition("\n")[0], 72)
    if not title:
        raise InputError(f'{source}: the task says nothing. Give it a "title" or a "description".')
    if len(written) > 200:
        description = f"{written}\n\n{description}".strip()
    return title, description


def _test_names(tests: Json | list[str] | str) -> tuple[str, ...]:
    if isinstance(tests, dict):
        return ()
    return (tests,) if isinstance(tests, str) else tuple(tests)


def _files(files: Json, field: str, source: str) -> dict[str, str]:
    clean = {PurePosixPath(path.replace("\\", "/")).as_posix(): text for path, text in files.items()}
    for path in clean:
        if not inside_tree(path):
            raise InputError(f'{source}: "{field}" names "{one_line(path)}". Use a path inside the repository.')
    return clean


def _prose(value: Any) -> str:
    if isinstance(value, list):
        return "\n".join(f"- {_prose(item)}" for item in value)
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _subtask(item: str | Json) -> Subtask:
    if isinstance(item, str):
        return Subtask(item)
    words = [_prose(item[key]) for key in ("title", "description", "instruction", "command") if item.get(key)]
    title, *details = words or [_prose(item)]
    command = _prose(item.get("command")) if item.get("type") == "exec" else ""
    minutes = item.get("timeoutMinutes")
    return Subtask(title, "\n".join(details), command, minutes and minutes * 60)


def _from_older_shapes(data: Json) -> Json:
    """Fold `goal`, `context` and `review`, as the scripts that TDR replaces wrote them, into today's fields."""
    context, review = data.get("context"), data.get("review")
    context = dict(context) if isinstance(context, dict) else {"context": context}
    lifted = {key: context.pop(key, None) for key in ("subtasks", "reference_files")}
    current = data | {key: value for key, value in lifted.items() if not data.get(key)}
    if isinstance(review, dict):
        context["instructions"] = review.get("instructions")
    goal = _prose(data.get("goal"))
    parts = [goal if data.get("title") else "", _prose(data.get("description"))]
    parts += [f"{key}: {_prose(value)}" for key, value in context.items() if value]
    if isinstance(data.get("closes"), str):
        current["closes"] = data["closes"].strip().removeprefix("#")
    return current | {"title": data.get("title") or goal, "description": "\n\n".join(filter(None, parts))}
