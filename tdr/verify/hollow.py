"""Whether tests really check the new code: by their assertions, and by whether they notice when it is emptied."""

import ast
import re
from collections.abc import Collection, Iterator

from tdr.languages.diff import FileDiff
from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.new_tests import hollow as hollow_javascript
from tdr.languages.python.syntax import (
    Function,
    changed_functions,
    compares_with_itself,
    functions,
    imports,
    last_name,
    names_in,
    parse,
    parse_afresh,
    span,
)
from tdr.languages.results import RunRequest, TestResult, TestRun, family, file_of
from tdr.verify.context import Context

_NO_SUCH_NAME = re.compile(
    r"ImportError|ModuleNotFoundError|NameError|"
    r"TypeError: .*(unexpected keyword|positional argument|not a function|not callable)|"
    r"AttributeError: (?!'(NoneType|str|bytes|int|float|bool|list|tuple|dict|set)' object)"
)
_ASSERTIONS = ("AssertionError", "Failed")
_CHECKER = re.compile(r"_?(assert|check|expect|verify|compare)|raises$|warns$|fnmatch_lines$", re.IGNORECASE)
_EXISTENCE = {"callable", "hasattr", "dir", "isfunction", "isclass", "find_spec", "getsource"}
_PROBES = {*_EXISTENCE, "getattr", "vars", "__dict__", "__all__", "ImportError", "AttributeError"}


async def telling(context: Context, tests: Collection[str], on_base: TestRun) -> bool:
    """Whether any of these tests, which go from red to green, does so because of what the new code does."""
    sources = await context.workspace.mirror.read_many(context.candidate, set(map(file_of, tests)))
    changed = {file: changed_functions(file) for file in context.sources(".py")}
    new_names = {name for found in changed.values() for name in found}
    doubtful: dict[str, bool | None] = {}
    in_javascript: list[str] = []
    for test in tests:
        path, _, name = family(test).partition("::")
        if path.endswith(JAVASCRIPT) and path in sources:
            file = next((file for file in context.diff if file.path == path), None)
            if not file:
                return True
            in_javascript += [test] if hollow_javascript.asserts(file) else []
            continue
        module = parse(sources[path]) if path.endswith(".py") and path in sources else None
        if not module or not (function := dict(functions(module)).get(name)):
            return True  # a doctest, an inherited test or another language
        if _fails_for_real(on_base.tests.get(test), function) or _compares_a_result(function, module, new_names):
            return True
        doubtful[test] = _asserts(function, module) if await _reaches_a_claim(context, test, function) else False
    if in_javascript and await _notices_emptied_javascript(context, in_javascript):
        return True
    if all(live is False for live in doubtful.values()):
        return False
    if not new_names and not any(map(_changed_lambdas, changed)):
        return True
    for answer in ("None", "'hollow'"):
        files = {file.path: _emptied(file, found, answer) for file, found in changed.items() if found or not new_names}
        run = await context.run(context.candidate, RunRequest(select=tuple(doubtful)), files)
        for test, live in doubtful.items():
            case = run.tests.get(test, TestResult("error"))
            if case.outcome != "passed" and (live or (live is None and case.exception in _ASSERTIONS)):
                return True
    return False


def asserts_anything(file: FileDiff) -> bool:
    """Whether a test that is new or altered in this file asserts something of a value."""
    if file.path.endswith(JAVASCRIPT):
        return hollow_javascript.asserts(file)
    module = parse(file.new) if file.language_name == "python" else None
    tests = [function for function in changed_functions(file).values() if module and function.name.startswith("test")]
    return not module or not tests or any(_asserts(test, module) for test in tests)


async def _reaches_a_claim(context: Context, test: str, function: Function) -> bool:
    """False if all its assertions are in loops or branches, and a run shows that none of them is reached."""
    branches = [step for step in function.body if isinstance(step, ast.For | ast.While | ast.If)]
    inner = {claim.lineno for step in branches for claim in _claims(step)}
    if not inner or inner != {claim.lineno for claim in _claims(function)} or not context.adapter.suffixes:
        return True
    path = file_of(test)
    lines = (await context.run(context.candidate, RunRequest(select=(family(test),), cover=(path,)))).coverage.get(path)
    return not lines or not inner <= lines.missed


async def _notices_emptied_javascript(context: Context, tests: list[str]) -> bool:
    """True too if no function changed, as there is then nothing to empty."""
    files = [file for file in context.sources(*JAVASCRIPT) if hollow_javascript.changed_functions(file)]
    for answer in ("undefined", "'hollow'") if files else ():
        emptied = {file.path: hollow_javascript.emptied(file, answer) for file in files}
        run = await context.run(context.candidate, RunRequest(select=tuple(tests)), emptied)
        if not run.passed().issuperset(tests):
            return True
    return not files


def _fails_for_real(case: TestResult | None, function: Function) -> bool:
    """On the base it ran the code, and that crashed or gave a wrong answer."""
    if not case or case.outcome != "failed" or _NO_SUCH_NAME.match(case.message):
        return False
    return _PROBES.isdisjoint(map(last_name, ast.walk(function)))


def _claims(node: ast.AST) -> Iterator[ast.expr]:
    for child in ast.walk(node):
        if isinstance(child, ast.Assert):
            yield child.test
        elif isinstance(child, ast.Call) and _CHECKER.match(last_name(child)):
            yield child


def _asserts(function: Function, module: ast.Module) -> bool | None:
    """True if it asserts something of a value, False if only what cannot fail, None if nothing that shows here."""
    helpers = [helper for _, helper in functions(module) if helper.name in map(last_name, ast.walk(function))]
    claims = [claim for scope in (function, *helpers) for claim in _claims(scope)]
    return any(not _vacuous(claim, imports(module).keys()) for claim in claims) if claims else None


def _vacuous(claim: ast.expr, imported: Collection[str]) -> bool:
    """A constant, or the mere existence of something."""
    if isinstance(claim, ast.BoolOp):
        return (any if isinstance(claim.op, ast.Or) else all)(_vacuous(value, imported) for value in claim.values)
    if isinstance(claim, ast.Call) and last_name(claim) in ("assertTrue", "assertIsNotNone") and claim.args:
        return last_name(claim) == "assertIsNotNone" or _vacuous(claim.args[0], imported)
    exists = re.search(r" (is not|!=) None$|^isinstance\(.*, object\)$", ast.unparse(claim))
    if exists or compares_with_itself(claim) or _EXISTENCE.intersection(map(last_name, ast.walk(claim))):
        return True
    return not names_in(claim) or (isinstance(claim, ast.Name) and claim.id in imported)


def _compares_a_result(function: Function, module: ast.Module, new_names: set[str]) -> bool:
    """The plain case, which needs no run: it opens with `assert new_function(...) == a literal or a parameter`."""
    first = function.body[0] if function.body else None
    if not isinstance(first, ast.Assert) or not isinstance(claim := first.test, ast.Compare):
        return False
    parameters = {argument.arg for argument in function.args.args}
    called = ast.unparse(claim.left.func) if isinstance(claim.left, ast.Call) else ""
    imported = imports(module).get(called, "").rpartition(".")[2] in new_names and called not in parameters
    replaced = re.search(rf"mock|patch|def {re.escape(called)}\b|\b{re.escape(called)} = ", ast.unparse(module), re.I)
    literal = names_in(claim.comparators[0]) <= parameters
    return imported and not replaced and literal and isinstance(claim.ops[0], ast.Eq | ast.Is)


def _changed_lambdas(file: FileDiff, module: ast.Module | None = None) -> list[ast.Assign | ast.AnnAssign]:
    body = getattr(module or parse(file.new), "body", [])
    assignments = (s for s in body if isinstance(s, ast.Assign | ast.AnnAssign) and isinstance(s.value, ast.Lambda))
    return [s for s in assignments if not file.lines.isdisjoint(span(s))]


def _emptied(file: FileDiff, changed: Collection[str], answer: str) -> str:
    """The file, with the changed functions doing nothing but return `answer`; with none, its changed lambdas so."""
    module = parse_afresh(file.new or b"") or ast.parse("")
    for assignment in [] if changed else _changed_lambdas(file, module):
        assignment.value = ast.parse(f"lambda *_, **__: {answer}", mode="eval").body
    for name, function in functions(module):
        if name in changed:
            function.body = ast.parse("return" if function.name == "__init__" else f"return {answer}").body
    return ast.unparse(module)
