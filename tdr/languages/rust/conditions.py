"""The conditions of `#[cfg(...)]`: which code is compiled only for tests, for a feature or on another platform."""

import platform
import sys
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import product

from tree_sitter import Node

from tdr.languages.rust.syntax import arguments_in, attribute_name, attributes_of, module_items, test_name
from tdr.languages.shared.functions import outwards
from tdr.languages.shared.grammar import text_of

# By a condition's name, the values for which it holds. A name that stands alone has the value "".
Facts = Mapping[str, Sequence[str]]

UNDER_TEST: Facts = {"test": ("",), "doctest": ("",)}
NOT_UNDER_TEST: Facts = {"test": (), "doctest": ()}

_SYSTEMS = {  # each with its family and its vendor
    **dict.fromkeys(("linux", "android", "freebsd", "netbsd", "openbsd", "illumos", "redox"), ("unix", "unknown")),
    **dict.fromkeys(("macos", "ios"), ("unix", "apple")),
    **dict.fromkeys(("wasi", "unknown"), ("wasm", "unknown")),
    "windows": ("windows", "pc"),
}
_PROCESSORS = {  # each with the width of its pointers and the order of its bytes
    **dict.fromkeys(("x86_64", "aarch64", "riscv64", "loongarch64"), ("64", "little")),
    **dict.fromkeys(("x86", "arm", "wasm32", "riscv32"), ("32", "little")),
    **dict.fromkeys(("s390x", "powerpc64"), ("64", "big")),
}
_SET_BY_THE_COMPILER = {*UNDER_TEST, "debug_assertions", "overflow_checks", "panic", "proc_macro", "true"}


@dataclass(frozen=True)
class CfgCondition:
    """Such as `unix`, `feature = "std"` or `all(...)`."""

    name: str
    value: str = ""
    parts: tuple["CfgCondition", ...] = ()

    def holds(self, facts: Facts) -> bool | None:
        """None if that depends on something that the facts do not say."""
        answers = {part.holds(facts) for part in self.parts}
        if self.name not in ("all", "any", "not"):
            return self.value in facts[self.name] if self.name in facts else None
        deciding = self.name != "all"
        if deciding in answers:
            return self.name == "any"
        return None if None in answers else self.name != "any"

    @property
    def names(self) -> set[str]:
        return {self.name}.union(*(part.names for part in self.parts))

    def __str__(self) -> str:
        if self.parts:
            return f"{self.name}({', '.join(map(str, self.parts))})"
        return f'{self.name} = "{self.value}"' if self.value else self.name


def condition_in(tokens: Node) -> CfgCondition:
    """Of the brackets after `cfg`."""
    return all_of(_parts(tokens))


def all_of(parts: tuple[CfgCondition, ...]) -> CfgCondition:
    return parts[0] if len(parts) == 1 else CfgCondition("all", parts=parts)


def own_conditions(node: Node) -> list[CfgCondition]:
    settings = [attribute for attribute in attributes_of(node) if attribute_name(attribute) == "cfg"]
    return [condition_in(setting.children[-1]) for setting in settings]


def conditions_around(node: Node) -> list[CfgCondition]:
    """Its own, and those of all that holds it in its file."""
    return [condition for outer in outwards(node) for condition in own_conditions(outer)]


def depends_on_tests(condition: CfgCondition) -> bool:
    return condition.holds(UNDER_TEST) != condition.holds(NOT_UNDER_TEST)


def is_test_code(node: Node) -> bool:
    """Whether it is itself marked as a test, or as compiled only for tests."""
    conditions = filter(depends_on_tests, own_conditions(node))
    return bool(test_name(node)) or any(condition.holds(NOT_UNDER_TEST) is False for condition in conditions)


def test_items(root: Node | None) -> Iterator[Node]:
    """The outermost items of a file that are test code."""
    end = 0
    for item in module_items(root):
        if item.start_byte >= end and is_test_code(item):
            end = item.end_byte
            yield item


def is_for_another_platform(condition: CfgCondition) -> bool:
    """Whether it cannot hold on this machine, and can on another."""
    if condition.holds(_facts_here()) is not False:
        return False
    return any(condition.holds(_facts_of(*other)) is not False for other in product(_SYSTEMS, _PROCESSORS))


def is_off(condition: CfgCondition, of_crate: Facts, flags: str) -> bool:
    """In a crate that is built here. A name of the project's own is off, unless its build script or `flags` give it."""
    own = [name for name in condition.names - _SET_BY_THE_COMPILER if not name.startswith("target_")]
    unset = {name: () for name in own if name not in flags}
    return condition.holds({**unset, **of_crate, **_facts_here()}) is False


def _facts_here() -> Facts:
    return _facts_of(sys.platform.replace("darwin", "macos"), platform.machine().replace("arm64", "aarch64"))


def _facts_of(system: str, processor: str) -> Facts:
    family, vendor = _SYSTEMS.get(system, _SYSTEMS["linux"])
    width, order = _PROCESSORS.get(processor, _PROCESSORS["x86_64"])
    return {
        "unix": (),
        "windows": (),
        family: ("",),
        "target_os": (system,),
        "target_family": (family,),
        "target_vendor": (vendor,),
        "target_arch": (processor,),
        "target_pointer_width": (width,),
        "target_endian": (order,),
    }


def _parts(tokens: Node) -> tuple[CfgCondition, ...]:
    parts = []
    for name, *rest in arguments_in(tokens):
        if not rest:
            parts.append(CfgCondition(text_of(name)))
        elif rest[-1].type == "token_tree":
            parts.append(CfgCondition(text_of(name), parts=_parts(rest[-1])))
        else:
            parts.append(CfgCondition(text_of(name), text_of(rest[-1]).strip('"')))
    return tuple(parts)
