"""Reading plain shell text: commands one after another, with variables and `cd`."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from posixpath import basename

from tree_sitter import Node

from tdr.languages.python.project_command.shell_conditions import holds
from tdr.languages.python.project_command.shell_words import WordExpander, only_redirects_output, parse_shell
from tdr.languages.python.project_command.steps import Scope, Step, Unreadable
from tdr.languages.python.project_command.wrappers import is_python
from tdr.languages.shared.grammar import field_text, text_of

CallReader = Callable[[list[str], Scope], list[Step]]  # reads one command's words

_SHELLS = ("sh", "bash", "dash")
_CHANGE_THE_SHELL = ("cd", "source", ".", "set", "eval", "trap", "pushd", "shift", "ulimit", "umask")


def read_shell(text: str, scope: Scope, read_call: CallReader, argv: Sequence[str] = ("sh",)) -> list[Step]:
    """`argv` is the script's path and its arguments. Unreadable if there is a loop, a pipe or the like."""
    shell = _Shell(scope, read_call, argv)
    shell.read(parse_shell(text))
    return shell.steps


def interpreter_of(script: str) -> str:
    """The shell or the Python that its `#!` line starts, past any launcher such as `env -S poetry run`; or empty."""
    line = script.partition("\n")[0]
    if not line.startswith("#!"):
        return ""
    for name in map(basename, line[2:].split()):
        if name in _SHELLS or is_python(name):
            return name
    return ""


def is_shell_script(path: str, scope: Scope) -> bool:
    return path in scope.files and (path.endswith(".sh") or interpreter_of(scope.text(path)) in _SHELLS)


def _is_exit_on_failure(node: Node) -> bool:
    match list(map(text_of, node.children)):
        case ["exit"]:
            return True
        case ["exit", status]:
            return status == "$?" or (status.isdigit() and int(status) > 0)
    return False


def _exports_everything(option: str) -> bool:
    """Of an option of `set`."""
    return option == "allexport" or (option.startswith("-") and "a" in option)


class _Shell:
    def __init__(self, scope: Scope, read_call: CallReader, argv: Sequence[str]) -> None:
        self.scope = scope
        self.read_call = read_call
        self.argv = argv
        self.local: dict[str, str] = {}
        self.steps: list[Step] = []
        self.ended = False

    @property
    def _expander(self) -> WordExpander:
        return WordExpander(self.scope, self.argv, self.local)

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
            case "redirected_statement" if only_redirects_output(node):
                self.read(node.children[0])
            case "if_statement":
                self._read_branch(node)
            case "command":
                self._read_command(node)
            case _:
                raise Unreadable

    def _read_sequence(self, node: Node) -> None:
        signs = {child.type for child in node.children if not child.is_named}
        if "||" in signs and _is_exit_on_failure(node.children[-1]):
            self.read(node.children[0])
            return
        if signs & {"||", "&"}:
            raise Unreadable
        for child in node.named_children:
            self.read(child)

    def _read_branch(self, node: Node) -> None:
        """Only the branch that is taken."""
        condition, *rest = node.named_children
        if sum(child.is_named for child in node.children_by_field_name("condition")) > 1:
            raise Unreadable
        alternatives = [child for child in rest if child.type in ("elif_clause", "else_clause")]
        if any(child.type == "elif_clause" for child in alternatives):
            raise Unreadable
        taken = [child for child in rest if child not in alternatives]
        if not holds(condition, self._expander, self.scope):
            taken = [child for clause in alternatives for child in clause.named_children]
        for child in taken:
            self.read(child)

    def _assignment(self, node: Node) -> tuple[str, str]:
        if node.children[1].type != "=":
            raise Unreadable
        value = node.child_by_field_name("value")
        return field_text(node, "name"), self._expander.expand(value) if value else ""

    def _assign(self, name: str, value: str, export: bool = False) -> None:
        self.local[name] = value
        if export or name in (*self.scope.exported, *self.scope.given, "PATH"):
            self.scope = self.scope.exporting({name: value})

    def _export(self, node: Node) -> None:
        for child in node.named_children:
            if child.type == "variable_assignment":
                self._assign(*self._assignment(child), export=True)
            elif child.type != "variable_name":
                raise Unreadable
            elif text_of(child) in self.local:
                self._assign(text_of(child), self.local[text_of(child)], export=True)

    def _read_command(self, node: Node) -> None:
        variables, words = {}, []
        for part in node.named_children:
            if part.type == "variable_assignment":
                name, value = self._assignment(part)
                variables[name] = value
            else:
                words += self._expander.words(part)
        if words and not self._run_builtin(words):
            self.steps += self.read_call(words, self.scope.inner(variables))

    def _run_builtin(self, words: list[str]) -> bool:
        """False if the words are a call of another program."""
        match words:
            case ["cd", folder] if self.scope.has(folder):
                self.scope = replace(self.scope, folder=self.scope.locate(folder))
            case ["source" | ".", script] if script.endswith("/bin/activate"):
                pass
            case ["set", *options] if not any(map(_exports_everything, options)):
                pass
            case ["exit", *_]:
                self.ended = True
            case [program, *_] if program in _CHANGE_THE_SHELL:
                raise Unreadable
            case _:
                return False
        return True
