"""Writing the SPEC's page from the Reviewer's reply.

A model's text cannot start a section there, and it reads the same whether the page is shown raw or rendered.
"""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from tdr.documents import Json
from tdr.roles.prompts import fenced
from tdr.roles.replies import as_list, as_text
from tdr.text import one_line, plain

_CODE_SPAN = re.compile(r"(?<![`\\])`[^`\n]+`(?!`)")
_MARKUP = re.compile(r"[<\[*`\\~$|]|&\S+;|(?<![^\W_])_|_(?![^\W_])")  # what any viewer may take for markup
_WORDS_FOR_NOTHING = re.compile(
    r"(?i)(none([.,;]? .*)?|n/?a|no|no new .*|not (needed|applicable).*|.*standard library.*|无|無|-|"
    r"(.* )?stdlib(-only|[.,;]? .*)?|)\.?"
)
_BETWEEN_ENTRIES = re.compile(r",\s+(?![<>=!~])|\n")  # a comma may also stand between two bounds of a version
_BEFORE_REASON = re.compile(r": | [-–—] | \(")
_NAME_KEYS = ("name", "package", "path")
_SHORTEST_WAIVER = 16  # characters of its reason


class ListEntry(NamedTuple):
    name: str
    reason: str


def render_spec(
    reply: Json, title: str, tier: int, why: str, own_tests: Sequence[str], allow: Sequence[str] = ()
) -> str:
    """`why` explains the tier if the reply does not. `own_tests` and `allow` are the task's."""
    approach = f"{as_text(reply.get('approach'))}\n\n{as_text(reply.get('instructions'))}"
    sections = {
        "Tier": _quote(f"Tier {tier}. {as_text(reply.get('why')) or why}"),
        "Scenarios": _own_tests(own_tests) if own_tests else _scenarios(reply.get("scenarios")),
        "Must not": "\n".join(f"- {_line(item)}" for item in as_list(reply.get("must_not"))),
        "Paths that may change": _paths(names_with_reasons(reply.get("allow")), allow),
        "New dependencies": _list(names_with_reasons(reply.get("dependencies"))),
        "Approach and instructions": _quote(approach),
    }
    if tier == 3:
        sections |= _risk_sections(reply)
    command = as_text(reply.get("run"))
    if command:
        sections["How to run it"] = _block(command)
    body = "".join(f"\n## {heading}\n\n{text or 'None.'}\n" for heading, text in sections.items())
    return f"# SPEC: {_line(title)}\n{body}"


def names_with_reasons(value: Any) -> list[ListEntry]:
    """Names with their reasons, from any form that models give a list in. Words for "nothing" are dropped."""
    if isinstance(value, str):
        value = _BETWEEN_ENTRIES.split(value)
    elif isinstance(value, dict) and value.keys().isdisjoint(_NAME_KEYS):
        value = [{"name": name, "reason": reason} for name, reason in value.items()]
    found = []
    for item in as_list(value):
        name, reason = _from_object(item) if isinstance(item, dict) else _from_text(as_text(item))
        if not _WORDS_FOR_NOTHING.fullmatch(name):
            found.append(ListEntry(one_line(name, 300).replace("`", ""), reason.removesuffix(")")))
    return found


def _from_object(item: Json) -> ListEntry:
    names = [item[key] for key in _NAME_KEYS if key in item] or [item]
    name, version = as_text(names[0]), as_text(item.get("version"))
    if version[:1].isdigit():
        name += f"=={version}"
    elif version.startswith(tuple("<>=~!")):
        name += version
    return ListEntry(name, as_text(item.get("reason") or item.get("why")))


def _from_text(item: str) -> ListEntry:
    name, *reason = _BEFORE_REASON.split(item, maxsplit=1)
    return ListEntry(name, "".join(reason))


def _risk_sections(reply: Json) -> dict[str, str]:
    sections = {
        "Failure modes": _scenarios(reply.get("failure_modes")),
        "Rollback": _quote(as_text(reply.get("rollback")) or "Revert the commit with `tdr revert`."),
    }
    reason = as_text(reply.get("waive_properties"))
    is_copied = reason.startswith("leave out")  # from the example in the prompt
    if len(reason) >= _SHORTEST_WAIVER and not is_copied and not _WORDS_FOR_NOTHING.fullmatch(reason):
        sections["Waived"] = f"- `properties`: {_line(reason)}"
    return sections


def _own_tests(names: Sequence[str]) -> str:
    return "The task's own tests:\n\n" + "\n".join(f"> {_line(name)}" for name in names)


def _paths(allowed: Sequence[ListEntry], task_allows: Sequence[str]) -> str:
    if task_allows:
        globs = ", ".join(f"`{glob}`" for glob in task_allows)
        return f"{_list(allowed)}\n\nThe task allows only: {_line(globs)}".strip()
    return _list(allowed) or "Any that are not protected."


def _scenarios(value: Any) -> str:
    return "\n\n".join(map(_scenario, as_list(value)))


def _scenario(item: Any) -> str:
    if not isinstance(item, dict):
        item = {"name": item}
    rows = [f"### {_line(item.get('name') or item.get('mode') or item)}\n"]
    for label in ("Given", "Expect"):
        text = plain(as_text(item.get(label.lower())))
        if "`" in text or "\n" in text:
            rows.append(f"- {label}:\n{_block(text)}")
        elif text:
            rows.append(f"- {label}: `{text}`")
    return "\n".join(rows).rstrip()


def _list(listed: Sequence[ListEntry]) -> str:
    rows = []
    for name, reason in listed:
        rows.append(f"- `{name}`")
        if reason:
            rows[-1] += f": {_line(reason)}"
    return "\n".join(rows)


def _line(value: Any) -> str:
    """On one line, and in a code span if Markdown would alter it."""
    text = " ".join(plain(as_text(value)).split())
    if _is_plain(text):
        return text
    ticks = "`" * (1 + max(map(len, re.findall("`+", text)), default=0))
    return f"{ticks} {text} {ticks}"


def _quote(text: str) -> str:
    text = plain(text).strip()
    if not _is_plain(text):
        text = fenced(text)
    return "\n".join(f"> {line}".rstrip() for line in text.splitlines())


def _block(text: str) -> str:
    return "\n".join(f"  {line}" for line in fenced(plain(text)).splitlines())


def _is_plain(text: str) -> bool:
    """Whether Markdown shows it as it is typed."""
    return not _MARKUP.search(_CODE_SPAN.sub("", text))
