"""Names that a JavaScript file reads and binds nowhere. Scopes are not told apart, so a name bound anywhere counts."""

import re
from collections.abc import Iterator

from tree_sitter import Node

from tdr.languages.javascript.files import PLAIN_JAVASCRIPT
from tdr.languages.paths import is_test_path
from tdr.languages.shared.grammar import nodes, read, text_of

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
_READS = frozenset(
    """arguments array await_expression binary_expression call_expression member_expression new_expression pair
    parenthesized_expression return_statement spread_element subscript_expression template_substitution
    ternary_expression throw_statement""".split()  # noqa: SIM905
)
_DECLARED_GLOBALS = re.compile(rb"/\*\s*globals?\s([^*]*)")
_IS_MODULE = re.compile(rb"^(import|export)\b|\brequire\(", re.MULTILINE)


def orphans(path: str, old: bytes, new: bytes) -> Iterator[tuple[str, int]]:
    """Each name, with its line, that the file uses and does not define: its own, and its classes' methods."""
    before, after = read(path, old), read(path, new)
    if not before or not after or after.has_error:
        return
    old_bound, old_free = _names(before)
    bound, free = _names(after)
    bound.update(re.findall(r"[\w$]+", b" ".join(_DECLARED_GLOBALS.findall(new)).decode(errors="replace")))
    methods = (node.child_by_field_name("name") for node in nodes(before) if node.type == "method_definition")
    had = {name for name in old_bound if "." not in name} | {f"this.{text_of(name)}" for name in methods}
    # A test's runner, a page's other scripts, a bundler or a framework may give it globals.
    is_closed = path.endswith(PLAIN_JAVASCRIPT) and _IS_MODULE.search(new) and not is_test_path(path)
    for name, line in free.items():
        is_misspelt = is_closed and name[0].islower() and not name.startswith(("use", "define", "this."))
        is_known = name in bound or name in old_free.keys() - old_bound or name in _GLOBALS
        if not is_known and (is_misspelt or (name in had and not _may_be_global(name, new))):
            yield name.removeprefix("this."), line


def _may_be_global(name: str, source: bytes) -> bool:
    """An import of `URL` or `test` may go, since they are globals too. A method may be inherited."""
    if name.startswith("this."):
        return b" extends " in source
    return name[0].isupper() or name in ("describe", "it", "test", "expect", "vi", "beforeEach", "afterEach")


def _names(root: Node) -> tuple[set[str], dict[str, int]]:
    """The names that may be bound, and those that are read, each with its first line. A member is `this.name`."""
    bound, free = set[str](), dict[str, int]()
    for node in nodes(root):
        if node.type in ("identifier", "shorthand_property_identifier_pattern", "type_identifier"):
            name, is_read = text_of(node), _is_read(node)
        elif node.type == "property_identifier" and node.parent:
            name, is_read = f"this.{text_of(node)}", _is_member_read(node.parent)
        else:
            continue
        if is_read:
            free.setdefault(name, node.start_point.row + 1)
        else:
            bound.add(name)
    return bound, free


def _is_read(name: Node) -> bool:
    parent = name.parent
    if parent and parent.type in ("variable_declarator", "assignment_expression"):
        return name != parent.children[0]
    return bool(parent and parent.type in _READS)


def _is_member_read(holder: Node) -> bool:
    is_assigned = holder.next_sibling and holder.next_sibling.type == "="
    return holder.type == "member_expression" and holder.children[0].type == "this" and not is_assigned
