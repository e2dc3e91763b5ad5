"""Keeping the names in held-out tests apart from those of their package."""

from collections.abc import Collection, Iterator, Mapping

from tree_sitter import Node

from tdr.encoding import decode, encode
from tdr.languages.go.syntax import GRAMMAR, declarations
from tdr.languages.parts.held_out import HeldOutTests
from tdr.languages.shared.grammar import nodes, text_of

_ENDING = b"_heldOut"  # a test and an example are still one with it
_NOT_RENAMED = {"_", "init", "TestMain"}
_NAMED = ("function_declaration", "type_spec", "type_alias", "var_spec", "const_spec")
_NAMES = ("identifier", "type_identifier")  # a field, a method and another package's function are neither


class GoHeldOutTests(HeldOutTests):
    def apart_from(self, neighbours: Mapping[str, bytes], files: Mapping[str, str]) -> dict[str, str]:
        sources = {path: encode(text) for path, text in files.items()}
        taken = {name for source in neighbours.values() for name in _declared(source)}
        twice = taken & {name for source in sources.values() for name in _declared(source)}
        renamed = {}
        for path, source in sources.items():
            names = {name for package, name in twice if package == _package_of(source)}
            renamed[path] = decode(_renamed(source, names - _NOT_RENAMED))
        return renamed


def _package_of(source: bytes) -> str:
    clauses = [node for node in declarations(source) if node.type == "package_clause"]
    return text_of(clauses[0].children[-1]) if clauses else ""


def _declared(source: bytes) -> list[tuple[str, str]]:
    """Each name at the top of a file, after that of its package."""
    package = _package_of(source)
    return [(package, name) for node in declarations(source) for name in _names_in(node)]


def _names_in(node: Node) -> Iterator[str]:
    if node.type in _NAMED:
        yield from (text_of(name) for name in node.children_by_field_name("name") if name.is_named)
    elif node.type != "method_declaration":
        for child in node.named_children:
            yield from _names_in(child)


def _renamed(source: bytes, names: Collection[str]) -> bytes:
    uses = [node for node in nodes(GRAMMAR.parse(source)) if node.type in _NAMES and text_of(node) in names]
    edited = bytearray(source)
    for end in sorted((node.end_byte for node in uses if not _is_another_packages(node)), reverse=True):
        edited[end:end] = _ENDING
    return bytes(edited)


def _is_another_packages(name: Node) -> bool:
    return name.parent is not None and name.parent.type == "qualified_type"
