"""What all calls of one model for one role have in common."""

from dataclasses import dataclass

from tdr.models.account import Account
from tdr.models.limits import ModelLimits
from tdr.models.meter import Meter
from tdr.models.spec import ModelSpec


@dataclass(frozen=True, kw_only=True)
class CallContext:
    spec: ModelSpec
    limits: ModelLimits
    role: str
    task_id: str | int
    seconds: float  # the longest silence; for an agent, the whole run
    meter: Meter
    account: Account
