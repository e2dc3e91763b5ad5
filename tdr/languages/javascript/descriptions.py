"""What is left of package.json and npm's lock file without the words that only describe the package."""

import json

from tdr.languages.environments.tables import table_at
from tdr.languages.parts.descriptions import Descriptions
from tdr.languages.shared.descriptions import drop_descriptions

_KEYS = (
    *("description", "keywords", "license", "author", "contributors", "maintainers"),
    *("homepage", "bugs", "repository", "funding"),
)


def _package(text: str) -> object:
    """Order counts below the top, as among the conditions of `exports`."""
    data = table_at(json.loads(text))
    drop_descriptions(data, _KEYS)
    return {key: json.dumps(value) for key, value in data.items()}


def _lock(text: str) -> object:
    """The project's own packages are those outside node_modules."""
    data = table_at(json.loads(text))
    drop_descriptions(data, ())
    for place, package in table_at(data, "packages").items():
        if "node_modules" not in place:
            drop_descriptions(table_at(package), _KEYS)
    return data


DESCRIPTIONS: Descriptions = {"package.json": _package, "package-lock.json": _lock, "npm-shrinkwrap.json": _lock}
