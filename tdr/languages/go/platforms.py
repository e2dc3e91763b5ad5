"""Code for another platform, or for a build with further tags."""

import posixpath
import re
from dataclasses import dataclass
from itertools import takewhile

from tree_sitter import Node

from tdr.languages.go.syntax import STRINGS, declarations, string_value
from tdr.languages.shared.grammar import is_comment, nodes, text_of

SYSTEMS = (
    *("windows", "darwin", "linux", "freebsd", "openbsd", "netbsd", "dragonfly", "solaris", "illumos", "plan9"),
    *("android", "ios", "aix", "js", "wasip1", "zos", "hurd", "nacl"),
)
PROCESSORS = (
    *("amd64", "arm64", "386", "arm", "loong64", "mips", "mipsle", "mips64", "mips64le", "ppc64", "ppc64le"),
    *("riscv64", "s390x", "wasm"),
)
_OTHER_FACTS = ("unix", "cgo", "gc", "gccgo", "tinygo")
_CONSTRAINTS = ("//go:build ", "// +build ")
_TAG = re.compile(r"(?<![!\w.])[\w.]+")  # one that is not negated
_REFUSED_TAG = re.compile(r"!([\w.]+)")
_USUAL_SYSTEMS = ("linux", "darwin", "freebsd")
_USUAL_PROCESSORS = ("amd64", "arm64", "riscv64")
_ONLY_PROCESSORS = {"js": "wasm", "wasip1": "wasm", "aix": "ppc64"}
_PLATFORM_NAMES = ("runtime.GOOS", "runtime.GOARCH")
_BRANCHES = ("block", "if_statement", "expression_case", "default_case")
_WORD_SIZES = ("strconv.IntSize", "bits.UintSize")


@dataclass(frozen=True)
class GoTarget:
    """What to build for. An empty field means this machine's."""

    system: str = ""
    processor: str = ""
    tags: tuple[str, ...] = ()


def target_of(path: str, source: bytes) -> GoTarget:
    """One that the file is most likely built for. `go` has the last word."""
    wanted = wanted_tags(path, source)
    refused = set(_REFUSED_TAG.findall(_constraint(source)))
    systems = [tag for tag in wanted if tag in SYSTEMS]
    systems += ["windows"] if "unix" in refused else _in_place_of(refused, _USUAL_SYSTEMS)
    system = next(iter(systems), "")
    processors = [tag for tag in wanted if tag in PROCESSORS] + _in_place_of(refused, _USUAL_PROCESSORS)
    return GoTarget(system, next(iter(processors), _ONLY_PROCESSORS.get(system, "")), tuple(own_tags(wanted)))


def _in_place_of(refused: set[str], usual: tuple[str, ...]) -> list[str]:
    return [] if refused.isdisjoint(usual) else [each for each in usual if each not in refused]


def wanted_tags(path: str, source: bytes) -> list[str]:
    """Those that a file's name and its build constraint ask for."""
    stem = posixpath.basename(path).partition(".")[0].removesuffix("_test")
    tags = [word for word in stem.split("_")[1:][-2:] if word in SYSTEMS + PROCESSORS]
    return list(dict.fromkeys(tags + _TAG.findall(_constraint(source))))


def _constraint(source: bytes) -> str:
    """The words of its build constraints. `go` obeys only those above the package's clause."""
    head = map(text_of, takewhile(is_comment, declarations(source)))
    return " ".join(line.removeprefix(start) for line in head for start in _CONSTRAINTS if line.startswith(start))


def own_tags(tags: list[str]) -> list[str]:
    """Those that no platform or version of Go sets, such as "integration"."""
    return [tag for tag in tags if tag not in SYSTEMS + PROCESSORS + _OTHER_FACTS and not tag.startswith("go1.")]


def has_a_constraint(path: str, source: bytes) -> bool:
    return bool(wanted_tags(path, source) or _constraint(source))


def asks_for_the_platform(condition: Node | None) -> bool:
    """As `runtime.GOOS == "windows"` does."""
    names = {text_of(node) for node in nodes(condition) if node.type == "selector_expression"}
    texts = {string_value(node) for node in nodes(condition) if node.type in STRINGS}
    if not names.isdisjoint(_PLATFORM_NAMES):
        return texts.issubset(SYSTEMS + PROCESSORS)
    return not names.isdisjoint(_WORD_SIZES)


def guard_of(node: Node) -> Node | None:
    """The condition of an `if`, or the value of a `switch`."""
    if node.type == "if_statement":
        return node.child_by_field_name("condition")
    if node.type in ("expression_switch_statement", "expression_case"):
        return node.child_by_field_name("value")
    return None


def branches_by_platform(node: Node) -> list[Node]:
    """Those of an `if` or a `switch` among which the platform chooses."""
    branches = [child for child in node.children if child.type in _BRANCHES]
    if asks_for_the_platform(guard_of(node)):
        return branches
    return [case for case in branches if case.type == "expression_case" and asks_for_the_platform(guard_of(case))]
