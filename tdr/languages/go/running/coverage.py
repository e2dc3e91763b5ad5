"""From Go's profile, which counts stretches of a file, to the lines of its statements."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

from tree_sitter import Node

from tdr.languages.go.platforms import branches_by_platform
from tdr.languages.go.running.tool import GoPackage
from tdr.languages.go.syntax import BLOCKS, GRAMMAR
from tdr.languages.results import LineCoverage
from tdr.languages.shared.functions import line_range
from tdr.languages.shared.grammar import is_comment, line_of, nodes

_ROW = re.compile(r"^(.+):(\d+)\.(\d+),(\d+)\.(\d+) \d+ [1-9]\d*$", re.MULTILINE)  # of a stretch that ran
_CHOICES = ("if_statement", "expression_switch_statement")

_Place = tuple[int, int]  # a line and a column, from 1
_Stretches = dict[int, list[tuple[_Place, _Place]]]  # by each of their lines


def read_coverage(
    profiles: Iterable[str], sources: Mapping[str, bytes], packages: Sequence[GoPackage]
) -> dict[str, LineCoverage]:
    """Of the `sources`. One that this machine does not build has no line that is missed."""
    ran: dict[str, _Stretches] = defaultdict(lambda: defaultdict(list))
    for name, *numbers in {row for profile in profiles for row in _ROW.findall(profile)}:
        first, start, last, end = map(int, numbers)
        for line in range(first, last + 1):
            ran[name][line].append(((first, start), (last, end)))
    names = {path: f"{each.import_path}/{posixpath.basename(path)}" for each in packages for path in each.sources}
    coverage = {}
    for path, source in sources.items():
        if path in names:
            coverage[path] = _by_statement(source, ran[names[path]])
        else:
            coverage[path] = LineCoverage(elsewhere=frozenset(range(1, source.count(b"\n") + 2)))
    return coverage


def _by_statement(source: bytes, stretches: _Stretches) -> LineCoverage:
    root = GRAMMAR.parse(source)
    statements = list(filter(_is_a_statement, nodes(root)))
    ran = frozenset(line_of(node) for node in statements if _lies_in(node, stretches))
    elsewhere = frozenset(line for node in _for_other_platforms(root, stretches) for line in line_range(node)) - ran
    return LineCoverage(ran, frozenset(map(line_of, statements)) - ran - elsewhere, elsewhere=elsewhere)


def _for_other_platforms(root: Node | None, stretches: _Stretches) -> Iterator[Node]:
    """The statements of each branch that a condition on the platform was seen to pass by."""
    for node in nodes(root):
        if node.type in _CHOICES and _lies_in(node, stretches):
            for branch in branches_by_platform(node):
                inside = [each for each in nodes(branch) if _is_a_statement(each) or each.type in _CHOICES]
                if not any(_lies_in(each, stretches) for each in inside):
                    yield from inside


def _is_a_statement(node: Node) -> bool:
    is_in_a_block = node.parent is not None and node.parent.type in ("block", "statement_list")
    return is_in_a_block and node.is_named and node.type not in (*BLOCKS, "labeled_statement") and not is_comment(node)


def _lies_in(node: Node, stretches: _Stretches) -> bool:
    place = (line_of(node), node.start_point.column + 1)
    return any(start <= place < end for start, end in stretches.get(line_of(node), ()))
