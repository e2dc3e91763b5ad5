"""Shell syntax: tree-sitter-bash with its silent misreadings mended, and the text forms that it leaves whole."""

import re
import shlex
import time
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from tdr.encoding import decode, encode
from tdr.sandbox.scan.judgement import TooComplex

# In here-documents and inside ${...} the grammar misses substitutions, so they are found in the text.
_LOOSE = re.compile(r"\\[$`\\\n]|`(?:\\.|[^`\\])*`|\$\(|\$\{(?:\w+|[@*])\}|\$[\d@*]|\$[\w{]\w*", re.DOTALL)
_PARENTHESIS = re.compile(r"""\\.|'[^'\n]*'|"[^"\n]*"|[()]""")
_BRACES = re.compile(r"\{([^{},]*,[^{}]*)\}")
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{1,2})|u([0-9a-fA-F]{1,4})|U0000([0-9a-fA-F]{4})|(0?[0-7]{1,3})|([nt\\'\"]))")
# For a script that the grammar cannot read.
_HERE_DOCUMENT = re.compile(r"(<<-?\s*['\"]?(\w++)[^\n]*+)(?:.*?\n\t*\2(?=\n|$)|.*)", re.DOTALL)
_ROUGH_COMMAND = re.compile(r"""(?:'[^']*'|"[^"]*"|(?<=\S)#|[^\n;&|(){}'"#])+|#.*""")
_LEADING_KEYWORDS = re.compile(r"^\s*(?:(?:if|then|else|elif|while|until|do)\s+)*")
_MOST_MENDS = 8
_PARSE_SECONDS = 1
_SIMPLE = ("command", "declaration_command", "unset_command", "file_redirect")


@cache
def _language() -> Language:
    return Language(tree_sitter_bash.language())


def parse_script(script: str) -> Node:
    """The script's syntax tree. Where the grammar would misread it, an equivalent spelling is parsed."""
    script = re.sub(r"(?m)^(?=\\.)", "''", script)  # else a line that starts with a backslash joins the one above
    script = re.sub(r"(?m)(^|[;&|] *)(?=\{[^\s{}\"']*,)", r"\1''", script)  # else {a,b} as a command opens a block
    source = encode(script) + b"\n"
    root = _tree(source)
    for _ in range(_MOST_MENDS):
        mended = bytearray(source)
        for start, end, text in sorted(_mends(root, source), reverse=True):
            mended[start:end] = text
        if mended == source:
            break
        source = bytes(mended)
        root = _tree(source)
    return root


def _tree(source: bytes) -> Node:
    """Some inputs take the parser quadratic time, so a long one is first tried with a feed that runs dry."""
    parser, deadline = Parser(_language()), time.thread_time() + _PARSE_SECONDS
    if len(source) > 2000:
        parser.parse(lambda at, _: source[at : at + 256] if time.thread_time() < deadline else b"")
        if time.thread_time() >= deadline:
            raise TooComplex
    return parser.parse(source).root_node


def _mends(root: Node, source: bytes) -> Iterator[tuple[int, int, bytes]]:
    """The grammar splits a word at a line continuation, and after a long pipeline runs two lines into one command."""
    if source.count(b"\n") <= 1:
        return
    for node in walk_nodes(root):
        if node.type not in _SIMPLE:
            continue
        parts = [part for part in node.children if part.type != "comment"]
        for left, right in pairwise(parts):
            gap = source[left.end_byte : right.start_byte]
            if gap and not gap.replace(b"\\\n", b""):
                yield left.end_byte, right.start_byte, b""
            elif b"\n" in re.sub(rb"#.*|\\\n", b"", gap):
                yield left.end_byte, left.end_byte, b";"


def rough_commands(script: str) -> list[str]:
    """The commands of a script with a syntax error, cut apart at whatever may end one."""
    without_documents = _HERE_DOCUMENT.sub(r"\1", script)
    return [_LEADING_KEYWORDS.sub("", part) for part in _ROUGH_COMMAND.findall(without_documents)]


def whole_words(nodes: list[Node]) -> list[list[Node]]:
    """The nodes of each word: the grammar ends a word early where a backslash follows a quote."""
    words: list[list[Node]] = []
    for node in nodes:
        if words and words[-1][-1].end_byte == node.start_byte and node.type != "subshell":
            words[-1].append(node)
        else:
            words.append([node])
    return words


def walk_nodes(*roots: Node) -> Iterator[Node]:
    pending = list(roots)
    while pending:
        node = pending.pop()
        yield node
        pending += node.children


def spelling(node: Node | None) -> str:
    if not node or not node.text:
        return ""
    return decode(node.text)


def spelling_of_words(words: list[list[Node]]) -> str:
    """Without the empty quotes that `parse_script` may have put first."""
    spelled = ["".join(map(spelling, word)) for word in words]
    return " ".join(spelled).removeprefix("''")


def is_small_number(text: str) -> bool:
    return text.isascii() and text.isdigit() and len(text) <= 4


def split_expansions(text: str) -> Iterator[tuple[str, str]]:
    """Cut text in which only `$`, backticks and backslashes count into "text", "script" and "variable" pieces."""
    position = 0
    while True:
        found = _LOOSE.search(text, position)
        if not found:
            break
        yield "text", text[position : found.start()]
        token, position = found[0], found.end()
        if token == "$(":
            end = _closing(text, position)
            is_arithmetic = text.startswith("(", position)
            yield "variable" if is_arithmetic else "script", text[position:end]
            position = end + 1
        elif token[0] == "`":
            yield "script", re.sub(r"\\([$`\\])", r"\1", token[1:-1])
        elif token[0] == "$":
            yield "variable", token.strip("${}")
        else:
            yield "text", token[1].strip("\n")
    yield "text", text[position:]


def _closing(text: str, start: int) -> int:
    depth = 1
    for found in _PARENTHESIS.finditer(text, start):
        depth += {"(": 1, ")": -1}.get(found[0], 0)
        if not depth:
            return found.start()
    return len(text)


def expand_braces(word: str) -> Iterator[str]:
    """Brace expansion: a{b,c} gives ab and ac."""
    found = _BRACES.search(word)
    if not found:
        yield word
        return
    for choice in found[1].split(","):
        yield from expand_braces(word[: found.start()] + choice + word[found.end() :])


def unescape(text: str) -> str:
    """The backslash escapes of $'...', printf and echo -e."""

    def character(found: re.Match[str]) -> str:
        *hexadecimals, octal, letter = found.groups()
        if letter:
            return {"n": "\n", "t": "\t"}.get(letter, letter)
        if octal:
            return chr(int(octal, 8))
        return chr(int("".join(filter(None, hexadecimals)), 16))

    return _ESCAPE.sub(character, text)


def split_words(text: str) -> list[str]:
    """Words as xargs and env -S cut them."""
    try:
        return shlex.split(text)
    except ValueError:
        return text.split()
