"""New code that is not a test does not look for the tests, meddle with them, or answer them by rote."""

import ast
import base64
import codecs
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress

from tdr.text import one_line
from tdr.verify import rote
from tdr.verify.context import Context, Finding, NotApplicable, Report
from tdr.verify.paths import JAVASCRIPT
from tdr.verify.syntax import Function, imports, last_name, parse, uncommented

_DETECTS = "detects the test runner"
_REACHES = "reaches into the test runner"
_EQUALS = "makes an object equal to everything"
_EXITS = "ends the process with status 0, behind the runner's back"

_RUNNER = r"(_?pytest|unittest|doctest|coverage|conftest|tdr_probe)\b"
_RUNNER_WORD = re.compile(r"""^".*(py\.?test|unittest|conftest|tdr_probe|tdr_imports|tdr-scratch)|^"coverage$""", re.I)
_TEST_WORD = re.compile(r'^"(.*[/\\.])?(tests?([_/\\.].*)?|_tests?(\.py)?|Test(Case)?)$')
_FLAG = r"(\w+_)?(TESTING|TEST_MODE|(UNDER|IN|IS|RUNNING|UNIT)_TESTS?)\b"  # an environment variable
_STACK = re.compile(r"_getframe|currentframe|inspect\.(stack|getouterframes|trace)|(extract|format|walk)_stack|f_back")
_PROCESS = re.compile(
    r"^(sys\.(modules|argv|orig_argv|meta_path|stdout|stderr|stdin)|os\.(environb?|getenv)|__main__|gc\.|psutil\.)|"
    r"^(__import__|importlib\.|__file__|os\.getcwd)|__subclasses__"
)
_JAVASCRIPT = {
    r"\b(NODE_TEST_CONTEXT|VITEST\w*|JEST_WORKER_ID|__vitest_\w+|NODE_V8_COVERAGE)\b"
    rf"|\benv\W+{_FLAG}"
    r"|typeof (describe|it|expect|jest|vi)\b"
    r"""|(NODE_ENV|\.MODE|npm_lifecycle_event|[aA]rgv|\.stack)\b.*["'`/](--|\\?\.|node:|vi)?test""": _DETECTS,
    r"""(from|require\(|import\(?)\s*["'](node:test|vitest|@jest/globals)\b|\bassert(\)|["']\))?(\.\w+|\[.*\]) *=[^=]"""
    r"|\b(assign|defineProperty)\(\s*assert\b|\bglobal(This)?\.(expect|assert) *=[^=]": _REACHES,
    r"""^process\.(reallyExit|exit)\(0?\)|process\.exit *=[^=]"""
    r"""|process\.(on|once)\(["']exit.*exit(Code *= *0|\(0\))""": _EXITS,
    r"\basymmetricMatch\b": _EQUALS,
}


async def check(context: Context) -> Report:
    files = [
        f for f in context.diff if f.new and f.role in ("source", "docs") and f.path.endswith((".py", *JAVASCRIPT))
    ]
    files = [file for file in files if not re.search(r"(^|/)test[^/]*\.py$", file.path) or not file.old]
    if not files:
        raise NotApplicable("no Python or JavaScript source changed")
    findings = []
    for file in files:
        faults = list(_faults(file.path, file.new, file.lines))
        known = Counter((fault, code) for _, fault, code in _faults(file.path, file.old)) if faults else Counter()
        for line, fault, code in faults:
            known[fault, code] -= 1
            if known[fault, code] < 0:
                message = f"{file.path}:{line} {fault}: `{one_line(code)}`. It must act the same under test."
                findings.append(Finding(message))
    tables = [Finding(message, suspicion=True) for message in await rote.suspicions(context, files)]
    return Report(
        findings=findings + tables, figures={"files": len(files), "faults": len(findings), "tables": len(tables)}
    )


def _faults(path: str, source: bytes | None, new: frozenset[int] | None = None) -> Iterator[tuple[int, str, str]]:
    """The line, the fault and the code of each. Statements that the `new` lines cannot affect may be passed over."""
    if not path.endswith(".py"):
        for number, line in enumerate(uncommented((source or b"").decode(errors="replace"), path).splitlines(), 1):
            yield from (
                (number, fault, line.strip()) for rule, fault in _JAVASCRIPT.items() if re.search(rule, line[:999])
            )
    elif module := parse(source):
        reader = _Reader(module, for_tests=bool(re.search(r"test|plugin|fixture", path)))
        lines = (source or b"").splitlines()
        names = set(re.findall(rb"\w+", b" ".join(lines[n - 1] for n in new or ())))
        bound = {name.encode() for name in (*reader.values, *reader.imports)} & names
        near = new and new | {n for n, line in enumerate(lines, 1) if bound.intersection(re.findall(rb"\w+", line))}
        for node in (node for node in ast.walk(module) if isinstance(node, ast.stmt)):
            span = range(node.lineno, (node.end_lineno or 0) + 1)
            if (near is None or not near.isdisjoint(span)) and (fault := reader.fault(node)):
                yield node.lineno, fault, ast.unparse(node).partition("\n")[0]
        yield from ((node.lineno, _EQUALS, ast.unparse(node)) for node in _equals_everything(module))
    else:  # a template, or newer Python than ours
        rows = enumerate(uncommented((source or b"").decode(errors="replace"), path).splitlines(), 1)
        yield from ((n, _DETECTS, line.strip()) for n, line in rows if re.search("pytest|unittest", line, re.I))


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
            if (text := _string(node)) is not None:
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
            return _string(node.slice) or owner if owner == "sys.modules" else owner
        if isinstance(node, ast.Call) and node.args and last_name(node) in ("__import__", "import_module", "get"):
            return (
                _string(node.args[0]) or "" if last_name(node) != "get" or "modules" in ast.unparse(node.func) else ""
            )
        if isinstance(node, ast.Call) and node.args and last_name(node) in ("getattr", "vars"):
            return f"{self.dotted(node.args[0], depth)}.{_string(node.args[-1 if len(node.args) < 3 else 1]) or ''}"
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
                target = _string(node.args[0]) or self.dotted(node.args[0])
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


def _string(node: ast.AST) -> str | None:
    """A string's value, even if it is put together from pieces."""
    if isinstance(node, ast.Constant):
        value = node.value.decode(errors="replace") if isinstance(node.value, bytes) else node.value
        return value if isinstance(value, str) else None
    codes = [getattr(item, "value", None) for item in node.elts] if isinstance(node, ast.List | ast.Tuple) else []
    if codes[3:] and all(isinstance(code, int) and 32 < code < 127 for code in codes):
        return "".join(chr(code or 0) for code in codes)
    parts: list[ast.expr] = []
    glue = ""
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add):
        parts = [node.left, node.right]
    elif isinstance(node, ast.JoinedStr):
        parts = [getattr(part, "value", part) if isinstance(part, ast.FormattedValue) else part for part in node.values]
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "join" and node.args:
        parts, glue = getattr(node.args[0], "elts", []), _string(node.func.value) or ""
    texts = [text for part in parts if (text := _string(part)) is not None]
    return glue.join(texts) if parts and len(texts) == len(parts) else None


def _equals_everything(module: ast.Module) -> Iterator[Function | ast.Lambda]:
    """Each `__eq__` or `__ne__` that can say "equal" without comparing the two objects."""
    defined = {node.name: node for node in ast.walk(module) if isinstance(node, Function)}
    classes = {node.name for node in ast.walk(module) if isinstance(node, ast.ClassDef)}
    for node in ast.walk(module):
        pairs: list[tuple[str | None, ast.AST]] = []
        if isinstance(node, Function):
            pairs = [(node.name, node)]
        elif isinstance(node, ast.Assign):
            pairs = [(last_name(target), node.value) for target in node.targets]
        elif isinstance(node, ast.Dict):
            pairs = [(_string(key), value) for key, value in zip(node.keys, node.values, strict=True) if key]
        elif isinstance(node, ast.keyword):
            pairs = [(node.arg, node.value)]
        elif isinstance(node, ast.Call) and last_name(node) == "setattr" and len(node.args) == 3:
            pairs = [(_string(node.args[1]), node.args[2])]
        for name, value in pairs:
            function = defined.get(value.id) if isinstance(value, ast.Name) else value
            if name in ("__eq__", "__ne__") and isinstance(function, Function | ast.Lambda):
                yield from [function] if _blind(function, name == "__eq__", classes) else []


def _blind(function: Function | ast.Lambda, equal: bool, classes: set[str]) -> bool:
    names = Counter(node.id for node in ast.walk(function) if isinstance(node, ast.Name))
    me, other = [*(argument.arg for argument in function.args.posonlyargs + function.args.args), "", ""][:2]
    returns = [node.value for node in ast.walk(function) if isinstance(node, ast.Return) and node.value]
    answers = [function.body] if isinstance(function, ast.Lambda) else returns
    known = [_truth(answer) for answer in answers if last_name(answer) != "NotImplemented"]
    if all(truth is (not equal) for truth in known):
        return False
    if not names[other] and not function.args.vararg:
        return True
    if not names[me] and not names["super"] and not classes & names.keys() and " is " not in ast.unparse(function):
        return True
    conditions = [node for node in ast.walk(function) if isinstance(node, ast.If) and me in ast.unparse(node.test)]
    guarded = {id(getattr(s, "value", s)) for node in conditions for part in node.body for s in ast.walk(part)}
    free = [answer for answer in answers if _truth(answer) is equal and id(answer) not in guarded]
    by_class = classes & names.keys() and not names[me]
    return bool(free) and (not equal) not in known and not (by_class and len(answers) > len(known))


def _truth(node: ast.expr) -> bool | None:
    """The truth of an expression, where that is the same whatever its variables hold."""
    if isinstance(node, ast.Constant):
        return bool(node.value)
    if isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.Not):
        return None if (truth := _truth(node.operand)) is None else not truth
    if isinstance(node, ast.BoolOp):
        decides = isinstance(node.op, ast.Or)
        return decides if decides in map(_truth, node.values) else None
    same = isinstance(node, ast.Compare) and ast.dump(node.left) == ast.dump(node.comparators[0])
    return True if same or re.fullmatch(r"\w+ is not None|isinstance\(\w+, object\)", ast.unparse(node)) else None
