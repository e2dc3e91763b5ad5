"""Saying which code of the changed files was not compiled here."""

from collections.abc import Collection, Iterator, Sequence
from pathlib import Path

from tree_sitter import Node

from tdr.languages.parts.runner import read_report
from tdr.languages.rust.conditions import CfgCondition, is_for_another_platform, own_conditions
from tdr.languages.rust.syntax import GRAMMAR
from tdr.languages.shared.functions import line_range
from tdr.languages.shared.grammar import line_of, nodes

_MOST_LISTED = 8


def not_run_here(paths: Sequence[str], root: Path, compiled: Collection[str], features_off: Collection[str]) -> str:
    """A sentence for the evidence; empty if all was compiled. `features_off` were on in no build."""
    places = []
    for path in paths:
        source = read_report(root / path) if path.endswith(".rs") else b""
        if source and path not in compiled:
            places.append(f"{path}, which `cargo test` does not compile")
            continue
        for node, condition in _left_out(source, features_off):
            places.append(f"{path}:{line_of(node)}, which needs `{condition}`")
    if len(places) > _MOST_LISTED:
        places[_MOST_LISTED:] = [f"and {len(places) - _MOST_LISTED} more"]
    return f"Not run here: {'; '.join(places)}." if places else ""


def lines_for_elsewhere(source: bytes, features_off: Collection[str]) -> frozenset[int]:
    return frozenset(line for node, _ in _left_out(source, features_off) for line in line_range(node))


def _left_out(source: bytes, features_off: Collection[str]) -> Iterator[tuple[Node, CfgCondition]]:
    for node in nodes(GRAMMAR.parse(source), skipping=("attribute_item", "line_comment", "block_comment")):
        before = node.prev_named_sibling
        if node.is_named and before and before.type == "attribute_item":
            for condition in own_conditions(node):
                if is_for_another_platform(condition) or _needs_one_of(features_off, condition):
                    yield node, condition


def _needs_one_of(features: Collection[str], condition: CfgCondition) -> bool:
    if condition.name == "feature":
        return condition.value in features
    return condition.name == "all" and any(_needs_one_of(features, part) for part in condition.parts)
