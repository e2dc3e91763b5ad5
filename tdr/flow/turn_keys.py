"""Telling whether a saved turn was asked what a role is asked now."""

import json

from tdr.digests import digest
from tdr.flow.checkpoint import Checkpoint


def turn_key(checkpoint: Checkpoint, role: str, tree: str, instructions: tuple[str, str, str]) -> str:
    """A hash of what the role is asked about the files of `tree`.

    Checkpoints store it: if its value changes, every interrupted turn is paid for again.
    """
    place = (checkpoint.base, checkpoint.spec, checkpoint.subtask, checkpoint.attempts_spent)
    return digest(json.dumps((role, tree, *place, *instructions)))
