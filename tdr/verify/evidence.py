"""The verifier's result, and its stored form `evidence.json`."""

from dataclasses import asdict, dataclass, field
from enum import StrEnum
from typing import Self

from tdr.documents import Json, check_version
from tdr.redaction import redact_data

VERSION = 1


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
    """One fault, in words that an Executor can act on."""

    layer: str
    message: str


@dataclass(frozen=True, kw_only=True)
class LayerResult:
    name: str
    status: LayerStatus
    command: str = ""
    figures: Json = field(default_factory=dict)
    seconds: float = 0
    reason: str = ""  # why it did not run
    notes: list[str] = field(default_factory=list)
    details: Json = field(default_factory=dict)  # such as survivors and uncovered lines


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
    tests: dict[str, str] = field(default_factory=dict)  # each new or required test's id to its outcome
    tools: dict[str, str] = field(default_factory=dict)
    sandbox: str = ""
    reproduce: str = ""

    def layer(self, name: str) -> LayerResult | None:
        return next((layer for layer in self.layers if layer.name == name), None)

    def as_json(self) -> Json:
        return {"version": VERSION} | asdict(self)

    def redacted(self) -> Self:
        return self.from_json(redact_data(self.as_json()))

    @classmethod
    def from_json(cls, data: Json) -> Self:
        check_version(data, VERSION, "evidence.json")
        fields = {key: value for key, value in data.items() if key in cls.__dataclass_fields__}
        fields["verdict"] = Verdict(data["verdict"])
        fields["reasons"] = [Reason(**reason) for reason in data["reasons"]]
        fields["layers"] = [LayerResult(**layer | {"status": LayerStatus(layer["status"])}) for layer in data["layers"]]
        return cls(**fields)
