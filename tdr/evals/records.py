"""What a run stores. The field names are keys of `manifest.json` and `events.log`, so none may be renamed."""

import msgspec


class Acceptance(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What would count as good enough: a suite's "accept". None sets no bar."""

    min_right: int | float | None = None
    max_false_passes: int | None = None
    max_false_blocks: int | None = None
    max_regressions: int | None = None
    max_cost_usd: int | float | None = None
    conditions: list[str] | None = None  # those that are held to it; by default, all

    @property
    def sets_a_bar(self) -> bool:
        """Whether it can be checked with no earlier run to compare with."""
        bars = (self.min_right, self.max_false_passes, self.max_false_blocks, self.max_cost_usd)
        return any(bar is not None for bar in bars)


class RunManifest(msgspec.Struct, frozen=True, kw_only=True):
    """Written before the first trial, so that the test and its bar cannot be chosen after the results."""

    version: int = 1
    suite: str
    started: str
    conditions: list[str]
    repeats: int
    accept: Acceptance
    inputs: dict[str, str]  # by condition: a hash of all that is under test
    keys: dict[str, str]  # by case: the hash of its answer key


class TrialResult(msgspec.Struct, frozen=True, kw_only=True):
    case: str
    condition: str
    repeat: int
    right: bool | None  # by the answer key; None with an error
    passed: bool | None  # by the gate, which is the verifier or the case's contract; None with an error
    error: str  # why the trial says nothing about its condition
    faults: list[str]  # what the key found wrong
    reason: str  # why the gate did not pass it
    flow: str
    rejected: int  # attempts
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    models: list[str]
    route: list[str]  # each role with its model, in the order of their first calls
    calls: int
    cost_usd: float | None
    seconds: float
    transcript: str  # its path, from the run's folder

    @property
    def trial(self) -> tuple[str, str, int]:
        return self.case, self.condition, self.repeat


class LoggedResult(TrialResult, frozen=True, kw_only=True):
    timestamp: str
