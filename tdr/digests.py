"""The hash by which stored state names a text."""

import hashlib

from tdr.encoding import encode


def digest(text: str) -> str:
    """SHA-256, in hexadecimal."""
    return hashlib.sha256(encode(text)).hexdigest()
