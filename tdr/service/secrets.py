"""Learning a home's secrets as it opens, so that a command which calls no model hides them too."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from tdr import redaction
from tdr.documents import JsonDialect, read_json
from tdr.errors import InputError
from tdr.home import Home


def learn_home(home: Home, key_files: Iterable[Path]) -> None:
    """It only reads. A broken file is reported by whatever needs it."""
    with suppress(InputError, OSError):
        redaction.learn_models(read_json(home.models_file, syntax=JsonDialect.COMMENTS))
    for file in key_files:
        redaction.learn_file(file, '"env_file"', all_secret=True)
