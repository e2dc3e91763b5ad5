"""Reading what an agent printed and wrote about its run."""

from pathlib import Path

from tdr.encoding import decode, read_text
from tdr.models.classify import classify_error
from tdr.models.faults import FaultKind, ModelFailed
from tdr.sandbox import ProcessResult
from tdr.sandbox.process import OUTPUT_MIB

MAX_RECORD_MIB = 32  # of a file in which an agent records its run
_STATUS = {"RateLimit": 429, "Authentication": 401, "PermissionDenied": 403, "NotFound": 404, "BadRequest": 400}


class Crash(ModelFailed):
    """An end that the agent's own records do not explain."""


def litellm_fault(error: str) -> ModelFailed:
    """An error as litellm prints it."""
    for name, status in _STATUS.items():
        if f"{name}Error" in error:
            return classify_error(status, error)
    return classify_error(None, error)


def crash(result: ProcessResult) -> ModelFailed:
    """The fault for a run that its records do not explain. The output is quoted, and never searched for a cause."""
    if result.clipped and result.ok:
        return too_long()
    kind: FaultKind = "unavailable" if result.status in (126, 127) else "transient"
    return Crash(kind, f"it ended with status {result.status}: {result.output}\n{result.errors}")


def too_long() -> ModelFailed:
    return ModelFailed("unreadable", f"its reply is over the limit of {OUTPUT_MIB} MiB")


def agents_file(file: Path) -> str:
    """A file that the agent wrote. A link is not followed: it could lead out of the sandbox."""
    if file.resolve() != file or not file.is_file():
        return ""
    if file.stat().st_size > MAX_RECORD_MIB << 20:
        raise ModelFailed("rejected", f"its file {file.name} is over the limit of {MAX_RECORD_MIB} MiB")
    return read_text(file)


def last_lines(file: Path) -> list[str]:
    """The end of a file that the agent is writing, however long that is."""
    if file.resolve() != file or not file.is_file():
        return []
    with file.open("rb") as stream:
        stream.seek(max(0, file.stat().st_size - (1 << 20)))
        return decode(stream.read(1 << 20)).split("\n")
