"""How a build ended, by the words of Maven and Gradle themselves."""

import re
from dataclasses import replace

from tdr.languages.results import Cause, TestRun, cause_of_ending, cut_short
from tdr.sandbox import ProcessResult
from tdr.text import one_line, plain

_ENDED_EARLY = ("terminated without properly saying goodbye", "Test process encountered an unexpected problem")
_MAVEN_BEGAN, _MAVEN_ENDED = "[INFO] Scanning for projects", "[INFO] BUILD "
_OUT_OF_TIME = ("There was a timeout", "Timeout has been exceeded")
_COUNTS_FAILURES = re.compile(
    r"^\[ERROR\] Tests run: \d+, Failures: \d+, Errors: \d+, Skipped: \d+(, Flakes: \d+)?$"
    r"|^\d+ tests? completed, \d+ failed",
    re.MULTILINE,
)
_LACKS_A_LIBRARY = "offline mode"
_FIRST_FAULT = ("* What went wrong:", "[ERROR] Failed to execute goal", "[ERROR]")


def judged(run: TestRun, result: ProcessResult, tool: str) -> TestRun:
    """Failing tests leave the status at 0, so any other is a fault of the build."""
    output = plain(result.output)
    if result.ended:
        broken = f"{tool} {cut_short(result.ended, result.status)}"
        return replace(run, broken=broken, cause=cause_of_ending(result.ended))
    if _ended_early(output):
        return replace(run, broken="the tests' process ended early")
    if is_out_of_time(output):
        return replace(run, broken=f"the tests passed the time limit that the project gives {tool}")
    if _COUNTS_FAILURES.search(output) and not run.failed():
        return replace(run, broken=f"{tool} counts failing tests, and its reports show none")
    if result.ok:
        return run
    if run.failed():  # the project's settings may overrule TDR's option
        return replace(run, unfinished=f"{tool} did not finish the build")
    cause = Cause.MISSING_MODULE if _LACKS_A_LIBRARY in output else Cause.OTHER
    return replace(run, broken=f"{tool} failed: {_first_fault(run.output)}", cause=cause)


def is_out_of_time(output: str) -> bool:
    return any(words in output for words in _OUT_OF_TIME)


def _ended_early(output: str) -> bool:
    """With `forkCount` at 0, the tests run in Maven's own process, and can end that."""
    return any(words in output for words in _ENDED_EARLY) or (_MAVEN_BEGAN in output and _MAVEN_ENDED not in output)


def _first_fault(output: str) -> str:
    said = next((output.partition(words)[2] for words in _FIRST_FAULT if words in output), output[-400:])
    return one_line(said, 400)
