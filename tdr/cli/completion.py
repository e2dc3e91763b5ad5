"""Making typer's completion take effect in zsh, which ships a completion for another program named `tdr`."""

from pathlib import Path
from typing import Any

from typer.core import TyperGroup

_CLAIM = b"source ~/.zfunc/_tdr  # zsh's own _devtodo would otherwise complete tdr\n"


class Commands(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        installing = "--install-completion" in args and not ctx.resilient_parsing
        try:
            return super().parse_args(ctx, args)
        except SystemExit as end:  # how typer ends once it has installed
            if installing and not end.code:
                _claim(Path.home())
            raise


def _claim(home: Path) -> None:
    settings = home / ".zshrc"
    if (home / ".zfunc/_tdr").exists() and settings.exists() and _CLAIM not in settings.read_bytes():
        with settings.open("ab") as file:
            file.write(b"\n" + _CLAIM)
