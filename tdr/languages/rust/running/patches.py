"""What is done to a tree's files while the tests are compiled, and undone before they run."""

import os
import secrets
from dataclasses import dataclass, field

from tree_sitter import Node

from tdr.errors import InputError
from tdr.languages.parts.runner import read_report
from tdr.languages.paths import is_test_path
from tdr.languages.rust.conditions import is_test_code
from tdr.languages.rust.inline_tests import blanked
from tdr.languages.rust.messages import Diagnostic
from tdr.languages.rust.running.ids import id_of_function
from tdr.languages.rust.syntax import GRAMMAR, module_items, test_name, whole_item
from tdr.languages.shared.functions import outwards
from tdr.languages.shared.grammar import nodes
from tdr.workspace.tree import Tree


def _new_canary() -> str:
    return f"t{secrets.token_hex(8)}"


@dataclass
class SourcePatches:
    tree: Tree
    canary: str = field(default_factory=_new_canary)  # the name of a test that must fail
    left_out: dict[str, Diagnostic] = field(default_factory=dict)  # by id: the tests that do not compile
    _originals: dict[str, bytes] = field(default_factory=dict)

    def plant_canary(self, crate: str) -> None:
        test = f"\n#[cfg(test)] #[test] #[should_panic] fn {self.canary}() {{}}\n"
        source = self._read(crate)
        if source:
            self._write(crate, source + test.encode())

    def leave_out(self, errors: list[Diagnostic]) -> bool:
        """Blank the test code that has these errors, so that the tests beside it can run. False if there is none."""
        progress = False
        for path in {error.path for error in errors}:
            source = self._read(path)
            root = GRAMMAR.parse(source)
            edited = bytearray(source)
            for error in errors:
                piece = _test_code_at(error, root) if error.path == path else None
                if piece:
                    self._note_tests(piece, error)
                    edited[_extent(piece)] = blanked(source[_extent(piece)])
            if edited != source:
                self._write(path, bytes(edited))
                progress = True
        return progress

    def undo(self) -> None:
        """The files keep their times, so that Cargo does not build them again."""
        for path, source in self._originals.items():
            file = self.tree.locate(path)
            about = file.stat()
            file.write_bytes(source)
            os.utime(file, ns=(about.st_atime_ns, about.st_mtime_ns))

    def _note_tests(self, piece: Node, error: Diagnostic) -> None:
        for function in filter(test_name, nodes(piece)):
            self.left_out.setdefault(id_of_function(error.path, function), error)

    def _read(self, path: str) -> bytes:
        """Nothing of a file outside the tree."""
        try:
            return read_report(self.tree.locate(path))
        except InputError:
            return b""

    def _write(self, path: str, source: bytes) -> None:
        self._originals.setdefault(path, self._read(path))
        self.tree.write(path, source)


def _test_code_at(error: Diagnostic, root: Node | None) -> Node | None:
    """The least that can be taken out: one name of an import's list, or else an item."""
    if not root or root.has_error or error.byte is None:
        return None
    around = list(outwards(root.descendant_for_byte_range(error.byte, error.byte + 1)))
    if not is_test_path(error.path) and not any(map(is_test_code, around)):
        return None
    items = set(module_items(root))
    for node in around:
        if node in items or (node.parent and node.parent.type == "use_list"):
            return node
    return None


def _extent(piece: Node) -> slice:
    """With the comma or the semicolon after it."""
    after = piece.next_sibling
    end = after.end_byte if after and after.text in (b",", b";") else piece.end_byte
    return slice(whole_item(piece).start, end)
