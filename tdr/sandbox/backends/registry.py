"""Every backend, strongest first. `Sandbox.open` takes the first one that works."""

from tdr.errors import InputError
from tdr.sandbox.backends.backend import Backend
from tdr.sandbox.backends.bubblewrap import Bubblewrap
from tdr.sandbox.backends.landlock import Landlock
from tdr.sandbox.backends.landlock_in_namespaces import LandlockInNamespaces
from tdr.sandbox.backends.unconfined import Unconfined

BACKENDS: list[Backend] = [
    Bubblewrap(),
    LandlockInNamespaces(),
    Landlock(),
    Unconfined(),
]

_ALIASES = {"bwrap": "bubblewrap"}


def backends_for(choice: str) -> list[Backend]:
    """Those that a value of the setting "sandbox" stands for. Raises InputError if it names no level."""
    level = choice.strip().lower()
    if level == "auto":
        return [backend for backend in BACKENDS if backend.capabilities.confined_files]
    chosen = [backend for backend in BACKENDS if backend.level == _ALIASES.get(level, level)]
    if not chosen:
        *others, last = dict.fromkeys(f'"{backend.level}"' for backend in BACKENDS)
        raise InputError(f'There is no sandbox {choice!r}. Choose "auto", {", ".join(others)} or {last}.')
    return chosen
