"""The conditions under which a file is a module of its crate."""

from collections.abc import Iterable, Iterator
from pathlib import PurePosixPath

from tree_sitter import Node

from tdr.languages.rust.conditions import CfgCondition, condition_in, conditions_around
from tdr.languages.rust.syntax import GRAMMAR, attribute_name, attributes_of, module_items
from tdr.languages.shared.functions import outwards
from tdr.languages.shared.grammar import field_text, literals_in, nodes, text_of


def conditions_on_file(path: str, sources: Iterable[bytes]) -> list[CfgCondition]:
    """Those on the `mod` items that lead to it. `sources` are the files in its folder, and in those above."""
    file = PurePosixPath(path)
    modules = {*file.parent.parts, file.stem}
    conditions: list[CfgCondition] = []
    for item in [item for source in sources for item in module_items(GRAMMAR.parse(source))]:
        if item.type == "mod_item" and not item.child_by_field_name("body"):
            conditions += _of_declaration(item, modules, path)
        elif item.type in ("macro_invocation", "expression_statement"):
            conditions += _in_macro(item, modules)
    return conditions


def _of_declaration(item: Node, modules: set[str], path: str) -> list[CfgCondition]:
    for attribute in attributes_of(item):
        if any(f"/{path}".endswith(f"/{named}") for named in literals_in(attribute)):
            is_conditional = attribute_name(attribute) == "cfg_attr"
            own = condition_in(attribute.children[-1]).parts[:1] if is_conditional else ()
            return [*own, *conditions_around(item)]
    return conditions_around(item) if field_text(item, "name") in modules else []


def _in_macro(call: Node, modules: set[str]) -> Iterator[CfgCondition]:
    """As in `cfg_if! { if #[cfg(windows)] { mod windows; } }`."""
    names = [word for word in nodes(call) if word.type == "identifier" and text_of(word) in modules]
    declared = [name for name in names if text_of(name.prev_sibling) == "mod"]
    for before in [outer.prev_sibling for name in declared for outer in outwards(name) if outer.type == "token_tree"]:
        if before and before.child_count == 4 and text_of(before.children[1]) == "cfg":
            yield condition_in(before.children[2])
