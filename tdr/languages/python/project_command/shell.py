"""Reading plain shell text: commands one after another, with variables and `cd`."""

import platform
import re
import shlex
from collections.abc import Callable, Sequence
from dataclasses import replace
from posixpath import dirname, join, normpath

from tree_sitter import Node

from tdr.languages.python.project_command.steps import ROOT, Scope, Step, Unreadable
from tdr.languages.shared import grammar
from tdr.languages.shared.grammar import text_of

Call = Callable[[list[str], Scope], list[Step]]  # reads one command's words

_EXPANSION = re.compile(r"\$(?P<plain>\w+|[@*])|\$\{(?P<name>\w+|[@*])(?::?[-=](?P<default>[^$`{}]*))?\}")
_PROGRAM_PATH = re.compile(r"(?:which|command -v) ([\w.-]+)( 2> ?/dev/null)?( \|\| .*)?")
_FROM_THE_MACHINE = ("HOME", "USER", "TMPDIR", "RANDOM", "UID", "OSTYPE", "VIRTUAL_ENV")
_ACTIVATE = re.compile(r".*/bin/activate")
_STANDARD_STREAMS = re.compile(r"[12&]?>>? *(/dev/null|&[12])")


def read_shell(text: str, scope: Scope, call: Call, argv: Sequence[str] = ("sh",)) -> list[Step]:
    """`argv` is the script's path and its arguments. Unreadable if there is a branch, a loop, a pipe or the like."""
    root = grammar.read("script.sh", text.encode() + b"\n")
    if not root or root.has_error:
        raise Unreadable
    shell = _Shell(scope, call, argv)
    shell.read(root)
    return shell.steps


def output_of(command: str, scope: Scope) -> str:
    """What the few commands print that are used to find a program or the repository."""
    if found := _PROGRAM_PATH.fullmatch(command.strip()):
        return found[1]
    if command.strip() == "pwd":
        return normpath(join(ROOT, scope.folder))
    if command.strip() == "git rev-parse --show-toplevel":
        return ROOT
    if command.strip() in ("uname", "uname -s"):
        return platform.system()
    raise Unreadable


class _Shell:
    def __init__(self, scope: Scope, call: Call, argv: Sequence[str]) -> None:
        self.scope, self.call, self.argv = scope, call, argv
        self.local: dict[str, str] = {}
        self.steps: list[Step] = []
        self.ended = False

    def read(self, node: Node) -> None:
        if self.ended or node.type == "comment":
            return
        match node.type:
            case "program" | "list":
                self._read_sequence(node)
            case "subshell":
                outer = self.scope, dict(self.local)
                self._read_sequence(node)
                self.scope, self.local = outer
            case "variable_assignment":
                self._assign(*self._assignment(node))
            case "declaration_command" if text_of(node.children[0]) == "export":
                self._export(node)
            case "redirected_statement" if all(_STANDARD_STREAMS.fullmatch(text_of(r)) for r in node.children[1:]):
                self.read(node.children[0])
            case "command":
                self._read_command(node)
            case _:
                raise Unreadable

    def _read_sequence(self, node: Node) -> None:
        signs = {child.type for child in node.children if not child.is_named}
        if "||" in signs and re.fullmatch(r"exit( [1-9]| \$\?)?", text_of(node.children[-1])):
            self.read(node.children[0])
            return
        if signs & {"||", "&"}:
            raise Unreadable
        for child in node.named_children:
            self.read(child)

    def _assignment(self, node: Node) -> tuple[str, str]:
        if node.children[1].type != "=":
            raise Unreadable
        value = node.child_by_field_name("value")
        return text_of(node.child_by_field_name("name")), self._expand(value) if value else ""

    def _assign(self, name: str, value: str, export: bool = False) -> None:
        self.local[name] = value
        if export or name in self.scope.exported or name in (*self.scope.given, "PATH"):
            self.scope = replace(self.scope, exported={**self.scope.exported, name: value})

    def _export(self, node: Node) -> None:
        for child in node.named_children:
            if child.type == "variable_assignment":
                self._assign(*self._assignment(child), export=True)
            elif child.type != "variable_name":
                raise Unreadable
            elif text_of(child) in self.local:
                self._assign(text_of(child), self.local[text_of(child)], export=True)

    def _read_command(self, node: Node) -> None:
        parts = node.named_children
        variables = dict(self._assignment(part) for part in parts if part.type == "variable_assignment")
        words = [word for part in parts if part.type != "variable_assignment" for word in self._words(part)]
        match words:
            case ["cd", folder] if self.scope.has(folder):
                self.scope = replace(self.scope, folder=self.scope.locate(folder))
            case ["source" | ".", script] if _ACTIVATE.fullmatch(script):
                pass
            case ["set", *options] if not re.search(r"(^| )-\w*a|allexport", " ".join(options)):
                pass
            case ["exit", *_]:
                self.ended = True
            case ["cd" | "source" | "." | "set" | "eval" | "trap" | "pushd" | "shift" | "ulimit" | "umask", *_]:
                raise Unreadable
            case [_, *_]:
                self.steps += self.call(words, self.scope.inner(variables))

    def _words(self, node: Node) -> list[str]:
        if node.type == "command_name":
            return self._words(node.children[0])
        if re.fullmatch(r'"?\$(@|\{@(:-)?\})"?', text_of(node)):
            return list(self.argv[1:])
        parts = node.children if node.type == "concatenation" else [node]
        if any(part.type == "word" and re.search(r"[*?]|^~", text_of(part)) for part in parts):
            raise Unreadable  # the shell expands it
        quoted = any(part.type in ("string", "raw_string") or "\\" in text_of(part) for part in parts)
        return [self._expand(node)] if quoted else self._expand(node).split()

    def _expand(self, node: Node) -> str:
        text = text_of(node)
        match node.type:
            case "word" | "number" | "raw_string":
                return "".join(shlex.split(text))
            case "string":
                return self._expand_string(node)
            case "concatenation":
                return "".join(map(self._expand, node.children))
            case "simple_expansion" | "expansion":
                return self._variable(text.strip())
            case "command_substitution":
                return self._substitute(text.strip())
        raise Unreadable

    def _expand_string(self, node: Node) -> str:
        source, pieces, at = node.text or b"", [], 1
        for part in node.named_children:
            if part.type != "string_content":
                start = source.index((part.text or b"").strip(), at)
                pieces += [_unescape(source[at:start]), self._expand(part)]
                at = part.end_byte - node.start_byte
        return "".join([*pieces, _unescape(source[at:-1])])

    def _variable(self, text: str) -> str:
        found = _EXPANSION.fullmatch(text)
        name = found and (found["plain"] or found["name"])
        if not found or not name or name in _FROM_THE_MACHINE:
            raise Unreadable
        known = {str(number): word for number, word in enumerate(self.argv)}
        known |= {"PWD": output_of("pwd", self.scope), "@": " ".join(self.argv[1:]), "*": " ".join(self.argv[1:])}
        known |= {**self.scope.given, **self.scope.exported, **self.local}
        return known.get(name) or (found["default"] or "").strip("\"'")

    def _substitute(self, text: str) -> str:
        command = text[2:-1] if text.startswith("$") else text[1:-1]
        if re.fullmatch(r'dirname (-- )?"?\$(0|\{0\}|\{BASH_SOURCE(\[0\])?\})"?', command):
            return dirname(self.argv[0]) or "."
        return output_of(command, self.scope)


def _unescape(text: bytes) -> str:
    return re.sub(r'\\([$`"\\])', r"\1", text.decode(errors="replace").replace("\\\n", ""))
