"""A task that came from an issue says only what a reader of that issue saw."""

import re
from dataclasses import dataclass
from functools import lru_cache

from tdr.text import one_line


@dataclass(frozen=True)
class Words:
    title: str  # on one line; empty if nothing at all is visible
    text: str  # the title and the body
    left_out: tuple[str, ...]  # the kinds of hidden text that the issue had


@lru_cache(maxsize=32)  # a running task's file is read several times a second
def words(title: str, body: str) -> Words:
    """Each part is read alone, so that no markup in the title changes how the body reads."""
    from tdr import hidden_markup  # slow to import, and few tasks come from issues

    title, in_title = hidden_markup.visible(" ".join(title.split()))
    body, in_body = hidden_markup.visible(body)
    body = body.rstrip().lstrip("\n")
    text = f"{title.strip()}\n\n{body}".strip()
    return Words(one_line(title.strip() or text, 200), text, tuple(dict.fromkeys([*in_title, *in_body])))


def notice(left_out: tuple[str, ...]) -> str:
    return f"Hidden text of the issue was left out, and no model is given it: {'; '.join(left_out)}."


def words_of_task(title: str, description: str) -> Words:
    """From a task file that an issue gave, whose description may repeat its title."""
    first, _, rest = description.partition("\n\n")
    if "\n" not in first and one_line(first, 200) == title:
        return words(first, rest)
    if one_line(description, 200) == title:  # the issue had no title
        return words("", description)
    return words(title, description)


def is_hidden_step(title: str, description: str, written: str, seen: str) -> bool:
    """The planner makes steps of the items of a list, and those may have stood in a comment."""
    from tdr import hidden_markup  # slow to import, and few tasks come from issues

    said = f"{title}\n{description}"
    only_hidden = _vocabulary(written) - _vocabulary(seen)
    if _vocabulary(said) & only_hidden or hidden_markup.visible(said)[1]:
        return True
    opening = " ".join(title.removesuffix("…").split())
    return opening in " ".join(written.split()) and opening not in " ".join(seen.split())


def _vocabulary(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))
