"""Write the generated parts of the manual: the commands from the CLI, and the keys of each file from its schema.

A page asks for a part with the line `<!-- generated: NAME -->`, and the part ends at `<!-- end -->`.
"""

import json
import re
import textwrap
from collections.abc import Callable, Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

from tdr.cli.app import group
from tdr.cluster.server import TemporalServer
from tdr.documents import Json
from tdr.models.config import LOCAL_TIMEOUT, TIMEOUTS, Models
from tdr.settings import Service, Settings
from tdr.stray_keys import resolved
from tdr.task import TaskFile
from tdr.validation import schema

DOCS = Path(__file__).parents[1] / "docs"
_PART = re.compile(r"(?<=<!-- generated: )([\w ]+) -->\n.*?(?=<!-- end -->)", re.DOTALL)
_WITHOUT_BRACES = str.maketrans("", "", "{}")
_PLACEHOLDERS = {"<str>": "TEXT", "<int range>": "N", "<path>": "PATH", "<file>": "FILE"}
_TYPES = {"string": "text", "array": "list", "integer": "whole number", "boolean": "true or false"}


def commands() -> str:
    return "\n".join(_command_sections(group(), "tdr", None))


def _command_sections(command: Any, name: str, parent: Any) -> Iterator[str]:
    context = command.context_class(command, info_name=name, parent=parent)
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    yield f"### {context.command_path}\n\n```text\n{usage.translate(_WITHOUT_BRACES)}\n```\n"
    yield from map(_paragraph, (command.help or "").split("\n\n"))
    shown = [parameter for parameter in command.params if parameter.get_help_record(context)]
    rows = [[f"`{_spelling(parameter, context)}`", _escaped(_meaning(parameter))] for parameter in shown]
    if rows:
        yield _table(["Argument or option", "Meaning"], rows)
    for child in command.list_commands(context) if hasattr(command, "list_commands") else ():
        yield from _command_sections(command.get_command(context, child), child, context)


def _spelling(parameter: Any, context: Any) -> str:
    """The name as `--help` gives it, with a word in place of the name of a type."""
    spelling: str = parameter.get_help_record(context)[0]
    for type_name, word in _PLACEHOLDERS.items():
        is_option = spelling.startswith("-")
        spelling = spelling.replace(type_name, word if is_option else "")
    return spelling.strip()


def _meaning(parameter: Any) -> str:
    """The help text, with the range and the default as sentences."""
    sentences = (parameter.help or "").split()
    least, most = getattr(parameter, "min", None), getattr(parameter, "max", None)
    if least is not None and most is not None:
        sentences.append(f"From {least} to {most}.")
    if type(parameter.default) in (int, float):  # a flag's default, a bool, goes without saying
        sentences.append(f"Default: {parameter.default}.")
    return " ".join(sentences)


def _paragraph(text: str) -> str:
    """Click's mark for lines that must not be wrapped stands before examples."""
    lines = [line.strip() for line in text.strip().splitlines()]
    if lines[:1] == ["\b"]:
        return "\n".join(["```sh", *lines[1:], "```\n"])
    return textwrap.fill(_escaped(" ".join(lines)), 120, break_on_hyphens=False) + "\n"


def settings() -> str:
    values = asdict(Settings())
    defaults = values | {"services.seconds": Service("").seconds}
    defaults |= {f"cluster.{key}": value for key, value in asdict(TemporalServer(address="")).items()}
    defaults["thresholds"] = None
    defaults |= {f"thresholds.{key}": value for key, value in values["thresholds"].items()}
    for section in ("budget", "limits"):
        defaults |= {f"{section}.{key}": values[key] for key in schema("tdr")["properties"][section]["properties"]}
    return _keys("tdr", schema("tdr"), defaults, closed=("layers",))


def models() -> str:
    defaults = {f"timeouts.{role}": seconds for role, seconds in TIMEOUTS.items()}
    defaults["enforceAudit"] = Models.parse({}).enforce_audit
    embedded = f"For the embedded model, each role's timeout is {LOCAL_TIMEOUT} seconds unless you set it.\n"
    return _keys("models", schema("models"), defaults) + "\n" + embedded


def task_fields(written_by_tdr: bool) -> str:
    task = TaskFile.parse({"title": "Any"}, "any")
    defaults = {
        "status": task.status,
        "priority": f"P{task.priority}",
        "max_iterations": task.max_iterations,
        "network": task.network,
    }
    rules = schema("task")["properties"]
    chosen = {key: rule for key, rule in rules.items() if rule.get("readOnly", False) == written_by_tdr}
    return _keys("task", {"properties": chosen}, defaults)


def definition(name: str, part: str) -> str:
    return _keys(name, schema(name)["$defs"][part], {})


def _keys(name: str, rule: Json, defaults: Json, closed: tuple[str, ...] = ()) -> str:
    """A table of an object's keys, and of the keys within each that is not `closed`."""
    rows = []
    for key, own in _walk(rule, ""):
        full = resolved(own, schema(name)) | own
        is_inside_closed = key.rpartition(".")[0] in closed
        if not is_inside_closed and key != "api_key":  # that key exists only to be refused
            rows.append([f"`{key}`", _type(full), _default(defaults.get(key)), _escaped(full["description"])])
    columns = [["Key", "Value", "Default", "Meaning"], *rows]
    filled = [index for index in range(4) if any(row[index] for row in rows)]
    header, *body = [[row[index] for index in filled] for row in columns]
    return _table(header, body)


def _walk(rule: Json, prefix: str) -> Iterator[tuple[str, Json]]:
    properties = rule.get("properties") or rule.get("items", {}).get("properties", {})
    for key, inner in properties.items():
        yield prefix + key, inner
        yield from _walk(inner, f"{prefix}{key}.")


def _type(rule: Json) -> str:
    if "enum" in rule:
        return ", ".join(f"`{choice}`" for choice in rule["enum"])
    declared = rule.get("type", [])
    names = [declared] if isinstance(declared, str) else declared
    return " or ".join(_TYPES.get(name, name) for name in names)


def _default(value: object) -> str:
    return "" if value in (None, "", (), {}) else f"`{json.dumps(value)}`"


def _escaped(text: str) -> str:
    return re.sub(r"[*<\[\]]", r"\\\g<0>", text).replace("\\<", "&lt;")


def _table(header: list[str], rows: list[list[str]]) -> str:
    lines = []
    for row in (header, ["---"] * len(header), *rows):
        cells = [cell.replace("|", "\\|") for cell in row]
        lines.append(f"| {' | '.join(cells)} |\n")
    return "".join(lines)


PARTS: dict[str, Callable[[], str]] = {
    "commands": commands,
    "settings": settings,
    "models": models,
    "one model": lambda: definition("models", "model"),
    "task fields": lambda: task_fields(written_by_tdr=False),
    "written task fields": lambda: task_fields(written_by_tdr=True),
    "eval suite": lambda: _keys("suite", schema("suite"), {}),
    "eval case": lambda: definition("suite", "case"),
    "eval condition": lambda: definition("suite", "condition"),
}


def refreshed(page: str) -> str:
    """The page's text with each generated part as the code gives it now."""
    return _PART.sub(lambda found: f"{found[1]} -->\n\n{PARTS[found[1]]()}\n", page)


if __name__ == "__main__":
    for file in DOCS.rglob("*.md"):
        file.write_text(refreshed(file.read_text()))
