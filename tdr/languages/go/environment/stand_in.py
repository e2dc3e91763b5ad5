"""A go.mod for a project from before modules."""

import posixpath
from collections import Counter
from collections.abc import Iterator, Mapping

from tdr.languages.go.syntax import TEST_ENDING, declarations, imports_in
from tdr.languages.shared.grammar import text_of

_LANGUAGE = "1.21"  # what Go takes such code for
_UNNAMED = "project.invalid/project"


def stand_in_for(sources: Mapping[str, bytes]) -> str:
    """Its module has the path by which the project's files import one another."""
    votes = Counter([*_by_subfolders(sources), *_by_the_root(sources)])
    module = max(sorted(votes), key=votes.__getitem__, default=_UNNAMED)
    return f"module {module}\n\ngo {_LANGUAGE}\n"


def _by_subfolders(sources: Mapping[str, bytes]) -> Iterator[str]:
    endings = {f"/{posixpath.dirname(path)}" for path in sources if "/" in path}
    for source in sources.values():
        for imported in filter(_is_hosted, imports_in(source)):
            yield from (imported.removesuffix(ending) for ending in endings if imported.endswith(ending))


def _by_the_root(sources: Mapping[str, bytes]) -> Iterator[str]:
    """The package `humanize` may be imported as "host/someone/go-humanize"."""
    names = {_package_name(source) for path, source in sources.items() if "/" not in path} - {""}
    for path, source in sources.items():
        if "/" in path or path.endswith(TEST_ENDING):
            for imported in filter(_is_hosted, imports_in(source)):
                yield from (imported for name in names if name in posixpath.basename(imported))


def _is_hosted(imported: str) -> bool:
    """The standard library's paths start with no host."""
    return "." in imported.partition("/")[0].strip(".")


def _package_name(source: bytes) -> str:
    clauses = [node for node in declarations(source) if node.type == "package_clause"]
    return text_of(clauses[0].named_children[0]) if clauses else ""
