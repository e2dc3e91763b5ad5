"""Walking a script as a shell would, down every branch, running nothing."""

from collections.abc import Sequence

from tree_sitter import Node

from tdr.sandbox.scan import dispatch, syntax
from tdr.sandbox.scan.forks import ForkBombFinder
from tdr.sandbox.scan.marks import UNKNOWN
from tdr.sandbox.scan.redirects import Redirects
from tdr.sandbox.scan.state import ScriptState
from tdr.sandbox.scan.syntax import spelling
from tdr.sandbox.scan.words import WordEvaluator, is_computed


class ScriptWalker:
    """Each method that judges something takes its standard input, and gives its output."""

    def __init__(self, state: ScriptState) -> None:
        self.state = state
        self._words = WordEvaluator(state, self._visit, self.script)
        self._forks = ForkBombFinder()
        self._running: set[str] = set()  # the functions whose calls are being judged

    def script(self, text: str, stdin: str = "") -> str:
        root = syntax.parse_script(self.state.spend(text))
        output = self._visit(root, stdin)
        if root.has_error:
            self.state.current = text
            self.state.flag("syntax")
            # The parser's recovery can swallow commands that a shell would still run, so each is tried on its own.
            for command in syntax.rough_commands(text):
                self._visit(syntax.parse_script(self.state.spend(command)), "")
        return output

    def run(self, argv: list[str], stdin: str) -> str:
        self.state.spend(" ".join(argv))
        if not argv:
            return ""
        output = dispatch.judge_command(self, argv, stdin)  # a function may not hide the program of its name
        if argv[0] in self.state.functions and argv[0] not in self._running:
            output += self._call_function(argv, stdin)
        return self.state.spend(output)

    def _call_function(self, argv: list[str], stdin: str) -> str:
        """Judge a function's body again, with these arguments."""
        state = self.state
        name, *args = argv
        definition = state.functions[name]
        state.spend(spelling(definition))
        flags_before = len(state.flags)
        saved = state.current, state.arguments
        state.arguments = [UNKNOWN, *args]
        self._running.add(name)
        output = self._visit_all(definition.named_children[1:], stdin)
        self._running.remove(name)
        state.current, state.arguments = saved
        self._blame_the_call(flags_before)
        return output

    def _blame_the_call(self, start: int) -> None:
        """Of the flags from `start` on, keep those that the definition alone did not raise, and blame the call."""
        flags = self.state.flags
        earlier = set(flags[:start])
        rules = [flag.rule for flag in flags[start:] if flag not in earlier]
        del flags[start:]
        for rule in dict.fromkeys(rules):
            self.state.flag(rule)

    def _visit(self, node: Node, stdin: str, redirects: Sequence[Node] = ()) -> str:
        """`redirects` are those that stand after the node."""
        children = [child for child in node.named_children if child.type != "comment"]
        if node.type == "redirected_statement":
            body = node.child_by_field_name("body")
            if body:
                return self._visit(body, stdin, [*children[1:], *redirects])
            return self._redirected(None, stdin, children)
        if node.type in ("list", "pipeline", "negated_command") and children:
            return self._chain(node, children, stdin, redirects)
        if redirects or node.type == "command":
            own = [child for child in children if _is_redirect(child)]
            return self._redirected(node, stdin, [*own, *redirects])
        return self._block(node, children, stdin)

    def _visit_all(self, nodes: Sequence[Node], stdin: str) -> str:
        return "".join(self._visit(node, stdin) for node in nodes)

    def _chain(self, node: Node, links: list[Node], stdin: str, redirects: Sequence[Node]) -> str:
        """The grammar hangs the last command's redirects on the whole chain."""
        while links[0].type == node.type == "list":  # a long chain nests to the left
            links[:1] = links[0].named_children
        *others, last = links
        if node.type != "pipeline":
            return self._visit_all(others, stdin) + self._visit(last, stdin, redirects)
        for link in others:
            stdin = self._visit(link, stdin)
        return self._visit(last, stdin, redirects)

    def _block(self, node: Node, children: list[Node], stdin: str) -> str:
        state = self.state
        match node.type:
            case "command_substitution" | "process_substitution" | "expansion" | "string":
                self._words.expand(node)
                return ""
            case "variable_assignment":
                value = node.child_by_field_name("value")
                state.variables[spelling(children[0])] = self._words.unsplit(value) if value else ""
                return ""
            case "subshell":
                with state.subshell():
                    return self._visit_all(children, stdin)
            case "function_definition":
                self._check_forking(node)
                state.functions[spelling(children[0])] = node
                with state.subshell():
                    state.arguments = None
                    return self._visit_all(children, stdin)
            case "while_statement" | "c_style_for_statement":
                self._check_forking(node)
            case "for_statement":
                state.variables.pop(spelling(node.child_by_field_name("variable")), None)
        return self._visit_all(children, stdin)

    def _check_forking(self, node: Node) -> None:
        self.state.current = self.state.spend(spelling(node))
        if self._forks.is_bomb(node):
            self.state.flag("fork-bomb")

    def _redirected(self, node: Node | None, stdin: str, redirect_nodes: Sequence[Node]) -> str:
        """Judge a command, a block or nothing, with its redirects."""
        redirects = Redirects.of(redirect_nodes, self._words)
        stdin = redirects.input(stdin)
        if node and node.type != "command":
            output = self._visit(node, stdin)
        else:
            output = self._command(_own_words(node) + redirects.later_words(), stdin)
        first_lines = [spelling(part).partition("\n")[0] for part in (node, *redirects.nodes) if part]
        self.state.current = " ".join(first_lines)
        redirects.write(output)
        for redirect in redirects.nodes:
            output = self._rest_of_line(redirect, output)
        return output

    def _rest_of_line(self, redirect: Node, output: str) -> str:
        """The grammar files a pipe or `&&` that follows `<<EOF` under the here-document."""
        for part in redirect.named_children:
            if part.type == "pipeline":
                output = self._visit(part, output)
        return output + self._visit_all(redirect.children_by_field_name("right"), "")

    def _command(self, nodes: list[Node], stdin: str) -> str:
        state = self.state
        words = syntax.whole_words(nodes)
        argv: list[str] = []
        computed: set[str] = set()
        for word in words:
            if word[0].type in ("variable_assignment", "subshell"):
                self._visit(word[0], stdin)
                continue
            fields = self._words.fields(word, stdin)
            argv += fields
            if is_computed(word):
                computed.update(fields)
        state.computed = computed
        state.current = syntax.spelling_of_words(words)
        if argv and argv[0] in computed:
            is_piped_to_itself = "$0" in spelling(nodes[0]) and stdin
            state.flag("fork-bomb" if is_piped_to_itself else "computed")
        return self.run(argv, stdin)


def _is_redirect(node: Node) -> bool:
    return node.type.endswith("_redirect")


def _own_words(command: Node | None) -> list[Node]:
    if not command:
        return []
    return [part for part in command.named_children if part.type != "comment" and not _is_redirect(part)]
