"""Errors that a person can act on. Front doors print the message and exit with its status."""


class TdrError(Exception):
    """The message says what happened, to which file or task, and the command that helps."""

    exit_status = 1


class InputError(TdrError):
    """Bad usage, or a file that cannot be read as what it should be."""

    exit_status = 2


class SettingsNotUsable(InputError):
    """Settings that can be read, but must not be acted on. No work starts, not even under the last good ones."""


class EnvironmentFault(TdrError):
    """The machine or the repository's set-up is at fault, not the change or a model."""

    exit_status = 3


class MachineFault(TdrError):
    """The machine failed under the work, which therefore shows nothing and can be done again as it is.

    It is no EnvironmentFault, so that what excuses or waives a missing tool does not excuse this.
    """

    exit_status = 3


class DiskFull(MachineFault):
    """What was written meanwhile may be cut short."""


class Killed(MachineFault):
    """A child process was ended by a signal that TDR did not send. The work that lost it is done again."""


class OverBudget(TdrError):
    """The next model call could pass the task's budget, or the day's when `until` (Unix time) is set."""

    exit_status = 3

    def __init__(self, message: str, until: float | None = None) -> None:
        super().__init__(message)
        self.until = until
