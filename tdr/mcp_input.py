"""Reading an MCP client's messages without ever holding one that is too long."""

import asyncio
import json
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import BinaryIO

from tdr.encoding import decode

MAX_MESSAGE_MIB = 4  # the longest text that a task may have fits, however it is escaped
_ENDS = 2000  # bytes at each end of a long message in which to look for its id
_ID = rb'"id"\s*:\s*(0|-?[1-9]\d{0,17}|"[\w.:-]{0,200}")'
_ID_BEFORE_PARAMS = re.compile(rb"\s*\{[^{]*?" + _ID)
_ID_AFTER_PARAMS = re.compile(_ID + rb"[^{}]*\}\s*$")


async def messages(stream: BinaryIO, refuse: Callable[[int | str], Awaitable[None]]) -> AsyncIterator[str]:
    """Each line within the limit. Of a longer request, only its id is kept, and given to `refuse`."""
    limit = MAX_MESSAGE_MIB << 20
    while line := await asyncio.to_thread(stream.readline, limit + 1):
        if len(line) <= limit:
            yield decode(line)
            continue
        start, end = line[:_ENDS], line[-_ENDS:]
        while line and not line.endswith(b"\n"):
            line = await asyncio.to_thread(stream.readline, limit)
            end = (end + line)[-_ENDS:]
        found = _ID_BEFORE_PARAMS.match(start) or _ID_AFTER_PARAMS.search(end)
        if found:
            await refuse(json.loads(found[1]))
