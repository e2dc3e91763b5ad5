"""The ways to confine a command, one file each. `backend.py` has the protocol, and `registry.py` the list."""
