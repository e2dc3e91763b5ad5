"""Keeping the user's secrets from an agent CLI, which sends whatever it sees to its provider."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from tdr.redaction import with_stand_ins, without_stand_ins
from tdr.redaction.learning import MAX_FILE_BYTES
from tdr.workspace.secret_edits import read_searchable_text, rewrite
from tdr.workspace.tree import Tree


@contextmanager
def secrets_masked(variables: Mapping[str, str], tree: Tree, allowed: Collection[str]) -> Iterator[dict[str, str]]:
    """Put stand-ins for the secrets in the tree's carried and encrypted files, until the block ends.

    Gives the `variables` that hold a secret, with stand-ins too. Code that only needs a value to be set still runs.
    `allowed` names the variables that the user lets this agent have.
    """
    originals = {}
    try:
        for path in (*tree.ignored, *tree.converter.decrypted):
            text = _text(tree.path / path)
            masked = with_stand_ins(text)
            if masked != text:
                originals[tree.path / path] = text
                rewrite(tree.path / path, masked)
        changed = {name: _masked(name, value) for name, value in variables.items() if name not in allowed}
        yield {name: value for name, value in changed.items() if value != variables[name]}
    finally:
        for file, original in originals.items():
            text = _text(file)
            if text:
                rewrite(file, without_stand_ins(text, original))


def _masked(name: str, value: str) -> str:
    """A password that is a plain word is known only beside its name."""
    return with_stand_ins(f"{name}={value}").partition("=")[2]


def _text(file: Path) -> str:
    """Never through a link, which the agent may have made to lead out of the sandbox."""
    return read_searchable_text(file, MAX_FILE_BYTES * 2) if file.resolve() == file else ""
