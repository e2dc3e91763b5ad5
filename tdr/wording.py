"""Small pieces of text that many messages share."""

import time

from tdr.task import TaskId
from tdr.text import shell_word


def command(verb: str, task_id: TaskId, *options: str) -> str:
    """A `tdr` command that a person can paste, whatever the task's id holds."""
    name = str(task_id)
    if name.startswith("-"):
        return " ".join(["tdr", verb, *options, "--", shell_word(name)])
    return " ".join(["tdr", verb, shell_word(name), *options])


def dollars(usd: float | None) -> str:
    """A cost, which is None where a model's price is unknown."""
    if usd is None:
        return "unknown"
    if 0 < usd < 0.1:
        return f"${usd:,.4f}"
    return f"${usd:,.2f}"


def until(moment: float | None) -> str:
    """The words for a pause that ends at a Unix time. They are empty for a pause with no end."""
    if not moment:
        return ""
    return time.strftime(" until %a %d %b %H:%M", time.localtime(moment))
