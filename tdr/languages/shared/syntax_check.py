"""A tool made from a command that only says whether one file parses."""

import re
from functools import partial

from tdr.languages.shared.check_tool import CheckTool, Complaint


def syntax_check(name: str, command: str, error: str, package: str = "") -> CheckTool:
    """`command` fails on a `$file` that does not parse. The pattern `error` finds its `line` and `message`."""
    script = f"""for file; do said=$({command} 2>&1) || printf '\\0%s\\0%s' "$file" "$said"; done"""
    argv = ("sh", "-c", script, "sh")
    return CheckTool(name=name, shown=name, package=package, argv=argv, read=partial(_read, error))


def _read(error: str, output: str) -> list[Complaint]:
    fields = output.split("\0")[1:]
    complaints = []
    for path, said in zip(fields[::2], fields[1::2], strict=True):
        found = re.search(error, said)
        if not found:
            raise ValueError(said)
        complaints.append(Complaint(path, int(found["line"]), found["message"], is_fatal=True))
    return complaints
