"""Taking out of a manifest what only describes its package, such as its version, its authors and its links."""

from collections.abc import Collection

from tdr.documents import Json
from tdr.languages.environments.file_strings import entries
from tdr.languages.paths import role_of


def drop_descriptions(table: Json, keys: Collection[str], naming_files: Collection[str] = ()) -> None:
    """A version may change, but must stay. A key that names files goes if they are documents, as they get published."""
    if isinstance(table.get("version"), str):
        table["version"] = ""
    for key in keys:
        table.pop(key, None)
    for key in naming_files:
        paths = [value for _, value in entries(table.get(key)) if isinstance(value, str)]
        if all(role_of(path.rstrip("*")) == "docs" for path in paths):
            table.pop(key, None)
