"""A task that came from an issue says only what a reader of that issue saw."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import TYPE_CHECKING

from tdr import hidden_markup
from tdr.text import one_line

if TYPE_CHECKING:
    from tdr.task import Subtask, TaskFile


@dataclass(frozen=True)
class Words:
    title: str  # on one line; empty if nothing at all is visible
    text: str  # the title and the body
    left_out: tuple[str, ...]  # the kinds of hidden text that the issue had


@lru_cache(maxsize=32)  # a running task's file is read several times a second
def words(title: str, body: str) -> Words:
    """Each part is read alone, so that no markup in the title changes how the body reads."""
    title, in_title = hidden_markup.visible(" ".join(title.split()))
    body, in_body = hidden_markup.visible(body)
    text = f"{title.strip()}\n\n{body.rstrip().lstrip(chr(10))}".strip()
    return Words(one_line(title.strip() or text, 200), text, tuple(dict.fromkeys([*in_title, *in_body])))


def notice(left_out: tuple[str, ...]) -> str:
    return f"Hidden text of the issue was left out, and no model is given it: {'; '.join(left_out)}."


def as_seen(task: "TaskFile") -> "TaskFile":
    """The task without hidden text, if it came from an issue and its file holds some. The file is not changed."""
    if not _is_from_an_issue(task):
        return task
    first, _, rest = task.description.partition("\n\n")
    if "\n" not in first and one_line(first, 200) == task.title:
        seen = words(first, rest)
    elif one_line(task.description, 200) == task.title:  # the issue had no title
        seen = words("", task.description)
    else:
        seen = words(task.title, task.description)
    if not seen.left_out:
        return task
    subtasks, warnings = task.subtasks, task.warnings
    if any(_is_hidden(step, task.description, seen.text) for step in subtasks):
        subtasks = tuple(step for step in subtasks if step.command)  # the description has the others
    if task.status not in ("completed", "cancelled"):
        cure = "Delete it from the file, or put it in a code block to keep it."
        warnings += (f"tasks/{task.stem}.json: {notice(seen.left_out)} {cure}",)
    return replace(
        task,
        title=seen.title or f"Issue {task.closes}",
        description=seen.text,
        subtasks=subtasks,
        left_out=tuple(dict.fromkeys([*task.left_out, *seen.left_out])),
        as_written=task,
        warnings=warnings,
    )


def _is_from_an_issue(task: "TaskFile") -> bool:
    """An import with no URL is known by its description, which starts with its title."""
    if not task.closes:
        return False
    return bool(task.data.get("source")) or one_line(task.description, 200).startswith(task.title.removesuffix("…"))


def _is_hidden(step: "Subtask", written: str, seen: str) -> bool:
    """The planner makes steps of the items of a list, and those may have stood in a comment."""
    if step.command:
        return False
    said = f"{step.title}\n{step.description}"
    only_hidden = _vocabulary(written) - _vocabulary(seen)
    if _vocabulary(said) & only_hidden or hidden_markup.visible(said)[1]:
        return True
    opening = " ".join(step.title.removesuffix("…").split())
    return opening in " ".join(written.split()) and opening not in " ".join(seen.split())


def _vocabulary(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
