"""Sources of packages that are folders on this machine, and which of them an installer may see."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from urllib.parse import unquote

_ABSOLUTE_PLACE = re.compile(r"""file:/[^\s"'#,;]+|(?<=[\s"'=])/[^\s"'#,;]+""")
_PACKAGE_FILES = (".whl", ".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".htm", ".html", ".metadata")


def folder_of(place: str) -> str:
    """The path of a source that is on this machine; "" for one that is not."""
    if place.startswith("file:"):
        path = place.removeprefix("file:")
        if path.startswith("//"):
            path = path.removeprefix("//").removeprefix("localhost")
        return unquote(path).replace("/${PROJECT_ROOT}", ".")
    if "://" in place or place.startswith("$"):
        return ""
    return place


def existing_folders(places: Iterable[str]) -> list[Path]:
    """What an installer must see of these. Only for sources that the user named."""
    paths = [Path(path) for path in map(folder_of, places) if os.path.isabs(path) and os.path.exists(path)]
    for index in [path for path in paths if path.name == "simple"]:  # its pages link to files beside it
        paths += [index.with_name("files"), index.with_name("packages")]
    return [path for path in paths if path.exists()]


def package_folders_in(texts: Iterable[str]) -> list[Path]:
    """The same for a repository's files, which can name only folders that hold nothing but packages."""
    places = set(_ABSOLUTE_PLACE.findall(" ".join(["", *texts])))
    return list(filter(_holds_only_packages, existing_folders(places)))


def _holds_only_packages(path: Path, depth: int = 2) -> bool:
    if not path.is_dir():
        return path.name.endswith(_PACKAGE_FILES)
    if depth <= 0 or not os.access(path, os.R_OK):
        return False
    return all(_holds_only_packages(part, depth - 1) for part in path.iterdir())
