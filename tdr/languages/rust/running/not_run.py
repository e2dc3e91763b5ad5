"""Which code of the changed files was not compiled here."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tree_sitter import Node

from tdr.encoding import decode
from tdr.languages.parts.runner import read_report
from tdr.languages.results import UnbuiltCode
from tdr.languages.rust.conditions import (
    UNDER_TEST,
    CfgCondition,
    Facts,
    all_of,
    conditions_around,
    is_for_another_platform,
    is_off,
    is_test_code,
    own_conditions,
)
from tdr.languages.rust.messages import BuildMessages
from tdr.languages.rust.modules import conditions_on_file
from tdr.languages.rust.syntax import GRAMMAR
from tdr.languages.shared.functions import line_range, outwards
from tdr.languages.shared.grammar import line_of, nodes

_MOST_LISTED = 8
_NO_MODULE = UnbuiltCode("no `mod` line that is on here leads to it")


@dataclass(frozen=True)
class CompiledCode:
    root: Path
    facts: Mapping[str, list[Facts]]  # by file: those of each crate that was built with it
    flags: str  # text in which the project or the user may give the compiler further conditions

    @staticmethod
    def of(builds: Sequence[BuildMessages], root: Path, flags: str) -> "CompiledCode":
        facts: dict[str, list[Facts]] = {}
        for path, of_crate in [pair for build in builds for pair in build.facts_of_files(root)]:
            facts.setdefault(path, []).append(of_crate)
        configs = [decode(read_report(file)) for file in root.glob(".cargo/config*")]
        return CompiledCode(root, facts, "\n".join([flags, *configs]))

    def not_run_here(self, paths: Sequence[str]) -> str:
        """A sentence for the evidence; empty if all was compiled."""
        places = []
        for path, source in self._sources(paths).items():
            if path not in self.facts:
                places.append(f"{path}, which `cargo test` does not compile")
            else:
                places += (f"{path}:{line_of(node)}, which needs `{need}`" for node, need in self._off(path, source))
        if len(places) > _MOST_LISTED:
            places[_MOST_LISTED:] = [f"and {len(places) - _MOST_LISTED} more"]
        return f"Not run here: {'; '.join(places)}." if places else ""

    def unbuilt(self, paths: Sequence[str]) -> dict[str, list[UnbuiltCode]]:
        """Files and functions, less those for another platform."""
        found = {path: list(self._unbuilt_in(path, source)) for path, source in self._sources(paths).items()}
        return {path: parts for path, parts in found.items() if parts}

    def _sources(self, paths: Sequence[str]) -> dict[str, bytes]:
        sources = {path: read_report(self.root / path) for path in paths if path.endswith(".rs")}
        return {path: source for path, source in sources.items() if source}

    def _unbuilt_in(self, path: str, source: bytes) -> Iterator[UnbuiltCode]:
        if path not in self.facts:
            if not self._is_for_another_platform(path, source):
                yield _NO_MODULE
            return
        for node, condition in self._off(path, source):
            lines = _lines_in_functions(node)
            if lines and not is_for_another_platform(condition):
                yield UnbuiltCode(f"it needs `{condition}`, which holds in no build that works here", lines)

    def _off(self, path: str, source: bytes) -> Iterator[tuple[Node, CfgCondition]]:
        for node, condition in _conditional(source):
            if all(is_off(condition, facts, self.flags) for facts in self.facts[path]):
                yield node, condition

    def _is_for_another_platform(self, path: str, source: bytes) -> bool:
        """It must at least parse."""
        root = GRAMMAR.parse(source)
        nearby = [file for folder in PurePosixPath(path).parents for file in (self.root / folder).glob("*.rs")]
        conditions = conditions_on_file(path, map(read_report, nearby))
        return root is not None and not root.has_error and any(map(is_for_another_platform, conditions))


def lines_for_elsewhere(source: bytes) -> frozenset[int]:
    elsewhere = [node for node, condition in _conditional(source) if is_for_another_platform(condition)]
    return frozenset(line for node in elsewhere for line in line_range(node))


def _conditional(source: bytes) -> Iterator[tuple[Node, CfgCondition]]:
    """Each part that has a condition of its own, with all that it needs to be compiled."""
    for node in nodes(GRAMMAR.parse(source), skipping=("attribute_item", "line_comment", "block_comment")):
        before = node.prev_named_sibling
        follows_an_attribute = node.is_named and before and before.type == "attribute_item"
        if (follows_an_attribute or node.type in ("source_file", "declaration_list")) and own_conditions(node):
            needs = tuple(condition for condition in conditions_around(node) if not condition.holds(UNDER_TEST))
            yield node, all_of(needs)


def _lines_in_functions(part: Node) -> tuple[int, ...]:
    """Less those of tests, which the layer `new_tests` accounts for."""
    pieces = [node for node in nodes(part) if node.type == "function_item"]
    if any(outer.type == "function_item" for outer in outwards(part)):
        pieces = [part]
    code = [piece for piece in pieces if not any(map(is_test_code, outwards(piece)))]
    return tuple(line for piece in code for line in line_range(piece))
