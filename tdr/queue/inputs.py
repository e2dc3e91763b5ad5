"""Reading the files that a task points to, so that its job is self-contained."""

import os
from collections.abc import Sequence
from pathlib import Path

from tdr.encoding import read_text
from tdr.errors import InputError
from tdr.redaction import learn_file, redact

MAX_CHARACTERS = 100_000


def references(names: Sequence[str], folders: Sequence[Path]) -> dict[str, str]:
    """Those that exist on this machine, relative to the first of `folders` that has them."""
    files = {name: _find(name, folders) for name in names}
    return {name: _text(file) for name, file in files.items() if file}


def skills(names: Sequence[str], folders: Sequence[Path]) -> dict[str, str]:
    """Each Agent Skill's SKILL.md, by the path of its folder or by its name in a usual place."""
    places = list(folders)
    for folder in folders:
        places += [folder / ".agents/skills", folder / ".claude/skills"]
    found = {}
    for name in names:
        file = _find(f"{name.removesuffix('SKILL.md')}/SKILL.md", places)
        if not file:
            raise InputError(f'"skills" names {name}, but there is no SKILL.md in it. Give the path of its folder.')
        found[name] = _text(file)
    return found


def _find(name: str, folders: Sequence[Path]) -> Path | None:
    if not name.isprintable():
        return None
    for folder in folders:
        path = folder / os.path.expanduser(name)
        if os.path.isfile(path) and os.access(path, os.R_OK):
            return path
    return None


def _text(file: Path) -> str:
    if file.name.startswith(".env") or file.suffix == ".env":
        learn_file(file)
    text = read_text(file, MAX_CHARACTERS + 1)
    if len(text) > MAX_CHARACTERS:
        raise InputError(
            f"{file} has over {MAX_CHARACTERS:,} characters, the limit for a reference file or a skill. "
            "Shorten it, or commit it to the repository, where a model can search it."
        )
    return redact(text)
