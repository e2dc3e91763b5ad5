"""Parting a source file's tests and examples from its code, and putting them on the base's code."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from tree_sitter import Node

from tdr.encoding import decode
from tdr.languages.diff import FileDiff
from tdr.languages.rust.conditions import is_test_code, own_conditions, test_items
from tdr.languages.rust.syntax import GRAMMAR, whole_item
from tdr.languages.shared.grammar import field_text, is_comment, nodes, text_of, written_above

_Edit = tuple[slice, bytes]  # these bytes of a source, and what takes their place
_HOLD_ITEMS = ("mod_item", "impl_item", "trait_item", "struct_item", "enum_item")
_ONLY_FOR_TESTS = b"\n#[cfg(test)] #[allow(unused_imports)]"


class RustInlineTests:
    def without_tests(self, source: bytes) -> bytes:
        root = GRAMMAR.parse(source)
        places = [whole_item(item) for item in test_items(root)]
        places += [_place(node) for node in nodes(root) if is_comment(node)]
        kept = bytearray(source)
        for place in places:
            kept[place] = blanked(source[place])
        return bytes(kept)

    def on_old_code(self, files: Sequence[FileDiff]) -> dict[str, str]:
        """The tests of a new module are left out, like its code. They are red on the base for want of it."""
        only_for_tests = {name for file in files for name in _test_modules(file.new or b"")}
        texts = {}
        for file in files:
            path = PurePosixPath(file.path)
            is_a_test_module = path.stem in only_for_tests or path.parent.name in only_for_tests
            if file.new and is_a_test_module:
                texts[file.path] = file.new_text
            elif file.old and file.new:
                texts[file.path] = decode(_with_new_tests(file.old, file.new))
        return {file.path: texts[file.path] for file in files if texts.get(file.path, file.old_text) != file.old_text}


def blanked(text: bytes) -> bytes:
    """As many bytes and lines, with nothing on them."""
    return b"\n".join(b" " * len(line) for line in text.split(b"\n"))


def _test_modules(source: bytes) -> list[str]:
    """The names of those that it declares for tests alone, and that have files of their own."""
    modules = [item for item in test_items(GRAMMAR.parse(source)) if item.type == "mod_item"]
    return [field_text(module, "name") for module in modules if not module.child_by_field_name("body")]


def _with_new_tests(old: bytes, new: bytes) -> bytes:
    old_root, new_root = GRAMMAR.parse(old), GRAMMAR.parse(new)
    if not old_root or not new_root:
        return old
    graft = _Graft(old, new)
    graft.join(old_root, new_root)
    if all(old[place] == text for place, text in graft.edits):
        return old
    edited = bytearray(old)
    in_order = sorted(graft.edits + graft.imports, key=lambda edit: (edit[0].start, edit[0].stop))
    for place, text in reversed(in_order):
        edited[place] = text
    return bytes(edited)


@dataclass
class _Graft:
    """Collects the edits that give the old source the new one's tests and examples."""

    old: bytes
    new: bytes
    edits: list[_Edit] = field(default_factory=list)
    imports: list[_Edit] = field(default_factory=list)  # tests see those of their module, so the new ones come along

    def join(self, old_scope: Node, new_scope: Node) -> None:
        """A scope is a file, or the body of a module or of a type."""
        before, after = _by_name(old_scope), _by_name(new_scope)
        start = old_scope.start_byte + (old_scope.type != "source_file")
        self._take_docs(_docs(old_scope.children, "inner"), _docs(new_scope.children, "inner"), start)
        for name, item in before.items():
            if is_test_code(item):
                self._replace_test(item, after.get(name))
            elif name in after:
                self._join_items(item, after[name])
        self._append(old_scope, [item for name, item in after.items() if name not in before])

    def _replace_test(self, old: Node, new: Node | None) -> None:
        """It keeps its place, since a macro must be defined above its uses."""
        text = self.new[whole_item(new)] if new else b""
        self.edits.append((whole_item(old), text))

    def _join_items(self, old: Node, new: Node) -> None:
        old_docs, new_docs = (_docs(written_above(item, "attribute_item"), "outer") for item in (old, new))
        self._take_docs(old_docs, new_docs, old.start_byte)
        old_body, new_body = old.child_by_field_name("body"), new.child_by_field_name("body")
        if old.type in _HOLD_ITEMS and old_body and new_body:
            self.join(old_body, new_body)

    def _take_docs(self, old: list[Node], new: list[Node], otherwise_at: int) -> None:
        old_text, new_text = ("".join(f"{text_of(line).rstrip()}\n" for line in docs) for docs in (old, new))
        if "```" not in new_text or new_text == old_text:
            return
        start = old[0].start_byte if old else otherwise_at
        self.edits.append((slice(start, start), new_text.encode()))
        self.edits += [(_place(line), b"") for line in old]

    def _append(self, scope: Node, added: list[Node]) -> None:
        end = scope.end_byte - (scope.type != "source_file")
        for item in added:
            text = b"\n%b\n" % self.new[whole_item(item)]
            if is_test_code(item):
                self.edits.append((slice(end, end), text))
            elif item.type == "use_declaration":
                self.imports.append((slice(end, end), _ONLY_FOR_TESTS + text))


def _by_name(scope: Node) -> dict[tuple[str, ...], Node]:
    items = [item for item in scope.named_children if not item.type.endswith(("comment", "attribute_item"))]
    named: dict[tuple[str, ...], Node] = {}
    for item in items:
        name = tuple(_name_of(item))
        while name in named:  # such as a second `impl` of one type
            name += ("",)
        named[name] = item
    return named


def _name_of(item: Node) -> Iterator[str]:
    """What tells an item from the others of its scope, and stays the same when it is edited."""
    yield item.type
    yield from map(str, own_conditions(item))
    if item.type == "impl_item":
        yield from (field_text(item, "trait"), field_text(item, "type"))
    else:
        yield field_text(item, "name") or text_of(item)


def _docs(comments: Iterable[Node], kind: str) -> list[Node]:
    """The "outer" ones stand above an item, and the "inner" ones inside a module."""
    return [node for node in comments if is_comment(node) and node.child_by_field_name(kind)]


def _place(node: Node) -> slice:
    return slice(node.start_byte, node.end_byte)
