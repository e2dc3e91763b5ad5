"""What a sandboxed command may connect to, and the proxy that holds it to that."""

from tdr.sandbox.network.policy import NO_NETWORK, Network
from tdr.sandbox.network.refusals import RefusedConnection

__all__ = ["NO_NETWORK", "Network", "RefusedConnection"]
