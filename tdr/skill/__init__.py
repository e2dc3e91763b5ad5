"""Installing the Agent Skill that lets a person say "use TDR to ..." in chat."""

import hashlib
import os
import shlex
import sys
from pathlib import Path
from typing import Literal

from tdr.atomic import write_atomic
from tdr.encoding import encode, read_text
from tdr.errors import InputError
from tdr.home import repository_root

Result = Literal["installed", "updated", "current", "edited", "replaced"]


def folders(*, user: bool) -> list[Path]:
    """Where agents look for skills: this repository's folders, or the user's."""
    if user:
        claude = os.environ.get("CLAUDE_CONFIG_DIR") or Path.home() / ".claude"
        return [Path(claude, "skills"), Path.home() / ".agents/skills"]
    root = repository_root(Path.cwd()) or Path.cwd()
    return [root / ".claude/skills", root / ".agents/skills"]


def page(home: Path | None = None) -> str:
    """SKILL.md, naming this very TDR: an agent's shell may not have it on PATH."""
    command = [sys.executable, "-P", "-m", "tdr"]
    if home:
        command += ["--home", str(home)]
    template = read_text(Path(__file__).with_name("SKILL.md"))
    return _sealed(template.replace("{command}", shlex.join(command)))


def install_skill(folder: Path, text: str, *, force: bool = False) -> tuple[Path, Result]:
    """Write `folder/tdr/SKILL.md`. A copy that a person has edited stays, or with `force` is backed up."""
    file = folder / "tdr/SKILL.md"
    for parent in file.parents:
        if parent.is_file():
            raise InputError(f"{parent} is a file, so the skill cannot go there. Name a folder with --dir.")
    result = _outcome(file, text, force)
    if result == "replaced":
        content = file.read_bytes()
        write_atomic(file.with_name(f"SKILL.md.{hashlib.sha256(content).hexdigest()[:8]}.bak"), content)
    if result not in ("current", "edited"):
        write_atomic(file, text)
    return file, result


def _outcome(file: Path, text: str, force: bool) -> Result:
    if not file.exists():
        return "installed"
    old = read_text(file)
    if old == text:
        return "current"
    if old == _sealed(old.rpartition("\n<!-- ")[0]):
        return "updated"
    return "replaced" if force else "edited"


def _sealed(text: str) -> str:
    """With a last line by which any later TDR can tell its own copy from an edited one."""
    return f"{text}\n<!-- tdr skill 1 {hashlib.sha256(encode(text)).hexdigest()[:16]} -->\n"
