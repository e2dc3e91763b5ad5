"""A package's scripts are shell text. This reads the commands in one."""

from tree_sitter import Node

from tdr.encoding import encode
from tdr.languages.shared import grammar
from tdr.languages.shared.grammar import text_of

_COMMANDS = ("command", "declaration_command")
_QUOTED = ("string", "raw_string")


def script_commands(script: str) -> list[list[str]]:
    """The words of each command. Quoted text is read too, since `sh -c` and `concurrently` run it."""
    root = _parse(script)
    commands = []
    for node in grammar.nodes(root) if root else ():
        if node.type in _COMMANDS:
            commands.append([text_of(word).strip("'\"") for word in node.named_children])
        elif node.type in _QUOTED:
            commands += script_commands(text_of(node)[1:-1])
    return commands


def only_program(script: str) -> str:
    """The program of a script that is one command with nothing to expand; empty for any other script."""
    root = _parse(script)
    if not root or root.has_error or root.child_count != 1 or "$" in script or "`" in script:
        return ""
    command = root.children[0]
    return text_of(command.child_by_field_name("name")) if command.type == "command" else ""


def _parse(script: str) -> Node | None:
    return grammar.read("script.sh", encode(script))
