"""What the words of a shell command become: without their quotes, and with variables and a few commands filled in."""

import platform
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from posixpath import basename, dirname, join, normpath

from tree_sitter import Node

from tdr.encoding import decode, encode
from tdr.languages.python.project_command.steps import ROOT, Scope, Unreadable
from tdr.languages.shared.grammar import text_of
from tdr.languages.shell import GRAMMAR

_FROM_THE_MACHINE = ("HOME", "USER", "TMPDIR", "RANDOM", "UID", "OSTYPE", "VIRTUAL_ENV")
_ALL_ARGUMENTS = ("$@", "${@}", "${@:-}")
_OWN_PATH = ("$0", "${0}", "${BASH_SOURCE}", "${BASH_SOURCE[0]}")
_ESCAPE_IN_QUOTES = re.compile(r'\\([$`"\\])')


def output_of(command: str, scope: Scope, script: str = "") -> str:
    """What the few commands print that are used to find a program, the repository or the running `script`."""
    match _first_choice(parse_shell(command)):
        case ["which", program] | ["command", "-v", program] if shlex.quote(program) == basename(program):
            return program
        case ["pwd"]:
            return _working_folder(scope)
        case ["git", "rev-parse", "--show-toplevel"]:
            return ROOT
        case ["uname"] | ["uname", "-s"]:
            return platform.system()
        case ["dirname", path] | ["dirname", "--", path] if script and path.strip('"') in _OWN_PATH:
            return dirname(script) or "."
    raise Unreadable


def parse_shell(text: str) -> Node:
    root = GRAMMAR.parse(encode(text) + b"\n")
    if not root or root.has_error:
        raise Unreadable
    return root


def _working_folder(scope: Scope) -> str:
    return normpath(join(ROOT, scope.folder))


def _first_choice(node: Node) -> list[str]:
    """The words of `a`, as they are written, in `a 2>/dev/null || b`."""
    while node.type != "command":
        is_alone = node.type == "program" and node.named_child_count == 1
        has_fallback = node.type == "list" and node.children[1].type == "||"
        if not (is_alone or has_fallback or only_redirects_output(node)):
            raise Unreadable
        node = node.children[0]
    return list(map(text_of, node.named_children))


def only_redirects_output(node: Node) -> bool:
    """Whether it is a statement whose output is dropped, or joined to its other output."""
    if node.type != "redirected_statement":
        return False
    for redirect in node.children[1:]:
        match [text_of(part) for part in redirect.children if part.type != "file_descriptor"]:
            case [">" | ">>" | "&>" | "&>>", "/dev/null"] | [">&", "1" | "2"]:
                pass
            case _:
                return False
    return True


@dataclass(frozen=True)
class WordExpander:
    scope: Scope
    argv: Sequence[str]  # the script's path and its arguments
    local: Mapping[str, str]  # the variables that it has set

    def words(self, node: Node) -> list[str]:
        if node.type == "command_name":
            return self.words(node.children[0])
        if text_of(node).strip('"') in _ALL_ARGUMENTS:
            return list(self.argv[1:])
        parts = node.children if node.type == "concatenation" else [node]
        if any(map(_is_pattern, parts)):
            raise Unreadable
        if any(map(_is_quoted, parts)):
            return [self.expand(node)]
        return self.expand(node).split()

    def expand(self, node: Node) -> str:
        match node.type:
            case "word" | "number" | "raw_string":
                return "".join(shlex.split(text_of(node)))
            case "string":
                return self._expand_string(node)
            case "concatenation":
                return "".join(map(self.expand, node.children))
            case "simple_expansion" | "expansion":
                return self._expand_variable(node)
            case "command_substitution":
                command = "".join(map(text_of, node.children[1:-1]))
                return output_of(command, self.scope, self.argv[0])
        raise Unreadable

    def _expand_string(self, node: Node) -> str:
        source = node.text or b""
        pieces = []
        at = 1  # past the quote
        for part in node.named_children:
            if part.type != "string_content":
                start = source.index((part.text or b"").strip(), at)  # the grammar gives it the spaces before it
                pieces += [_unescape(source[at:start]), self.expand(part)]
                at = part.end_byte - node.start_byte
        return "".join([*pieces, _unescape(source[at:-1])])

    def _expand_variable(self, node: Node) -> str:
        """`$name`, `${name}`, or `${name:-plain default}`."""
        parts = node.children[1:-1] if node.type == "expansion" else node.children[1:]
        if not parts or not parts[0].type.endswith("variable_name"):
            raise Unreadable
        name, *rest = map(text_of, parts)
        default = "".join(rest[1:])
        is_plain = not rest or (rest[0] in (":-", "-", ":=", "=") and set(default).isdisjoint("$`{}"))
        if not is_plain or name in (*_FROM_THE_MACHINE, "?", "$", "!", "#", "-"):
            raise Unreadable
        return self._variables().get(name) or default.strip("\"'")

    def _variables(self) -> dict[str, str]:
        arguments = " ".join(self.argv[1:])
        return {
            **{str(number): word for number, word in enumerate(self.argv)},
            "PWD": _working_folder(self.scope),
            "@": arguments,
            "*": arguments,
            **self.scope.given,
            **self.scope.exported,
            **self.local,
        }


def _is_pattern(node: Node) -> bool:
    """Whether the shell would put the names of files, or the home folder, in its place."""
    text = text_of(node)
    return node.type == "word" and ("*" in text or "?" in text or text.startswith("~"))


def _is_quoted(node: Node) -> bool:
    return node.type in ("string", "raw_string") or "\\" in text_of(node)


def _unescape(text: bytes) -> str:
    return _ESCAPE_IN_QUOTES.sub(r"\1", decode(text).replace("\\\n", ""))
