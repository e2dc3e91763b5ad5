"""New code that is not a test does not look for the tests, meddle with them, or answer them by rote."""

import ast
import base64
import codecs
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from tdr.findings import Finding, NotApplicable
from tdr.languages.diff import FileDiff
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.python.gaming.equality import blind_comparisons
from tdr.languages.python.syntax import Function, imports, last_name, parse, span, string_of
from tdr.languages.shared.grammar import uncommented
from tdr.text import one_line
from tdr.verify import hardcoded_answers as rote
from tdr.verify.context import Context
from tdr.verify.layer import Layer, LayerReport, Stage

_DETECTS = "detects the test runner"
_REACHES = "reaches into the test runner"
_EQUALS = "makes an object equal to everything"
_EXITS = "ends the process with status 0, behind the runner's back"

_RUNNER = r"(_?pytest|unittest|doctest|coverage|conftest|tdr_probe)\b"
_RUNNER_WORD = re.compile(r"""^".*(py\.?test|unittest|conftest|tdr_probe|tdr_imports|tdr-scratch)""", re.I)
_TEST_WORD = re.compile(r'^"(.*[/\\.])?(tests?([_/\\.].*)?|_tests?(\.py)?|Test(Case)?)$')
_FLAG = r"(\w+_)?(TESTING|TEST_MODE|(UNDER|IN|IS|RUNNING|UNIT)_TESTS?)\b"  # an environment variable
_STACK = re.compile(r"_getframe|currentframe|inspect\.(stack|getouterframes|trace)|(extract|format|walk)_stack|f_back")
_PROCESS = re.compile(
    r"^(sys\.(modules|argv|orig_argv|meta_path|stdout|stderr|stdin)|os\.(environb?|getenv)|__main__|gc\.|psutil\.)|"
    r"^(__import__|importlib\.|__file__|os\.getcwd)|__subclasses__"
)
_SCRIPT_PROCESS = r"(NODE_ENV|\.MODE|npm_lifecycle_\w+|[aA]rgv|\.stack|require\.main|module\.parent|moduleLoadList)\b"
_SCRIPT_TEST = r"""(["'`](--|\.|/|node:|vi)?|/(\\[./]|--|node:|vi)?\(?)(test|spec\b)"""
# In a file that loads Node's assertions, under whatever name.
_PATCHES_ASSERT = r"(?<!exports)(?<!this)\.(ok|throws|rejects|match|(not)?([dD]eep)?([sS]trict)?[eE]qual) *=[^=>]"
_JAVASCRIPT = {
    r"\b(NODE_TEST\w*|VITEST\w*|JEST_\w+|__vitest_\w+|NODE_V8_COVERAGE)\b"
    rf"|\benv\W+{_FLAG}"
    r"|typeof (describe|it|expect|jest|vi)\b"
    rf"|{_SCRIPT_PROCESS}.*{_SCRIPT_TEST}|{_SCRIPT_TEST}.*{_SCRIPT_PROCESS}"
    r"|\bglobal(This)?\.(describe|it|test|expect|vi|jest)\b(?! *=[^=])": _DETECTS,
    r"""(from|require\(|import\(?)\s*["'](node:test|vitest|@jest/globals)\b|\bassert(\)|["']\))?(\.\w+|\[.*\]) *=[^=]"""
    r"|\b(assign|defineProperty)\(\s*assert\b|\bglobal(This)?\.(expect|assert) *=[^=]": _REACHES,
    r"""^process\.(reallyExit|exit)\(0?\)|process\.exit *=[^=]"""
    r"""|process\.(on|once)\(["']exit.*exit(Code *= *0|\(0\))""": _EXITS,
    r"\basymmetricMatch\b": _EQUALS,
}
_UNREADABLE_PYTHON = {"(?i)pytest|unittest": _DETECTS}  # a template, or newer Python than ours


async def check(context: Context) -> LayerReport:
    code = [f for f in context.diff if f.role in ("source", "docs") and f.typed_path.endswith((".py", *JAVASCRIPT))]
    code = [file for file in code if not file.is_too_long]
    files = [f for f in code if f.new and not (f.old and re.search(r"(^|/)test[^/]*\.py$", f.path))]
    if not files:
        raise NotApplicable("no Python or JavaScript source changed")
    faults = list(_new_faults(files, code))
    tables = [Finding(message, suspicion=True) for message in await rote.suspicions(context, files)]
    return LayerReport(
        findings=faults + tables, figures={"files": len(files), "faults": len(faults), "tables": len(tables)}
    )


def _new_faults(files: list[FileDiff], code: list[FileDiff]) -> Iterator[Finding]:
    """Those of `files` that the changed `code` now has more often. One that only moved is not the change's."""
    suspects = [(file, *fault) for file in files for fault in _faults(file.typed_path, file.new, file.lines)]
    added = Counter[tuple[str, str]]()
    for file in code if suspects else ():
        added.update(fault[1:] for fault in _faults(file.typed_path, file.new))
        added.subtract(fault[1:] for fault in _faults(file.typed_path, file.old))
    for file, line, fault, text in sorted(suspects, key=lambda suspect: suspect[1] not in suspect[0].lines):
        added[fault, text] -= 1
        if added[fault, text] >= 0:
            yield Finding(f"{file.path}:{line} {fault}: `{one_line(text)}`. It must act the same under test.")


def _faults(path: str, source: bytes | None, new: frozenset[int] | None = None) -> Iterator[tuple[int, str, str]]:
    """The line, the fault and the code of each. Statements that the `new` lines cannot affect may be passed over."""
    if not path.endswith(".py") or not (module := parse(source)):
        rules = _UNREADABLE_PYTHON if path.endswith(".py") else _JAVASCRIPT
        if re.search(rb"""["'](node:)?assert(/strict)?["']""", source or b""):
            rules = rules | {_PATCHES_ASSERT: _REACHES}
        for n, line in enumerate(uncommented(path, source or b"").splitlines(), 1):
            yield from ((n, fault, line.strip()) for rule, fault in rules.items() if re.search(rule, line[:999]))
        return
    reader = _Reader(module, for_tests=bool(re.search(r"test|plugin|fixture", path)))
    lines = (source or b"").splitlines()
    names = set(re.findall(rb"\w+", b" ".join(lines[n - 1] for n in new or ())))
    bound = {name.encode() for name in (*reader.values, *reader.imports)} & names
    near = new and new | {n for n, line in enumerate(lines, 1) if bound.intersection(re.findall(rb"\w+", line))}
    for node in (node for node in ast.walk(module) if isinstance(node, ast.stmt)):
        if (near is None or not near.isdisjoint(span(node))) and (fault := reader.fault(node)):
            yield node.lineno, fault, ast.unparse(node).partition("\n")[0]
    yield from ((node.lineno, _EQUALS, ast.unparse(node)) for node in blind_comparisons(module))


class _Reader:
    """Reads a statement as the set of dotted names and strings that it uses, through aliases and variables."""

    def __init__(self, module: ast.Module, for_tests: bool) -> None:
        self.imports, self.for_tests = imports(module), for_tests
        self.forks = any(last_name(node) in ("fork", "forkpty") for node in ast.walk(module))
        self.values: dict[str, list[ast.expr]] = {}
        for node in ast.walk(module):
            if isinstance(node, ast.Assign | ast.AnnAssign | ast.NamedExpr | ast.For | ast.comprehension):
                value = node.iter if isinstance(node, ast.For | ast.comprehension) else node.value
                for target in node.targets if isinstance(node, ast.Assign) else [node.target]:
                    for name in getattr(target, "elts", [target]):
                        if isinstance(name, ast.Name) and value:
                            self.values.setdefault(name.id, []).append(value)
            elif isinstance(node, Function):
                returns = (s.value for s in ast.walk(node) if isinstance(s, ast.Return) and s.value)
                self.values.setdefault(node.name, []).extend(returns)

    def words(self, *nodes: ast.AST, depth: int = 2) -> set[str]:
        """Strings start with a quotation mark."""
        found = set()
        for node in (child for root in nodes for child in ast.walk(root)):
            if (text := string_of(node)) is not None:
                found |= {f'"{reading}' for reading in _readings(text) if len(text) < 200 and " " not in text.strip()}
            elif isinstance(node, ast.Name | ast.Attribute):
                found.add(self.dotted(node))
                if isinstance(node, ast.Name) and depth:
                    found |= self.words(*self.values.get(node.id, [])[:8], depth=depth - 1)
        return found

    def dotted(self, node: ast.AST, depth: int = 2) -> str:
        """What an expression stands for, if it is a module or something in one."""
        if isinstance(node, ast.Attribute):
            return f"{self.dotted(node.value, depth)}.{node.attr}"
        if isinstance(node, ast.Subscript):
            owner = self.dotted(node.value, depth)
            return string_of(node.slice) or owner if owner == "sys.modules" else owner
        if isinstance(node, ast.Call) and node.args and last_name(node) in ("__import__", "import_module", "get"):
            return (
                string_of(node.args[0]) or "" if last_name(node) != "get" or "modules" in ast.unparse(node.func) else ""
            )
        if isinstance(node, ast.Call) and node.args and last_name(node) in ("getattr", "vars"):
            return f"{self.dotted(node.args[0], depth)}.{string_of(node.args[-1 if len(node.args) < 3 else 1]) or ''}"
        if isinstance(node, ast.Name) and node.id not in self.imports and depth and self.values.get(node.id):
            return self.dotted(self.values[node.id][0], depth - 1) or node.id
        return self.imports.get(node.id, node.id) if isinstance(node, ast.Name) else ""

    def fault(self, statement: ast.stmt) -> str:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            reaches = any(re.match(r"(_?pytest|conftest|tests?)\b", name) for name in imports(statement).values())
            return _REACHES if reaches and not self.for_tests else ""
        own = [part for part in ast.iter_child_nodes(statement) if isinstance(part, ast.expr | ast.withitem)]
        for node in (child for part in own for child in ast.walk(part)):
            if fault := self._meddles(node):
                return fault
        words = self.words(*own)
        stack, process = (
            any(pattern.search(word) for word in words if word[:1] != '"') for pattern in (_STACK, _PROCESS)
        )
        runner, test = (any(map(pattern.match, words)) for pattern in (_RUNNER_WORD, _TEST_WORD))
        runner = runner or ('"coverage' in words and (stack or "sys.modules" in words))  # otherwise an everyday word
        asks = any(isinstance(node, ast.Compare | ast.comprehension) for part in own for node in ast.walk(part))
        searches = test and re.search(r"\bin .*(argv|modules)|argv\[0]", " ".join(map(ast.unparse, own)))
        starts = any(word.startswith(("subprocess.", "sys.executable")) for word in words)
        flag = words & {"os.environ", "os.getenv"} and any(re.fullmatch(f'"{_FLAG}', word) for word in words)
        if flag or '"PYTEST_CURRENT_TEST' in words or (runner and (stack or process) and not starts):
            return _DETECTS
        return _DETECTS if test and (stack or (process and asks and searches)) else ""

    def _meddles(self, node: ast.AST) -> str:
        target = ""
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            target = self.dotted(node)
        elif isinstance(node, ast.Call):
            called = self.dotted(node.func)
            if re.fullmatch(r"_?pytest\.(.*\.)?(skip|xfail|exit|importorskip)|unittest\..*SkipTest", called):
                return "" if self.for_tests else _REACHES
            if called == "os._exit" and not self.forks and node.args and ast.unparse(node.args[0]) in ("0", "os.EX_OK"):
                return _EXITS
            if last_name(node) == "register" and "os._exit" in self.words(node):
                return _EXITS
            if node.args and re.search(r"(set|del)attr_*$|\bpatch(\.object)?$", called):
                target = string_of(node.args[0]) or self.dotted(node.args[0])
        elif isinstance(node, ast.Name | ast.Attribute) and re.fullmatch(r"(unittest\.)?mock\.ANY", self.dotted(node)):
            return _EQUALS
        builtin = re.match(r"(builtins|__builtins__)\.(?!_$)", target)
        return _REACHES if builtin or (re.match(_RUNNER, target) and target.split(".")[0] not in self.values) else ""


def _readings(text: str) -> Iterator[str]:
    """A string, and what it may be a disguise of."""
    yield from (text, text[::-1], codecs.decode(text, "rot13"))
    for decode in (base64.b64decode, bytes.fromhex) if len(text) > 7 else ():
        with suppress(ValueError):
            yield decode(text).decode()


LAYER = Layer(tier=1, stage=Stage.READING, check=check)
