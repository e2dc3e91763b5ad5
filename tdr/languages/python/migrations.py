"""Django's migrations."""

import ast

from tdr.languages.diff import FileDiff
from tdr.languages.python.syntax import last_name, parse

_DATA_STEPS = ("RunPython", "RunSQL")


class DjangoMigrations:
    def one_way_steps(self, file: FileDiff) -> list[int]:
        module = parse(file.new) if "migrations/" in file.path else None
        if not module:
            return []
        steps = [node for node in ast.walk(module) if isinstance(node, ast.Call) and last_name(node) in _DATA_STEPS]
        return [step.lineno for step in steps if step.lineno in file.lines and not _has_reverse(step)]


def _has_reverse(step: ast.Call) -> bool:
    named = [keyword.arg or "" for keyword in step.keywords]
    return len(step.args) > 1 or any(name.startswith("reverse_") for name in named)
