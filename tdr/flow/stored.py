"""A checkpoint as it is stored, or sent to another machine."""

from dataclasses import fields

import msgspec

from tdr.documents import Json, check_version
from tdr.flow import migration
from tdr.flow.checkpoint import Checkpoint

VERSION = 2


def dump_checkpoint(checkpoint: Checkpoint) -> Json:
    """A copy that holds only JSON's values."""
    data: Json = msgspec.to_builtins(checkpoint)
    return {"version": VERSION} | data


def load_checkpoint(data: Json, source: object) -> Checkpoint:
    """Raises InputError, naming `source`, if a newer TDR wrote it, and msgspec.ValidationError if it is damaged."""
    check_version(data, VERSION, source)
    if _is_first_format(data):
        return migration.migrate(data)
    return msgspec.convert(data, Checkpoint)


def unknown_keys(data: Json) -> list[str]:
    """The keys at its top that loading leaves out."""
    shape = migration.CheckpointV1 if _is_first_format(data) else Checkpoint
    known = {"version", *(field.name for field in fields(shape))}
    return [key for key in data if key not in known]


def _is_first_format(data: Json) -> bool:
    return data.get("version") in (None, 1)
