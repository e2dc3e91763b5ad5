"""The verifier's result, and its stored form `evidence.json`. A key may be added to that file, but never renamed."""

import json
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple, Self, TypeVar

import msgspec

from tdr.documents import Json, check_version
from tdr.errors import InputError
from tdr.findings import Mender
from tdr.redaction import redact_data
from tdr.verify.details import LAYER_OF, BoundaryDetails, CoverageDetails, MutationDetails, RunnersDetails, SuiteDetails

VERSION = 1

D = TypeVar("D")


class Verdict(StrEnum):
    ACCEPTED = "accepted"
    REJECTED = "rejected"
    NEEDS_APPROVAL = "needs_approval"  # the only faults are ones that a person may allow
    INCONCLUSIVE = "inconclusive"  # something could not be checked


class LayerStatus(StrEnum):
    PASSED = "passed"
    FAILED = "failed"
    REPORTED = "reported"  # it measured something, and had no bar to judge that by
    NOT_APPLICABLE = "not_applicable"
    UNAVAILABLE = "unavailable"


@dataclass(frozen=True)
class Reason:
    """One fault, in words that an Executor can act on. The fields after `message` are those of its `Finding`."""

    layer: str
    message: str
    kind: str = ""  # "unavailable" for a layer that could not run
    path: str = ""
    line: int = 0
    subject: str = ""
    mender: Mender = Mender.EXECUTOR


@dataclass(frozen=True, kw_only=True)
class LayerResult:
    name: str
    status: LayerStatus
    command: str = ""
    figures: Json = field(default_factory=dict)
    seconds: float = 0
    reason: str = ""  # why it did not run
    notes: list[str] = field(default_factory=list)
    details: Json = field(default_factory=dict)  # as stored; `Evidence.mutation` and its like give them typed

    @property
    def ran(self) -> bool:
        return self.status not in (LayerStatus.NOT_APPLICABLE, LayerStatus.UNAVAILABLE)

    @property
    def figures_text(self) -> str:
        """Such as "passed 12, passed on base 10"."""
        return ", ".join(f"{name.replace('_', ' ')} {value}" for name, value in self.figures.items())


class ProjectRow(NamedTuple):
    root: str
    ran: bool  # its tests
    why: str


@dataclass(frozen=True, kw_only=True)
class Evidence:
    verdict: Verdict
    base: str
    candidate: str
    tree: str
    tier: int
    reasons: list[Reason]
    layers: list[LayerResult]
    protected: list[str] = field(default_factory=list)  # altered protected paths, which an approval would unprotect
    dependencies: list[str] = field(default_factory=list)  # added requirements that are not approved
    suspicions: list[str] = field(default_factory=list)  # what an Auditor, or with none a person, must clear
    suspicion_ids: list[str] = field(default_factory=list)  # in the same order
    tests: dict[str, str] = field(default_factory=dict)  # each new or required test's id to its outcome
    projects: list[ProjectRow] = field(default_factory=list)  # none if the repository is one project, at its top
    tools: dict[str, str] = field(default_factory=dict)
    sandbox: str = ""
    reproduce: str = ""

    def layer(self, name: str) -> LayerResult | None:
        for layer in self.layers:
            if layer.name == name:
                return layer
        return None

    @property
    def boundary(self) -> BoundaryDetails:
        return self._details(BoundaryDetails)

    @property
    def suite(self) -> SuiteDetails:
        return self._details(SuiteDetails)

    @property
    def runners(self) -> RunnersDetails:
        return self._details(RunnersDetails)

    @property
    def coverage(self) -> CoverageDetails:
        return self._details(CoverageDetails)

    @property
    def mutation(self) -> MutationDetails:
        return self._details(MutationDetails)

    def _details(self, shape: type[D]) -> D:
        """Empty if the layer did not run."""
        layer = self.layer(LAYER_OF[shape])
        return msgspec.convert(layer.details if layer else {}, shape)

    @property
    def mender(self) -> Mender:
        """Who acts next on a change that is not accepted. The code is mended before its tests are made stronger."""
        asked = {reason.mender for reason in self.reasons}
        for mender in (Mender.EXECUTOR, Mender.REVIEWER):
            if mender in asked:
                return mender
        return Mender.PERSON

    @property
    def to_clear(self) -> list[str]:
        """What `Policy.cleared` must hold to clear the suspicions: their ids, or their texts if none were stored."""
        return self.suspicion_ids or self.suspicions

    def as_json(self) -> Json:
        """The content of evidence.json, equal to what is read back from that file."""
        fields: Json = json.loads(json.dumps(msgspec.to_builtins(self)))  # `to_builtins` alone would keep tuples
        return {"version": VERSION} | fields

    @classmethod
    def from_json(cls, data: Json) -> Self:
        check_version(data, VERSION, "evidence.json")
        try:
            evidence = msgspec.convert(data, cls)
            for shape in LAYER_OF:  # so that damage shows here, and not wherever the details are first used
                evidence._details(shape)
        except msgspec.ValidationError as error:
            raise InputError(f"evidence.json is damaged: {error}. Verify the change again.") from None
        return evidence

    def redacted(self) -> Self:
        return self.from_json(redact_data(self.as_json()))
