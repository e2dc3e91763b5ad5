"""Import WorkingHome from its own module."""

from tdr.service.working_home import WorkingHome as OpenHome

__all__ = ["OpenHome"]
