"""The note by which a layer says that it could not read some of the changed files."""

from collections.abc import Iterable

from tdr.languages.diff import FileDiff

_MAX_PATHS_SHOWN = 10


def notes_on(files: Iterable[FileDiff], lead: str = "Not read") -> list[str]:
    """One note that names them, or none if there are none."""
    paths = [file.path for file in files]
    if len(paths) > _MAX_PATHS_SHOWN:
        paths = [*paths[:_MAX_PATHS_SHOWN], "..."]
    return [f"{lead}: {', '.join(paths)}"] if paths else []
