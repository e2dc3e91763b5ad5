"""Work in a child process, so that one trial cannot touch the next."""

from __future__ import annotations

import contextlib
import json
import os
import select
import signal
import sys
import tempfile
import traceback
from collections.abc import Callable
from typing import IO, Any, NoReturn

_TRIES = 3  # for a child that something else kills, as for want of memory
_LOST = {"outcome": "lost"}


def forked(work: Callable[[], Any], seconds: float | None = None) -> Any:
    """What `work` returns in a child process, or an outcome that says how the child ended."""
    for _ in range(_TRIES):
        result = _fork_once(work, seconds)
        if result != _LOST:
            return result
    return {"outcome": "error"}


def _fork_once(work: Callable[[], Any], seconds: float | None) -> Any:
    with tempfile.TemporaryFile("w+") as answer:
        read_end, write_end = os.pipe()
        child = os.fork()
        if not child:
            _be_the_child(work, answer, write_end)
        os.close(write_end)
        late = not select.select([read_end], [], [], seconds)[0]
        finished = not late and bool(os.read(read_end, 1))
        os.close(read_end)
        with contextlib.suppress(OSError):
            os.killpg(child, signal.SIGKILL)
        _, status = os.waitpid(child, 0)
        answer.seek(0)
        text = answer.read()
    if text:
        return json.loads(text)
    if late or os.WTERMSIG(status) == signal.SIGPROF:
        return {"outcome": "timeout"}
    if not finished and os.WTERMSIG(status) in (signal.SIGKILL, signal.SIGTERM):
        return _LOST
    return {"outcome": "error"}


def _be_the_child(work: Callable[[], Any], answer: IO[str], pipe: int) -> NoReturn:
    """One byte on the pipe tells the parent that the child came to its own end."""
    try:
        os.setpgid(0, 0)
        json.dump(work(), answer)
        answer.flush()
    except BaseException:
        traceback.print_exc(file=sys.__stderr__)
    finally:
        with contextlib.suppress(OSError):
            os.write(pipe, b".")
        os._exit(0)
