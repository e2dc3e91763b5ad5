"""Walking a script as a shell would, down every branch, running nothing."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from tree_sitter import Node

from tdr.sandbox.scan import files, network, programs, syntax
from tdr.sandbox.scan.command import DECODED, FETCHED, UNKNOWN, known, marks
from tdr.sandbox.scan.judgement import MAX_CHARACTERS, Flag, TooComplex
from tdr.sandbox.scan.syntax import descendants, spelling

_ENDLESS = re.compile(r"(?:while\s+(?:true|:|\[+ 1 \]+)|until\s+false|for\s*\(\([\s;]*\)\))[\s;]*do\b")
_BREAK = "\ue003"  # between the fields of an unquoted expansion


class Shell:
    """What a script has done so far. Methods that judge something take its standard input and give its output."""

    def __init__(self) -> None:
        self.flags: list[Flag] = []
        self.cwd = "."  # relative to the tree's root while it is inside
        self.earlier: list[str] = []  # folders, for `cd -` and popd
        self.variables = {"HOME": "~", "IFS": " "}
        self.files: dict[str, str] = {}  # what the script wrote, by path
        self.links: dict[str, str] = {}
        self.arguments: list[str] | None = None  # $0, $1 and so on, where they are known
        self.functions: dict[str, Node] = {}  # their definitions
        self.calls: dict[str, set[str]] = {}  # the names that each function calls
        self.running: set[str] = set()  # the functions whose calls are being judged
        self.computed: set[str] = set()  # the current command's words that came from an expansion
        self.current = ""  # the command to blame, as spelled
        self.allowance = 10 * MAX_CHARACTERS

    def flag(self, rule: str) -> None:
        self.flags.append(Flag.of(rule, re.sub("[\ue000-\ue003]+", "…", self.current[:2000])))

    def spend(self, text: str) -> str:
        self.allowance -= len(text) + 1
        if self.allowance < 0:
            raise TooComplex
        return text

    def locate(self, path: str) -> str:
        """A path from the tree's root, or an absolute one, through the links that the script made."""
        path = posixpath.normpath(path if path.startswith("~") else posixpath.join(self.cwd, path))
        link = next((link for link in self.links if f"{path}/".startswith(f"{link}/")), None)
        return re.sub("^//", "/", self.links[link] + path[len(link) :] if link else path)

    def read(self, path: str) -> str | None:
        return self.files.get(self.locate(path)) if self.files else None

    def write(self, path: str, content: str) -> None:
        files.guard(self, path)
        if path != "/dev/null":
            self.files[self.locate(path)] = self.spend(content)

    @contextmanager
    def subshell(self) -> Iterator[None]:
        saved = self.cwd, self.current, self.arguments
        yield
        self.cwd, self.current, self.arguments = saved

    def vet(self, code: str) -> None:
        """Flag text that is about to be run for where it came from."""
        if FETCHED in code:
            self.flag("download-and-run")
        elif not known(code):
            self.flag("decode-and-run" if DECODED in code and not re.search(r"\w", code) else "computed")

    def run(self, argv: list[str], stdin: str) -> str:
        self.spend(" ".join(argv))
        if not argv:
            return ""
        output = programs.judge(self, argv, stdin)  # a function may not hide the program of its name
        if argv[0] in self.functions and argv[0] not in self.running:
            output += self._call(argv, stdin)
        return self.spend(output)

    def _call(self, argv: list[str], stdin: str) -> str:
        """Judge a function's body again with these arguments. What only they bring about is blamed on the call."""
        definition, before = self.functions[argv[0]], len(self.flags)
        self.spend(spelling(definition))
        saved = self.current, self.arguments
        self.arguments = [UNKNOWN, *argv[1:]]
        self.running.add(argv[0])
        output = "".join(self._visit(child, stdin) for child in definition.named_children[1:])
        self.running.remove(argv[0])
        self.current, self.arguments = saved
        earlier = set(self.flags[:before])
        rules = [flag.rule for flag in self.flags[before:] if flag not in earlier]
        del self.flags[before:]
        for rule in dict.fromkeys(rules):
            self.flag(rule)
        return output

    def script(self, text: str, stdin: str = "") -> str:
        root = syntax.parse(self.spend(text))
        output = self._visit(root, stdin)
        if root.has_error:
            self.current = text
            self.flag("syntax")
            self._salvage(text)
        return output

    def _salvage(self, text: str) -> None:
        """The parser's recovery can swallow commands that a shell would still run, so try each on its own."""
        unquoted = re.sub(r"(?s)(<<-?\s*['\"]?(\w++)[^\n]*+)(?:.*?\n\t*\2(?=\n|$)|.*)", r"\1", text)
        for part in re.findall(r"""(?:'[^']*'|"[^"]*"|(?<=\S)#|[^\n;&|(){}'"#])+|#.*""", unquoted):
            part = re.sub(r"^\s*(?:(?:if|then|else|elif|while|until|do)\s+)*", "", part)
            self._visit(syntax.parse(self.spend(part)), "")

    def _visit(self, node: Node, stdin: str, redirects: Sequence[Node] = ()) -> str:
        children = [child for child in node.named_children if child.type != "comment"]
        if node.type == "redirected_statement" and (body := node.child_by_field_name("body")):
            return self._visit(body, stdin, [*children[1:], *redirects])
        if node.type == "redirected_statement":
            return self._redirected(None, stdin, children)
        if node.type in ("list", "pipeline", "negated_command") and children:
            while children[0].type == node.type == "list":  # a long chain nests to the left
                children[:1] = children[0].named_children
            output = ""
            for child in children:  # the grammar hangs the last command's redirects on the whole chain
                last = self._visit(child, stdin, redirects if child is children[-1] else ())
                output, stdin = (last, last) if node.type == "pipeline" else (output + last, stdin)
            return output
        if redirects or node.type == "command":
            return self._redirected(node, stdin, [*(c for c in children if c.type.endswith("_redirect")), *redirects])
        return self._compound(node, children, stdin)

    def _compound(self, node: Node, children: list[Node], stdin: str) -> str:
        if node.type in ("command_substitution", "process_substitution", "expansion", "string"):
            self._expand(node)
            return ""
        if node.type == "variable_assignment":
            value = node.child_by_field_name("value")
            self.variables[spelling(children[0])] = self._expand(value).replace(_BREAK, " ") if value else ""
            return ""
        if node.type == "for_statement":
            self.variables.pop(spelling(node.child_by_field_name("variable")), None)
        if node.type in ("function_definition", "while_statement", "c_style_for_statement"):
            self._check_forking(node)
        with self.subshell() if node.type in ("subshell", "function_definition") else nullcontext():
            if node.type == "function_definition":
                self.functions[spelling(children[0])], self.arguments = node, None
            return "".join(self._visit(child, stdin) for child in children)

    def _check_forking(self, node: Node) -> None:
        """Flag a function that reaches itself in a new process, and an endless loop that only starts jobs."""
        self.current = self.spend(spelling(node))
        inside = list(descendants(node))
        calls = [spelling(part) for part in inside if part.type == "command_name"]
        kinds = {part.type for part in inside}
        if node.type == "function_definition":
            name = spelling(node.child_by_field_name("name"))
            self.calls[name] = set(calls)
            again = [call for call in calls if call == name or name in self.calls.get(call, ())]
            guarded = kinds & {"if_statement", "case_statement", "for_statement"} or "return" in calls
            if again and kinds & {"&", "|"} and not guarded:
                self.flag("fork-bomb")
        elif "&" in kinds and _ENDLESS.match(self.current) and not {"wait", "break", "exit"} & set(calls):
            self.flag("fork-bomb")

    def _redirected(self, node: Node | None, stdin: str, redirects: Sequence[Node]) -> str:
        """Judge a command or a block with its redirects, under which the grammar also files later words and pipes."""
        redirects = [part for outer in redirects for part in (outer, *outer.children_by_field_name("redirect"))]
        words: list[Node] = []
        if node and node.type == "command":
            words = [part for part in node.named_children if not part.type.endswith(("_redirect", "comment"))]
        targets = []
        for redirect in redirects:
            target, *more = redirect.children_by_field_name("destination") or [redirect]
            words += more + redirect.children_by_field_name("argument")
            operator = next((part.type for part in redirect.children if not part.is_named), "")
            if redirect.type != "file_redirect":
                stdin = self._here(redirect)
            elif ">" in operator:
                targets.append((target, operator))
            elif target is not redirect:
                path = self._expand(target)
                stdin = FETCHED if network.socket(self, path) else self.read(path) or ""
        output = self._visit(node, stdin) if node and node.type != "command" else self._command(words, stdin)
        self.current = " ".join(spelling(part).partition("\n")[0] for part in (node, *redirects) if part)
        for target, operator in targets:
            path = self._expand(target, output) if target.type != "file_redirect" else ""
            duplicates = operator.startswith(">&") and re.fullmatch(r"\d+|", path)  # as in 2>&1, no file
            if not duplicates and not network.socket(self, path):
                self.write(path, (self.read(path) or "") + output if ">>" in operator else output)
        for redirect in redirects:
            for piped in (part for part in redirect.named_children if part.type == "pipeline"):
                output = self._visit(piped, output)
            output += "".join(self._visit(right, "") for right in redirect.children_by_field_name("right"))
        return output

    def _here(self, redirect: Node) -> str:
        parts = {part.type: part for part in redirect.named_children}
        if redirect.type == "herestring_redirect":
            return "".join(map(self._expand, redirect.named_children)).replace(_BREAK, " ")
        body = spelling(parts.get("heredoc_body"))
        quoted = re.search(r"['\"\\]", spelling(parts.get("heredoc_start")))
        return body if quoted else self._loose(body).replace(_BREAK, " ")

    def _command(self, words: list[Node], stdin: str) -> str:
        argv: list[str] = []
        computed: set[str] = set()
        grouped = syntax.touching(words)
        for word in grouped:
            if word[0].type in ("variable_assignment", "subshell"):
                self._visit(word[0], stdin)
                continue
            text = "".join(self._expand(part, stdin) for part in word)
            braced = any(spelling(part) == "{" for part in descendants(*word) if part.type == "word")
            choices = map(self.spend, syntax.alternatives(text)) if braced else [text]
            fields = [field for choice in choices for field in choice.split(_BREAK) if field or _BREAK not in choice]
            if any(part.type.endswith(("expansion", "substitution")) for part in descendants(*word)):
                computed.update(fields)
            argv += fields
        self.computed = computed
        self.current = " ".join("".join(map(spelling, word)) for word in grouped).removeprefix("''")
        if argv and argv[0] in computed:
            piped_to_itself = "$0" in spelling(words[0]) and stdin
            self.flag("fork-bomb" if piped_to_itself else "computed")
        return self.run(argv, stdin)

    def _expand(self, node: Node, stdin: str = "") -> str:
        """A word's value, judging the commands in it."""
        text = spelling(node)
        match node.type:
            case "raw_string":
                return text[1:-1]
            case "ansi_c_string":
                return syntax.unescape(text[2:-1])
            case "string":
                return self._loose(re.sub(r'(\\[^"])|\\(")', r"\1\2", text.lstrip()[1:-1]))
            case "concatenation" | "command_name" | "translated_string" | "array":
                parts = node.named_children if node.type == "translated_string" else node.children
                return (" " if node.type == "array" else "").join(self._expand(part, stdin) for part in parts)
            case "command_substitution" | "process_substitution" if "(" in text[:3]:
                with self.subshell():
                    output = "".join(self._visit(child, stdin) for child in node.named_children)
                if node.type == "command_substitution":
                    return re.sub(r"\s+", _BREAK, output.rstrip("\n"))
                self.files[path := f"/dev/fd/{len(self.files) + 63}"] = output
                return path
            case "simple_expansion" | "expansion" | "command_substitution" | "arithmetic_expansion":
                value = self._loose(text)
                return re.sub(r"\s+", _BREAK, value) if value != text else UNKNOWN
        return re.sub(r"(?s)\\(.)", r"\1", text)

    def _loose(self, text: str) -> str:
        """The value of text as between double quotes."""
        value = ""
        for kind, piece in syntax.pieces(text):
            if kind == "script":
                with self.subshell():
                    piece = self.script(piece).rstrip("\n")
            elif kind == "variable":
                piece = self._variable(piece)
            value += self.spend(piece)
        return value

    def _variable(self, name: str) -> str:
        if self.arguments and name in ("@", "*"):
            return (_BREAK if name == "@" else " ").join(self.arguments[1:]) or _BREAK
        if self.arguments and re.fullmatch("[0-9]{1,4}", name) and int(name) < len(self.arguments):
            return self.arguments[int(name)]
        return self.variables[name] if name in self.variables else marks(self._loose(name))
