"""Every process that runs repository code or a model's output goes through `Sandbox.run`."""

from tdr.sandbox.network import NO_NETWORK, Network, RefusedConnection
from tdr.sandbox.process import CommandKilled, ProcessLimits, ProcessResult
from tdr.sandbox.sandbox import Sandbox

__all__ = ["NO_NETWORK", "CommandKilled", "Network", "ProcessLimits", "ProcessResult", "RefusedConnection", "Sandbox"]
