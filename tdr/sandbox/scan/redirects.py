"""Redirects: what a command reads on standard input, and where its output goes."""

from collections.abc import Sequence
from dataclasses import dataclass

from tree_sitter import Node

from tdr.sandbox.scan.handlers.network import names_this_machine
from tdr.sandbox.scan.marks import FETCHED, FIELD_BREAK
from tdr.sandbox.scan.syntax import spelling
from tdr.sandbox.scan.words import WordEvaluator

_SOCKET_FOLDERS = ("/dev/tcp/", "/dev/udp/")  # bash opens a connection for a path in these


@dataclass(frozen=True)
class Redirects:
    """Those of one command or block."""

    nodes: Sequence[Node]
    words: WordEvaluator

    @classmethod
    def of(cls, outer: Sequence[Node], words: WordEvaluator) -> "Redirects":
        """The grammar files a redirect that follows a here-document under that."""
        nodes = []
        for node in outer:
            nodes += [node, *node.children_by_field_name("redirect")]
        return cls(nodes, words)

    def later_words(self) -> list[Node]:
        """Arguments of the command that stand after a redirect, which the grammar files under it too."""
        words = []
        for node in self.nodes:
            words += node.children_by_field_name("destination")[1:]
            words += node.children_by_field_name("argument")
        return words

    def input(self, stdin: str) -> str:
        for node in self.nodes:
            target = node.child_by_field_name("destination")
            if node.type != "file_redirect":
                stdin = self._here_text(node)
            elif target and ">" not in _operator(node):
                path = self.words.expand(target)
                stdin = FETCHED if self._check_socket(path) else self.words.state.read(path)
        return stdin

    def write(self, output: str) -> None:
        state = self.words.state
        for node in self.nodes:
            operator = _operator(node)
            if node.type != "file_redirect" or ">" not in operator:
                continue
            target = node.child_by_field_name("destination")
            path = self.words.expand(target, output) if target else ""
            if _names_a_stream(operator, path) or self._check_socket(path):
                continue
            before = state.read(path) if ">>" in operator else ""
            state.write(path, before + output)

    def _here_text(self, node: Node) -> str:
        if node.type == "herestring_redirect":
            return "".join(map(self.words.unsplit, node.named_children))
        parts = {part.type: part for part in node.named_children}
        body = spelling(parts.get("heredoc_body"))
        delimiter = spelling(parts.get("heredoc_start"))
        if any(quote in delimiter for quote in "'\"\\"):
            return body
        return self.words.as_quoted(body).replace(FIELD_BREAK, " ")

    def _check_socket(self, path: str) -> bool:
        """Whether the path opens a connection. One to another machine is flagged."""
        if not path.startswith(_SOCKET_FOLDERS):
            return False
        state = self.words.state
        if not names_this_machine(path.split("/", 3)[3]):
            program, _, _ = state.current.partition(" ")
            state.flag("remote-shell" if program.rstrip("'\"").endswith("sh") else "network")
        return True


def _operator(redirect: Node) -> str:
    for part in redirect.children:
        if not part.is_named:
            return part.type
    return ""


def _names_a_stream(operator: str, target: str) -> bool:
    """As in 2>&1 and >&-."""
    return operator.startswith(">&") and (not target or target.isdecimal())
