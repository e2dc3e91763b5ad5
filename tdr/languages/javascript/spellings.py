"""Spellings of JavaScript test code that demand the same, such as those that formatters and linters choose between.

Each function gives what stands for a node, or None to leave it as it is.
"""

from collections.abc import Callable

from tree_sitter import Node

from tdr.languages.javascript.calls import FUNCTION_VALUES, STRINGS, arguments_of, chain_of
from tdr.languages.outline import Token, TokenKind
from tdr.languages.shared.functions import outwards
from tdr.languages.shared.grammar import is_comment, nodes, text_of
from tdr.languages.shared.outlines import Parts, enclosed

_QUOTES = ("'", '"', "`")
_LOOPS = ("for_statement", "for_in_statement", "while_statement", "do_statement")
_CHECKERS = ("assert", "t")  # what an assertion starts with
_OPERANDS = {  # of each assertion: the arguments before its message
    **dict.fromkeys(("assert", "ok", "notOk", "true", "false", "truthy", "falsy"), 1),
    **dict.fromkeys(("is", "not", "same", "strictSame", "match", "equal", "notEqual", "strictEqual"), 2),
    **dict.fromkeys(("notStrictEqual", "deepEqual", "notDeepEqual", "deepStrictEqual", "notDeepStrictEqual"), 2),
}
_CASTS = ("as_expression", "satisfies_expression", "non_null_expression")


def respelt(node: Node) -> Parts | None:
    respell = _BY_TYPE.get(node.type)
    return respell(node) if respell else None


def without_types(node: Node) -> Parts | None:
    if node.type in _CASTS:
        return node.children[:1]
    return [] if node.type == "type_annotation" else None


def _sign(text: str) -> Token:
    return Token(TokenKind.SIGN, text)


def _string(node: Node) -> Parts | None:
    """Whatever its quotes. As the key of an object, it is a name."""
    if any(child.type == "template_substitution" for child in node.children):
        return None
    text = "".join(map(_unescaped, node.named_children))
    is_a_key = node.parent is not None and node.parent.child_by_field_name("key") == node
    if is_a_key and text.isidentifier():
        return [Token(TokenKind.NAME, text)]
    if _names_a_module(node):
        text = text.removeprefix("node:")
    return [_sign("string"), Token(TokenKind.VALUE, text)]


def _unescaped(part: Node) -> str:
    text = text_of(part)
    return text[1:] if part.type == "escape_sequence" and text[1:] in _QUOTES else text


def _names_a_module(string: Node) -> bool:
    parent = string.parent
    return parent is not None and (parent.type == "import_statement" or chain_of(parent.parent) == ["require"])


def _keyword(node: Node) -> Parts | None:
    """In a loop, `var` makes one variable for all rounds, so that the tests of all rows may see the last."""
    if node.type == "var" and any(each.type in _LOOPS for each in outwards(node)):
        return None
    return [_sign("let")]


def _parenthesized(node: Node) -> Parts | None:
    """The tree already says what belongs together."""
    return node.children[1:-1]


def _function(node: Node) -> Parts | None:
    """With no name and no `this`, it is an arrow. One parameter may be bare."""
    is_named = node.child_by_field_name("name") is not None
    if is_named or (node.type == "function_expression" and any(each.type == "this" for each in nodes(node))):
        return None
    parts: list[Node | Token] = [_sign("=>")]
    for child in node.children:
        if child.type == "formal_parameters":
            parts += child.named_children
        elif child.type not in ("function", "=>"):
            parts.append(child)
    return enclosed(*parts)


def _parameter(node: Node) -> Parts | None:
    """TypeScript's grammar wraps one that is not bare."""
    return node.children


def _arguments(node: Node) -> Parts | None:
    """Less the message of an assertion."""
    chain, arguments = chain_of(node.parent), arguments_of(node.parent)
    if chain == ["expect"]:
        chain = ["assert"]
    if chain[0] not in _CHECKERS or _OPERANDS.get(chain[-1]) != len(arguments) - 1:
        return None
    if arguments[-1].type not in STRINGS:
        return None
    return enclosed(*(child for child in node.children if child != arguments[-1] and not is_comment(child)))


_BY_TYPE: dict[str, Callable[[Node], Parts | None]] = {
    **dict.fromkeys(STRINGS, _string),
    **dict.fromkeys(("var", "let", "const"), _keyword),
    **dict.fromkeys(FUNCTION_VALUES, _function),
    "parenthesized_expression": _parenthesized,
    "required_parameter": _parameter,
    "arguments": _arguments,
}
