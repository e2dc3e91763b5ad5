"""What a layer is, and what it gives back."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from enum import IntEnum, auto
from typing import Any

from tdr.documents import Json
from tdr.findings import Finding


@dataclass(frozen=True, kw_only=True)
class LayerReport:
    """With no findings the layer has passed. `command` and `figures` must come out the same when run again."""

    findings: list[Finding] = field(default_factory=list)
    decides: bool = True  # False if it could not have failed, so that it has only reported
    command: str = ""
    figures: Json = field(default_factory=dict)  # flat: names to numbers or short words
    notes: list[str] = field(default_factory=list)
    details: Any = field(default_factory=dict)  # a dataclass, as in `details`; evidence.json stores its fields
    tools: dict[str, str] = field(default_factory=dict)  # name to version


class Stage(IntEnum):
    """The layers of one stage run at once. Inside a task, a rejection spares the later stages."""

    READING = auto()  # runs nothing, but to measure an edit of old tests
    TESTING = auto()  # needs about one run of the suite
    STRESSING = auto()  # runs the tests many times


@dataclass(frozen=True, kw_only=True)
class Layer:
    """Its name is its module's. `check` names what it needs in its parameters, from among the fields of `Needs`."""

    tier: int  # the lowest at which it runs
    stage: Stage
    check: Callable[..., Awaitable[LayerReport]]
    uses_packages: bool = False  # what it finds may be put right by installing the packages that the change asks for
    per_project: bool = False  # it is called for each project, with paths from that project's root
