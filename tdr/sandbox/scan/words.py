"""The values of a script's words. Commands inside a word, as in `$(...)`, are judged on the way."""

import re
from collections.abc import Callable
from dataclasses import dataclass

from tree_sitter import Node

from tdr.sandbox.scan import marks, syntax
from tdr.sandbox.scan.marks import FIELD_BREAK, UNKNOWN
from tdr.sandbox.scan.state import ScriptState
from tdr.sandbox.scan.syntax import spelling, walk_nodes

_SPACES = re.compile(r"\s+")
_ESCAPED = re.compile(r"\\(.)", re.DOTALL)
_ESCAPED_QUOTE = re.compile(r'(\\[^"])|\\(")')  # other escapes are matched so that they stay whole


@dataclass(frozen=True)
class WordEvaluator:
    state: ScriptState
    judge_node: Callable[[Node, str], str]  # takes the standard input too, and gives the output
    judge_script: Callable[[str], str]

    def fields(self, word: list[Node], stdin: str) -> list[str]:
        """The arguments that one word becomes, after its braces and unquoted expansions."""
        text = "".join(self.expand(part, stdin) for part in word)
        choices = [text]
        if any(part.type == "word" and spelling(part) == "{" for part in walk_nodes(*word)):
            choices = [self.state.spend(choice) for choice in syntax.expand_braces(text)]
        fields: list[str] = []
        for choice in choices:
            if FIELD_BREAK in choice:
                fields += filter(None, choice.split(FIELD_BREAK))
            else:
                fields.append(choice)
        return fields

    def unsplit(self, node: Node) -> str:
        """A word's value where it is not split into fields, as in an assignment."""
        return self.expand(node).replace(FIELD_BREAK, " ")

    def expand(self, node: Node, stdin: str = "") -> str:
        """A word's value, with FIELD_BREAK where the shell would split it."""
        text = spelling(node)
        match node.type:
            case "raw_string":
                return text[1:-1]
            case "ansi_c_string":
                return syntax.unescape(text[2:-1])
            case "string":
                return self.as_quoted(_ESCAPED_QUOTE.sub(r"\1\2", text.lstrip()[1:-1]))
            case "concatenation" | "command_name" | "translated_string" | "array":
                return self._joined(node, stdin)
            case "command_substitution" | "process_substitution" if "(" in text[:3]:
                return self._substitution(node, stdin)
            case "simple_expansion" | "expansion" | "command_substitution" | "arithmetic_expansion":
                value = self.as_quoted(text)
                return UNKNOWN if value == text else _SPACES.sub(FIELD_BREAK, value)
        return _ESCAPED.sub(r"\1", text)

    def as_quoted(self, text: str) -> str:
        """The value of text as between double quotes."""
        value = ""
        for kind, piece in syntax.split_expansions(text):
            if kind == "script":
                with self.state.subshell():
                    piece = self.judge_script(piece).rstrip("\n")
            elif kind == "variable":
                piece = self._variable(piece)
            value += self.state.spend(piece)
        return value

    def _joined(self, node: Node, stdin: str) -> str:
        parts = node.named_children if node.type == "translated_string" else node.children
        separator = " " if node.type == "array" else ""
        return separator.join(self.expand(part, stdin) for part in parts)

    def _substitution(self, node: Node, stdin: str) -> str:
        with self.state.subshell():
            output = "".join(self.judge_node(child, stdin) for child in node.named_children)
        if node.type == "command_substitution":
            return _SPACES.sub(FIELD_BREAK, output.rstrip("\n"))
        path = f"/dev/fd/{len(self.state.files) + 63}"
        self.state.files[path] = output
        return path

    def _variable(self, name: str) -> str:
        arguments = self.state.arguments or []
        if arguments and name in ("@", "*"):
            separator = FIELD_BREAK if name == "@" else " "
            return separator.join(arguments[1:]) or FIELD_BREAK
        if syntax.is_small_number(name) and int(name) < len(arguments):
            return arguments[int(name)]
        if name in self.state.variables:
            return self.state.variables[name]
        return marks.made_from(self.as_quoted(name))  # such as a sum, which may hold a command


def is_computed(word: list[Node]) -> bool:
    return any(part.type.endswith(("expansion", "substitution")) for part in walk_nodes(*word))
