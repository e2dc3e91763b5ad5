"""From the harness's names to test ids, such as `src/cart.rs::tests::adds` and `src/cart.rs::example of Cart[1]`."""

import posixpath
import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from tree_sitter import Node

from tdr.languages.parts.runner import read_report
from tdr.languages.rust.syntax import GRAMMAR, attribute_name, attributes_of, test_name
from tdr.languages.shared.functions import outwards
from tdr.languages.shared.grammar import field_text

EXAMPLE = "example of "  # starts the name of a doctest
_DOCTEST = re.compile(r"(?P<path>.+?) - (?P<item>.*?) ?\(line (?P<line>\d+)\)")
_GENERICS = re.compile(r"<.*>|[][]")


def id_of_function(path: str, function: Node) -> str:
    modules = [field_text(outer, "name") for outer in outwards(function) if outer.type == "mod_item"]
    return "::".join([path, *reversed(modules), test_name(function)])


@dataclass
class TestFiles:
    """Follows a crate's modules through the files of a tree."""

    root: Path
    _parsed: dict[str, Node | None] = field(default_factory=dict)

    def id_of(self, crate: str, name: str) -> str:
        """`crate` is the path of its first file. A test that a macro made belongs to the file that calls the macro."""
        *modules, _ = parts = name.split("::")
        file, folder, scope, first = crate, posixpath.dirname(crate), self._parse(crate), 0
        for index, module in enumerate(modules):
            declared = _declarations(scope, module)
            bodies = [item.child_by_field_name("body") for item in declared]
            scope = next(filter(None, bodies), None)
            own_file = "" if scope else self._file_of(module, declared, folder, file, is_nested=index > first)
            folder = posixpath.join(folder, module.removeprefix("r#"))
            if own_file:
                file, scope, first = own_file, self._parse(own_file), index + 1
                if any(map(_path_attribute, declared)):
                    folder = posixpath.dirname(own_file)
        return "::".join([file, *parts[first:]])

    def ids_of_examples(self, names: Iterable[str], package: str, crate: str) -> dict[str, str]:
        """By the harness's name. An example counts by its place among those of its item, and not by its line."""
        found = [match for match in map(_DOCTEST.fullmatch, names) if match]
        seen = Counter[str]()
        ids = {}
        for match in sorted(found, key=lambda match: int(match["line"])):
            file = self._first_that_exists([match["path"], posixpath.join(package, match["path"])]) or crate
            family = f"{file}::{EXAMPLE}{_GENERICS.sub('', match['item']) or 'the crate'}"
            seen[family] += 1
            ids[match[0]] = f"{family}[{seen[family]}]"
        return ids

    def _file_of(self, module: str, declared: list[Node], folder: str, file: str, *, is_nested: bool) -> str:
        """A module that a macro declares is looked for in the usual places too."""
        start = folder if is_nested else posixpath.dirname(file)
        named = [posixpath.join(start, path) for path in map(_path_attribute, declared) if path]
        stem = posixpath.join(folder, module.removeprefix("r#"))
        return self._first_that_exists([*named, f"{stem}.rs", f"{stem}/mod.rs"])

    def _first_that_exists(self, paths: list[str]) -> str:
        inside = [path for path in map(posixpath.normpath, paths) if not path.startswith(("/", ".."))]
        return next((path for path in inside if (self.root / path).is_file()), "")

    def _parse(self, path: str) -> Node | None:
        if path not in self._parsed:
            self._parsed[path] = GRAMMAR.parse(read_report(self.root / path))
        return self._parsed[path]


def _declarations(scope: Node | None, module: str) -> list[Node]:
    items = scope.named_children if scope else []
    return [item for item in items if item.type == "mod_item" and field_text(item, "name") == module]


def _path_attribute(module: Node) -> str:
    paths = [field_text(each, "value") for each in attributes_of(module) if attribute_name(each) == "path"]
    return paths[0].strip('"') if paths else ""
