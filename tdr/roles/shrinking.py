"""Making room in a conversation that has outgrown its model's context."""

from tdr.documents import Json
from tdr.text import clip

_DROPPED = "[Dropped to save room. Call the tool again if you need this.]"
_SHORTEST_TO_CLIP = 1000


def shrink(messages: list[Json]) -> bool:
    """Take the mildest measure that is left, in place. False if there is none."""
    return _drop_older_results(messages) or _drop_older_replies(messages) or _clip_longest(messages)


def _drop_older_results(messages: list[Json]) -> bool:
    results = [message for message in messages if message["role"] == "tool" and _length(message) > 2 * len(_DROPPED)]
    if len(results) < 2:
        return False
    for message in results[: (len(results) + 1) // 2]:
        message["content"] = _DROPPED
    return True


def _drop_older_replies(messages: list[Json]) -> bool:
    """Each goes with the results of its tool calls."""
    replies = [at for at, message in enumerate(messages) if message["role"] == "assistant"]
    if len(replies) < 3:
        return False
    del messages[replies[0] : replies[len(replies) // 2]]
    return True


def _clip_longest(messages: list[Json]) -> bool:
    longest = max((message for message in messages if message["role"] != "system"), key=_length)
    if _length(longest) < _SHORTEST_TO_CLIP:
        return False
    longest["content"] = clip(longest["content"], _length(longest) // 2)
    return True


def _length(message: Json) -> int:
    return len(message.get("content") or "")
