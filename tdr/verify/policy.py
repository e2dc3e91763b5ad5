"""What a change is judged by."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tdr.languages.results import file_of, names
from tdr.settings import Settings
from tdr.task import Kind


@dataclass(frozen=True, kw_only=True)
class Policy:
    settings: Settings = field(default_factory=Settings)  # the home's over the base's; never the candidate's
    tier: int = 2
    kind: Kind | None = None
    allow: tuple[str, ...] = ()  # globs of the only paths that may change; none means any
    narrow: tuple[str, ...] = ()  # a SPEC's globs, which a changed path must match too, unless it is a new test
    unprotect: tuple[str, ...] = ()
    frozen: Mapping[str, str] = field(default_factory=dict)  # acceptance tests: path to the blob id it must have
    required: tuple[str, ...] = ()  # paths or test ids that must run and pass
    holdout: Mapping[str, str] = field(default_factory=dict)  # path to content; only ever in a private tree
    dependencies: tuple[str, ...] = ()  # approved requirements
    network: bool = False
    waive: tuple[str, ...] = ()  # layers that an approved SPEC waives
    equivalent: Mapping[str, str] = field(default_factory=dict)  # dismissed mutants: id to reason
    cleared: tuple[str, ...] = ()  # ids or texts of the suspicions that an Auditor or a person has cleared
    home: str = ""  # for the reproduce command: the home that gave the settings,
    holdout_file: str = ""  # and the task file that holds the held-out tests
    stop_early: bool = False  # inside a task: stop at the first rejection

    @property
    def acceptance_files(self) -> list[str]:
        """The paths of the required and the frozen tests."""
        return [*map(file_of, self.required), *self.frozen]

    @property
    def has_acceptance_tests(self) -> bool:
        """Frozen or held-out ones, which the base does not have."""
        return bool(self.frozen or self.holdout)

    def must_pass(self, test: str) -> bool:
        """Whether a test is required, or is in a frozen file."""
        return any(names(name, test) for name in (*self.required, *self.frozen))
