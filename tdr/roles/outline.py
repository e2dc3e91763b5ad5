"""A repository's paths in a few lines."""

from collections import Counter
from collections.abc import Iterable, Sequence

_DEEPEST = 11


def outline(paths: Iterable[str], limit: int) -> str:
    """At most about `limit` lines: every path if they fit, else folders with their counts, as deep as fits."""
    parts = [path.split("/") for path in paths]
    rows = _rows(parts, 1)
    for depth in range(2, _DEEPEST + 1):
        deeper = _rows(parts, depth)
        if len(deeper) > limit:
            break
        rows = deeper
    if len(rows) > limit:
        rows[limit:] = [f"... and {len(rows) - limit} more"]
    return "\n".join(rows)


def _rows(paths: Iterable[Sequence[str]], depth: int) -> list[str]:
    counts = Counter(_cut(parts, depth) for parts in paths)
    return [f"{name} ({count} files)" if name.endswith("/") else name for name, count in sorted(counts.items())]


def _cut(parts: Sequence[str], depth: int) -> str:
    """The path, or if it is deeper, its folder at that depth."""
    path = "/".join(parts[:depth])
    return f"{path}/" if len(parts) > depth else path
