"""Every process that runs repository code or a model's output goes through `Sandbox.run`.

The names here are imported on first use, so that those who only need `scratch` or `threads` start quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tdr.sandbox.network import NO_NETWORK, Network, RefusedConnection
    from tdr.sandbox.process import CommandKilled, ProcessLimits, ProcessResult
    from tdr.sandbox.sandbox import Sandbox

__all__ = ["NO_NETWORK", "CommandKilled", "Network", "ProcessLimits", "ProcessResult", "RefusedConnection", "Sandbox"]

_MODULE_OF = {
    "NO_NETWORK": "network",
    "Network": "network",
    "RefusedConnection": "network",
    "CommandKilled": "process",
    "ProcessLimits": "process",
    "ProcessResult": "process",
    "Sandbox": "sandbox",
}


if not TYPE_CHECKING:  # a type checker would take any misspelt name for one of these

    def __getattr__(name: str) -> object:
        if name not in _MODULE_OF:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(f"{__name__}.{_MODULE_OF[name]}"), name)
