"""Names that a JavaScript file reads and binds nowhere. Scopes are not told apart, so a name bound anywhere counts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from tree_sitter import Node

from tdr.languages.javascript.expressions import called_name, is_assigned
from tdr.languages.javascript.files import PLAIN_JAVASCRIPT
from tdr.languages.javascript.modules.exports import is_es_module
from tdr.languages.parts.modules import UndefinedName
from tdr.languages.paths import is_test_path
from tdr.languages.shared.grammar import field_text, line_of, nodes, read, text_of

# Those that start in lower case, of the language, Node and browsers.
_GLOBALS = frozenset(
    """addEventListener alert arguments atob await blur browser btoa caches cancelAnimationFrame chrome clearImmediate
    clearInterval clearTimeout close confirm console createImageBitmap crypto customElements decodeURI define
    decodeURIComponent devicePixelRatio dispatchEvent document encodeURI encodeURIComponent escape eval event exports
    fetch focus getComputedStyle getSelection global globalThis history importScripts indexedDB innerHeight innerWidth
    isFinite isNaN jQuery localStorage location matchMedia module name navigator open origin parent parseFloat parseInt
    performance postMessage print process prompt queueMicrotask removeEventListener reportError requestAnimationFrame
    requestIdleCallback require screen scrollTo scrollX scrollY self sessionStorage setImmediate setInterval setTimeout
    structuredClone top undefined unescape window""".split()  # noqa: SIM905
)
_RUNNER_GLOBALS = ("describe", "it", "test", "expect", "vi", "beforeEach", "afterEach")
_FRAMEWORK_GLOBALS = ("use", "define")  # how they begin, as `useRoute` and `defineProps` do
_VARIABLES = ("identifier", "shorthand_property_identifier_pattern", "type_identifier")
# A name directly inside one of these is read.
_READERS = frozenset(
    """arguments array await_expression binary_expression call_expression member_expression new_expression pair
    parenthesized_expression return_statement spread_element subscript_expression template_substitution
    ternary_expression throw_statement""".split()  # noqa: SIM905
)
_GLOBALS_COMMENT = re.compile(r"/\*\s*globals?\s(.*)", re.DOTALL)  # as ESLint reads it


@dataclass
class _Names:
    """Of one kind in a file: its variables, or the members of `this`."""

    bound: set[str] = field(default_factory=set)  # those that may be
    read: dict[str, int] = field(default_factory=dict)  # each with its first line

    def add(self, node: Node, is_read: bool) -> None:
        if is_read:
            self.read.setdefault(text_of(node), line_of(node))
        else:
            self.bound.add(text_of(node))

    @property
    def unbound(self) -> dict[str, int]:
        return {name: line for name, line in self.read.items() if name not in self.bound}


def undefined(path: str, old: bytes, new: bytes) -> Iterator[UndefinedName]:
    """The variables and methods that the edit removed from under their uses, and new names that look misspelt."""
    before, after = read(path, old), read(path, new)
    if before and after and not after.has_error:
        yield from _undefined_variables(before, after, _has_only_known_globals(path, after))
        yield from _removed_methods(before, after)


def _undefined_variables(before: Node, after: Node, has_only_known_globals: bool) -> Iterator[UndefinedName]:
    old = _variables(before)
    globals_in_use = _GLOBALS.union(old.unbound)
    for name, line in _variables(after).unbound.items():
        if name in globals_in_use or name[0].isupper():  # an import of `URL` may go, since it is a global too
            continue
        is_removed = name in old.bound and name not in _RUNNER_GLOBALS
        is_misspelt = has_only_known_globals and name[0].islower() and not name.startswith(_FRAMEWORK_GLOBALS)
        if is_removed or is_misspelt:
            yield UndefinedName(name, line)


def _removed_methods(before: Node, after: Node) -> Iterator[UndefinedName]:
    if any(map(_extends_a_class, nodes(after))):  # they may be inherited
        return
    methods = {field_text(node, "name") for node in nodes(before) if node.type == "method_definition"}
    for name, line in _members(after).unbound.items():
        if name in methods:
            yield UndefinedName(name, line)


def _extends_a_class(node: Node) -> bool:
    """A class that only `implements` inherits nothing."""
    return node.type == "class_heritage" and text_of(node).startswith("extends")


def _has_only_known_globals(path: str, root: Node) -> bool:
    """A test's runner, a page's other scripts or a compiler may give a file more."""
    if not path.endswith(PLAIN_JAVASCRIPT) or is_test_path(path):
        return False
    return is_es_module(root) or any(called_name(node) == "require" for node in nodes(root))


def _variables(root: Node) -> _Names:
    names = _Names()
    for node in nodes(root):
        if node.type in _VARIABLES:
            names.add(node, _is_read(node))
        elif node.type == "comment":
            names.bound.update(_declared_globals(text_of(node)))
    return names


def _declared_globals(comment: str) -> list[str]:
    declaration = _GLOBALS_COMMENT.match(comment)
    return re.findall(r"[\w$]+", declaration[1]) if declaration else []


def _is_read(name: Node) -> bool:
    parent = name.parent or name
    if parent.type in ("variable_declarator", "assignment_expression"):
        return name != parent.children[0]
    return parent.type in _READERS


def _members(root: Node) -> _Names:
    names = _Names()
    for node in nodes(root):
        if node.type == "property_identifier" and node.parent:
            is_of_this = node.parent.type == "member_expression" and node.parent.children[0].type == "this"
            names.add(node, is_of_this and not is_assigned(node.parent))
    return names
