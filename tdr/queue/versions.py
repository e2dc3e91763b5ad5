"""Earlier versions of what a task asks, so that a person sees what has changed since they last read it."""

from contextlib import suppress
from pathlib import Path

from tdr.documents import Json
from tdr.flow.decisions import ApprovalRequest
from tdr.home import Home
from tdr.queue import saved

ANSWERED = "answered"  # the last that a person approved or rejected
REPLACED = "replaced"  # the last since then that gave way to another with no answer


def answered(home: Home, stem: str, request: ApprovalRequest) -> None:
    _write(home, stem, request.kind, {ANSWERED: request.text})


def replaced(home: Home, stem: str, old: ApprovalRequest | None, new: ApprovalRequest | None) -> None:
    """Call it before `new` takes the place of an open request."""
    if old is None or (new and (new.kind, new.text) == (old.kind, old.text)):
        return
    _write(home, stem, old.kind, earlier(home, stem, old.kind) | {REPLACED: old.text})


def earlier(home: Home, stem: str, kind: str) -> dict[str, str]:
    """The texts of that kind of request, by what became of them."""
    with suppress(saved.Damaged):
        texts = saved.convert(_read(home, stem).get(kind, {}), dict[str, str])
        return {fate: texts[fate] for fate in (ANSWERED, REPLACED) if fate in texts}
    return {}


def _file(home: Home, stem: str) -> Path:
    return home.state / "tasks" / stem / "asked.json"


def _read(home: Home, stem: str) -> Json:
    with suppress(FileNotFoundError, saved.Damaged):
        return saved.read_saved(_file(home, stem))
    return {}


def _write(home: Home, stem: str, kind: str, texts: dict[str, str]) -> None:
    saved.write(_file(home, stem), _read(home, stem) | {"version": 1, kind: texts})
