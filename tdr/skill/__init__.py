"""Installing the Agent Skill that lets a person say "use TDR to ..." in chat."""

import hashlib
import os
import shlex
import sys
from pathlib import Path
from typing import Literal

from tdr.documents import write_atomic
from tdr.errors import InputError
from tdr.home import repository_root

Result = Literal["installed", "updated", "current", "edited", "replaced"]


def folders(*, user: bool) -> list[Path]:
    """Where agents look for skills: this repository's folders, or the user's."""
    root = Path.home() if user else repository_root(Path.cwd()) or Path.cwd()
    claude = os.environ.get("CLAUDE_CONFIG_DIR") if user else None
    return [Path(claude or root / ".claude") / "skills", root / ".agents/skills"]


def page(home: Path | None = None) -> str:
    """SKILL.md, naming this very TDR: an agent's shell may not have it on PATH."""
    command = shlex.join([sys.executable, "-P", "-m", "tdr", *(["--home", str(home)] if home else [])])
    return _sealed(Path(__file__).with_name("SKILL.md").read_text(encoding="utf-8").replace("{command}", command))


def install(folder: Path, text: str, *, force: bool = False) -> tuple[Path, Result]:
    """Write `folder/tdr/SKILL.md`. A copy that a person has edited stays, or with `force` is backed up."""
    file = folder / "tdr/SKILL.md"
    if blocker := next((parent for parent in file.parents if parent.is_file()), None):
        raise InputError(f"{blocker} is a file, so the skill cannot go there. Name a folder with --dir.")
    old = file.read_text(encoding="utf-8-sig", errors="replace") if file.exists() else None
    if old == text:
        return file, "current"
    edited = old is not None and old != _sealed(old.rpartition("\n<!-- ")[0])
    if edited and not force:
        return file, "edited"
    if edited:
        content = file.read_bytes()
        write_atomic(file.with_name(f"SKILL.md.{hashlib.sha256(content).hexdigest()[:8]}.bak"), content)
    write_atomic(file, text)
    return file, "replaced" if edited else "installed" if old is None else "updated"


def _sealed(text: str) -> str:
    """With a last line by which any later TDR can tell its own copy from an edited one."""
    return f"{text}\n<!-- tdr skill 1 {hashlib.sha256(text.encode(errors='replace')).hexdigest()[:16]} -->\n"
