"""A checkpoint as it is stored or sent."""

import msgspec

from tdr.documents import Json, check_version
from tdr.flow.checkpoint import Checkpoint

VERSION = 1


def dump_checkpoint(checkpoint: Checkpoint) -> Json:
    data: Json = msgspec.to_builtins(checkpoint)
    return data


def load_checkpoint(data: Json, source: object) -> Checkpoint:
    """Raises InputError, naming `source`, if a newer TDR wrote it, and msgspec.ValidationError if it is damaged."""
    check_version(data, VERSION, source)
    return msgspec.convert(data, Checkpoint)


def unknown_keys(data: Json) -> list[str]:
    return [key for key in data if key not in Checkpoint.__dataclass_fields__]
