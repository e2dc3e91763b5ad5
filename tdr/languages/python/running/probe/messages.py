"""What the report says about a test that failed, was skipped or never started."""

from __future__ import annotations

import inspect
import re
import unittest
from traceback import walk_tb
from types import TracebackType
from typing import Any

from _pytest.compat import NOTSET


def failure(error: BaseException, root: str, trace: TracebackType | None = None) -> dict[str, str]:
    """`root` is the tree. The error's place is the last of `trace` in there: unittest raises in its own files."""
    try:
        text = _without_noise(str(error)[:20_000])[:1500]
    except Exception:  # the project's own `__str__` may raise
        text = ""
    places = [(frame.f_code.co_filename, line) for frame, line in walk_tb(trace)]
    own = [(file, line) for file, line in places if file.startswith(root + "/")]
    raised_in = ""
    if own:
        raised_in, line = own[-1]
        text += f" ({raised_in}:{line})"
    elif isinstance(error, SyntaxError) and str(error.filename).startswith(root + "/"):
        raised_in = str(error.filename)
    name = type(error).__name__
    return {"exception": name, "message": f"{name}: {text}", "raised_in": raised_in}


def _without_noise(text: str) -> str:
    """A comparison's diff stays only where its two sides were shortened; its `?` guides never do."""
    headline = re.search(r"^(assert .* == |.* != ).*", text, re.MULTILINE)
    if not headline:
        return text
    signs = "?" if re.search(r"\.\.\.|\d chars]", headline[0]) else "-+?"
    noise = rf"\s*Use -v+ to get more diff|\n *[{signs}] (?! +(where|and) ).*"
    return text[: headline.end()] + re.sub(noise, "", text[headline.end() :]).rstrip()


def why_never_started(item: Any) -> str:
    """Why a test's body does not run. unittest calls a coroutine or a generator, drops it, and reports a pass."""
    if any(value is NOTSET for value in getattr(getattr(item, "callspec", None), "params", {}).values()):
        return "it has no rows of parameters"
    function, owner = getattr(item, "function", None), getattr(item, "cls", None)
    lazy = (inspect.iscoroutinefunction, inspect.isgeneratorfunction, inspect.isasyncgenfunction)
    callers = ("run", "__call__", "__init__", "_callTestMethod")
    if not owner or not any(kind(function) for kind in lazy):
        return ""
    plain = all(getattr(owner, name, None) is getattr(unittest.TestCase, name, None) for name in callers)
    return "a plain TestCase never starts a coroutine or a generator" if plain else ""


def reason_for_skip(report: Any) -> str:
    if hasattr(report, "wasxfail"):
        return f"expected to fail: {report.wasxfail}".rstrip(": ")
    return str(report.longrepr[-1] if isinstance(report.longrepr, tuple) else report.longrepr)[:1500]
