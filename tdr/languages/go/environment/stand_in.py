"""A go.mod for a project from before modules."""

import posixpath
from collections import Counter
from collections.abc import Mapping

from tdr.languages.go.syntax import TEST_ENDING, declarations, imports_in
from tdr.languages.shared.grammar import text_of

_LANGUAGE = "1.21"  # what Go takes such code for
_UNNAMED = "project.invalid/project"


def stand_in_for(sources: Mapping[str, bytes]) -> str:
    """Its module has the path by which the project's files import one another."""
    folders = {posixpath.dirname(path) for path in sources} - {""}
    root_names = {_package_name(source) for path, source in sources.items() if "/" not in path}
    votes = Counter[str]()
    for path, source in sources.items():
        may_import_the_root = "/" in path or path.endswith(TEST_ENDING)
        for imported in filter(_is_hosted, imports_in(source)):
            votes.update(imported.removesuffix(f"/{folder}") for folder in folders if imported.endswith(f"/{folder}"))
            last = posixpath.basename(imported)
            if may_import_the_root and any(name and name in last for name in root_names):
                votes[imported] += 1
    module = max(sorted(votes), key=votes.__getitem__, default=_UNNAMED)
    return f"module {module}\n\ngo {_LANGUAGE}\n"


def _is_hosted(imported: str) -> bool:
    """The standard library's paths start with no host."""
    return "." in imported.partition("/")[0].strip(".")


def _package_name(source: bytes) -> str:
    clauses = [node for node in declarations(source) if node.type == "package_clause"]
    return text_of(clauses[0].named_children[0]) if clauses else ""
