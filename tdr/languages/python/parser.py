"""The one call of Python's own parser, made safe for a process with threads."""

import ast
import gc
import threading
import warnings

_ONE_AT_A_TIME = threading.Lock()  # the filter on warnings and the collector's switch are the whole process's


def parse_module(source: str | bytes) -> ast.Module:
    """Raises what `ast.parse` does.

    Python 3.11 keeps the parser's depth in one place for all threads, and fails with SystemError if another parse
    starts meanwhile. Only the garbage collector can let other code run in the middle of one, so it is held back.
    """
    with _ONE_AT_A_TIME, warnings.catch_warnings(action="ignore"):
        was_collecting = gc.isenabled()
        gc.disable()
        try:
            return ast.parse(source)
        finally:
            if was_collecting:
                gc.enable()
