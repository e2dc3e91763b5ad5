"""The command line: it parses and presents, and `tdr.service` does the work."""

import atexit
import gc
import io
import os
import sys

from tdr.encoding import encode
from tdr.errors import EnvironmentFault, TdrError
from tdr.redaction import redact
from tdr.text import plain


def main() -> None:
    atexit.register(gc.freeze)  # so that the exit does not search all that was loaded for garbage
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace", line_buffering=True)  # for a character that the terminal lacks
    try:
        _run(sys.argv[1:])
    except TdrError as error:
        _fail(str(error), error.exit_status)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except OSError as error:
        _fail(f"{error.filename or 'A file'} cannot be used: {error.strerror or error}.", EnvironmentFault.exit_status)
    except KeyboardInterrupt:
        _fail("Stopped.", 130)
    except Exception as error:  # Python's own status would be 1, which means "rejected"
        _fail(_report_of_bug(error), EnvironmentFault.exit_status)


def _run(words: list[str]) -> None:
    """Cron runs a plain `tick` all day, and loading the parser would take half of the time of an idle one."""
    home = None
    if len(words) == 3 and words[0] == "--home" and words[1]:
        _, home, *words = words
    if words == ["tick"]:
        gc.disable()  # importing makes no garbage, and searching for it takes a twentieth of an idle tick
        from tdr.cli.ticking import plain_tick

        gc.freeze()
        gc.enable()
        plain_tick(home)
    else:
        from tdr.cli.app import group

        group()(prog_name="tdr")


def _report_of_bug(error: Exception) -> str:
    """A short message. The traceback goes to a file that only this user can read."""
    import tempfile
    import traceback

    trace = redact("".join(traceback.format_exception(error)))
    message = f"TDR stopped on a fault of its own ({type(error).__name__}). This says nothing about your change."
    try:
        with tempfile.NamedTemporaryFile(prefix="tdr-fault-", suffix=".txt", delete=False) as file:
            file.write(encode(trace))
    except OSError:
        return f"{trace}{message}"
    return f"{message} To report it, send the traceback in {file.name}"


def _fail(message: str, status: int) -> None:
    print(plain(redact(message)), file=sys.stderr)
    sys.exit(status)
