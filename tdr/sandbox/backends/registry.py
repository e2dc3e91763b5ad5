"""Every backend, strongest first. `Sandbox.open` takes the first one that works."""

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
