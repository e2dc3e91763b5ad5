"""Runs of whole suites, kept on disk, so that a commit that was verified need not run again as the next base."""

import hashlib
import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import msgspec

from tdr.atomic import write_atomic
from tdr.errors import EnvironmentFault
from tdr.home import cache_dir
from tdr.languages.results import Cause, TestRun
from tdr.redaction import known_in, redact

_VERSION = 5


def load_run(key: object) -> TestRun | None:
    try:
        run = msgspec.convert(json.loads(_file(key).read_bytes()), TestRun)
    except (OSError, ValueError, msgspec.ValidationError):
        return None
    return replace(run, recalled=True)


def store(key: object, run: TestRun) -> None:
    """Keep a run, less its coverage, unless mending the machine could change it.

    Tests' ids and errors are compared with later runs', so they cannot be redacted. A run with a secret in them is
    not kept.
    """
    if run.broken or run.outside or any(error.cause is not Cause.MISSING_NAME for error in run.errors.values()):
        return
    text = json.dumps(msgspec.to_builtins(replace(run, coverage={}, output=redact(run.output))))
    if not known_in(text):
        with suppress(EnvironmentFault):
            write_atomic(_file(key), text, durable=False)


def _file(key: object) -> Path:
    digest = hashlib.sha256(ascii((_VERSION, key)).encode()).hexdigest()
    return cache_dir() / "runs" / f"{digest}.json"
