"""Making typer's completion take effect in zsh, which ships a completion for another program named `tdr`."""

from pathlib import Path

_CLAIM = b"source ~/.zfunc/_tdr  # zsh's own _devtodo would otherwise complete tdr\n"


def claim_name_in_zsh(user_home: Path) -> None:
    settings = user_home / ".zshrc"
    if (user_home / ".zfunc/_tdr").exists() and settings.exists() and _CLAIM not in settings.read_bytes():
        with settings.open("ab") as file:
            file.write(b"\n" + _CLAIM)
