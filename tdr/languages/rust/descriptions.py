"""What is left of Cargo's files without the words that only describe the crate."""

import tomllib

from tdr.languages.environments.file_strings import entries
from tdr.languages.environments.tables import table_at, tables
from tdr.languages.parts.descriptions import Descriptions
from tdr.languages.shared.descriptions import drop_descriptions

_KEYS = ("description", "authors", "keywords", "categories", "license", "homepage", "repository", "documentation")


def _manifest(text: str) -> object:
    """The version that one crate asks of another in the repository follows that crate's."""
    data = tomllib.loads(text)
    for package in (table_at(data, "package"), table_at(data, "workspace", "package")):
        drop_descriptions(package, _KEYS, naming_files=("readme", "license-file"))
    data.pop("badges", None)
    for _, value in list(entries(data)):
        if isinstance(value, dict) and "path" in value:
            drop_descriptions(value, ())
    return data


def _lock(text: str) -> object:
    data = tomllib.loads(text)
    for package in tables(data.get("package")):
        if "source" not in package:
            drop_descriptions(package, ())
    return data


DESCRIPTIONS: Descriptions = {"Cargo.toml": _manifest, "Cargo.lock": _lock}
