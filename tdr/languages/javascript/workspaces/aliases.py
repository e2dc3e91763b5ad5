"""Whether a project's tools answer a package's name from its source, so that no build is needed."""

import re

from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.workspaces.tree_packages import TreePackages
from tdr.languages.path_globs import PathGlobs
from tdr.languages.shared import grammar

_RUNNER_SETTINGS = PathGlobs(("/{vite,vitest,jest}.config.*", "/package.json"))
_RUNNER_KEYS = ("alias", "moduleNameMapper")
_NAME = re.compile(r"@?\w[\w./-]*")  # as it stands in a string or a pattern


def is_aliased(name: str, packages: TreePackages) -> bool:
    """For the test runner, and for the type checker if there is one."""
    if "tsconfig.json" in packages.paths and name not in _names_under(("paths",), "tsconfig.json", packages):
        return False
    settings = filter(_RUNNER_SETTINGS.match, packages.paths)
    return any(name in _names_under(_RUNNER_KEYS, path, packages) for path in settings)


def _names_under(keys: tuple[str, ...], path: str, packages: TreePackages) -> set[str]:
    """The names that a table of aliases maps, unless it maps them to a build's output."""
    source = packages.content(path)
    if not path.endswith(JAVASCRIPT):
        path, source = "settings.js", b"(" + source + b"\n)"  # JSON, which may have comments
    names: set[str] = set()
    for node in grammar.nodes(grammar.read(path, source)):
        table = node.child_by_field_name("value")
        if table and node.type == "pair" and grammar.field_text(node, "key").strip("\"'") in keys:
            for entry in table.named_children:
                names.update(_names_led_to_source(grammar.text_of(entry)))
    return names


def _names_led_to_source(entry: str) -> list[str]:
    words = _NAME.findall(entry.replace("\\/", "/"))
    return words if any("src" in word.split("/") for word in words) else []
