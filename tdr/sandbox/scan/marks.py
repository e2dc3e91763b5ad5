"""Stand-ins for text that cannot be known before the script runs.

Words, pipes and files are all plain strings. Where the content cannot be known, a private-use character stands in for
it and says where it came from, so that `curl` is still seen behind any chain of variables, pipes and files.
"""

import re

UNKNOWN = "\ue000"
FETCHED = "\ue001"  # from the network
DECODED = "\ue002"  # from base64 or the like
FIELD_BREAK = "\ue003"  # stands between the words that an unquoted expansion gives

_ANY_MARKS = re.compile(f"[{UNKNOWN}-{FIELD_BREAK}]+")


def made_from(*texts: str) -> str:
    """What stands in for unknown text that is made from these."""
    origins = [mark for mark in (FETCHED, DECODED) if any(mark in text for text in texts)]
    return UNKNOWN + "".join(origins)


def is_literal(text: str) -> bool:
    return not any(mark in text for mark in (UNKNOWN, FETCHED, DECODED))


def has_words(text: str) -> bool:
    """Whether it is more than marks, spaces and punctuation."""
    return any(character.isalnum() or character == "_" for character in text)


def for_display(text: str) -> str:
    return _ANY_MARKS.sub("…", text)
