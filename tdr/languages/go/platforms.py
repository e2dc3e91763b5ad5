"""Code for another platform, or for a build with further tags."""

import posixpath
import re

from tree_sitter import Node

from tdr.languages.go.syntax import STRINGS, declarations, string_value
from tdr.languages.shared.functions import outwards
from tdr.languages.shared.grammar import nodes, text_of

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
_PLATFORM_NAMES = ("runtime.GOOS", "runtime.GOARCH")
_WORD_SIZES = ("strconv.IntSize", "bits.UintSize")


def wanted_tags(path: str, source: bytes) -> list[str]:
    """Those that a file's name and its build constraint ask for."""
    stem = posixpath.basename(path).partition(".")[0].removesuffix("_test")
    tags = [word for word in stem.split("_")[1:][-2:] if word in SYSTEMS + PROCESSORS]
    for node in declarations(source):
        if node.type != "comment":
            break
        for start in _CONSTRAINTS:
            if text_of(node).startswith(start):
                tags += _TAG.findall(text_of(node).removeprefix(start))
    return tags


def own_tags(tags: list[str]) -> list[str]:
    """Those that no platform or version of Go sets, such as "integration"."""
    return [tag for tag in tags if tag not in SYSTEMS + PROCESSORS + _OTHER_FACTS and not tag.startswith("go1.")]


def has_a_constraint(path: str, source: bytes) -> bool:
    comments = [text_of(node) for node in declarations(source) if node.type == "comment"]
    return bool(wanted_tags(path, source)) or any(comment.startswith(_CONSTRAINTS) for comment in comments)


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


def depends_on_the_platform(node: Node) -> bool:
    return any(asks_for_the_platform(guard_of(outer)) for outer in outwards(node.parent))
