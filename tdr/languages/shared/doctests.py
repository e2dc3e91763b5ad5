"""Examples that start with `>>>`, which a runner may check in documents as well as in code."""

import re
from typing import NamedTuple

from tdr.languages.diff import FileDiff
from tdr.languages.meaning import functions_in, same_meaning

_EXAMPLE = re.compile(r"^ *>>> (.*)\n((?: *(?!>>>|\"\"\"|''')\S.*\n)*)", re.MULTILINE)


class _Example(NamedTuple):
    call: str
    result: tuple[str, ...]  # its words


def rewritten_doctest(file: FileDiff) -> str:
    """How an old example is changed, skipped or dropped; empty if all are kept."""
    old, new = _examples(file.old_text), _examples(file.new_text)
    gone, added = old - new, new - old
    gone_calls = {example.call for example in gone}
    added_calls = {example.call for example in added}
    changed = gone_calls & added_calls
    if changed:
        return f"now expects another result of the doctest `{min(changed)}`"
    skipped = gone_calls & {_without_options(call) for call in added_calls if "+SKIP" in call}
    if skipped:
        return f"now skips the doctest `{min(skipped)}`"
    dropped = _dropped_calls(gone, file)
    if dropped and not added and not same_meaning(file):
        return f"no longer has the doctest `{min(dropped)}`"
    return ""


def _examples(text: str) -> set[_Example]:
    found = _EXAMPLE.findall(text.replace("\r", ""))
    return {_Example(call.strip(), tuple(result.split())) for call, result in found}


def _without_options(call: str) -> str:
    return call.partition("# doctest")[0].strip()


def _dropped_calls(gone: set[_Example], file: FileDiff) -> list[str]:
    """Of the examples that checked a function which is still there. An example may go with its function."""
    names = [function.name.rpartition("::")[2] for function in functions_in(file, file.new)]
    checked = (example.call for example in gone if example.result)
    return [call for call in checked if any(f"{name}(" in call for name in names)]
