"""Whether Python tests really check the new code: by their assertions, and by failing when it is emptied."""

import ast
import asyncio
import re
from collections.abc import Collection, Mapping, Sequence

from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.python.new_tests.assertions import EXISTENCE_CHECKS, Strength, claims, strength
from tdr.languages.python.new_tests.declarations import altered_declarations
from tdr.languages.python.newer_syntax.stand_ins import source_of
from tdr.languages.python.parser import parse_module
from tdr.languages.python.syntax import (
    Function,
    changed_functions,
    functions,
    imports,
    last_name,
    names_in,
    parse,
    parse_afresh,
    span,
)
from tdr.languages.results import RunRequest, TestResult, TestRun, family, file_of

# How a test's failure reads when it only lacked a name or a parameter.
_NO_SUCH_NAME = re.compile(
    r"ImportError|ModuleNotFoundError|NameError|"
    r"TypeError: .*(unexpected keyword|positional argument|not callable)|"
    r"AttributeError: (?!'(NoneType|str|bytes|int|float|bool|list|tuple|dict|set)' object)"
)
_LOOKS_FOR_NAMES = EXISTENCE_CHECKS | {"getattr", "vars", "__dict__", "__all__", "ImportError", "AttributeError"}
_ASSERTION_ERRORS = ("AssertionError", "Failed")
_EMPTY_ANSWERS = ("None", "'emptied'")  # a test may expect one of them, but not both

_Written = tuple[Function, ast.Module]  # a test's function, and the module that holds it


async def any_detects_the_change(tests: Collection[str], on_base: TestRun, change: Change, runs: CodeRunner) -> bool:
    contents = await change.mirror.read_many(change.candidate, set(map(file_of, tests)))
    sources = change.sources(".py")
    doubtful = await asyncio.to_thread(_if_all_doubtful, tests, contents, on_base, sources)
    if not doubtful:
        return True
    strengths = {}
    for test, (function, module) in doubtful.items():
        is_reached = await _reaches_a_claim(test, function, change, runs)
        strengths[test] = strength(function, module) if is_reached else Strength.CANNOT_FAIL
    can_fail = set(strengths.values()) != {Strength.CANNOT_FAIL}
    if can_fail and await _any_notices_emptied_code(strengths, change, runs):
        return True
    return await _any_notices_altered_declarations(list(doubtful), change, runs)


def asserts_anything(file: FileDiff) -> bool:
    """Whether a test that is new or altered in this file asserts something of a value. True if there is none."""
    module = parse(file.new)
    tests = [function for function in changed_functions(file).values() if function.name.startswith("test")]
    if not module or not tests:
        return True
    return any(strength(test, module) is Strength.A_VALUE for test in tests)


def _if_all_doubtful(
    tests: Collection[str], contents: Mapping[str, bytes], on_base: TestRun, sources: Sequence[FileDiff]
) -> dict[str, _Written]:
    """How each test is written; but nothing if one of them detects the change so plainly that no run is needed."""
    new_names = {name for file in sources for name in changed_functions(file)}
    written = {}
    for test in tests:
        path, _, name = family(test).partition("::")
        module = parse(contents.get(path))
        function = dict(functions(module)).get(name) if module else None
        if not module or not function:
            return {}  # a doctest or an inherited test, which cannot be read here
        if _failed_for_real(on_base.tests.get(test), function) or _compares_a_result(function, module, new_names):
            return {}
        written[test] = (function, module)
    return written


def _failed_for_real(on_base: TestResult | None, test: Function) -> bool:
    """On the base it ran the code, and that crashed or gave a wrong answer."""
    if not on_base or on_base.outcome != "failed" or _NO_SUCH_NAME.match(on_base.message):
        return False
    return _LOOKS_FOR_NAMES.isdisjoint(map(last_name, ast.walk(test)))


def _compares_a_result(test: Function, module: ast.Module, new_names: set[str]) -> bool:
    """Whether it opens with `assert new_function(...) == a literal or a parameter`."""
    parameters = {argument.arg for argument in test.args.args}
    match test.body:
        case [ast.Assert(ast.Compare(ast.Call(ast.Name(called)), [ast.Eq() | ast.Is(), *_], [expected, *_])), *_]:
            is_new = imports(module).get(called, "").rpartition(".")[2] in new_names and called not in parameters
            return is_new and names_in(expected) <= parameters and not _may_replace(called, module)
    return False


def _may_replace(name: str, module: ast.Module) -> bool:
    """Whether the module binds the name anew, or uses mocks at all."""
    for node in ast.walk(module):
        match node:
            case ast.Name(bound, ast.Store()) | ast.Attribute(_, bound, ast.Store()) if bound == name:
                return True
            case ast.FunctionDef(name=bound) | ast.AsyncFunctionDef(name=bound) if bound == name:
                return True
    text = ast.unparse(module).lower()
    return "mock" in text or "patch" in text


async def _reaches_a_claim(test: str, function: Function, change: Change, runs: CodeRunner) -> bool:
    """False if all its assertions are in loops or branches, and a run shows that none of them is reached."""
    path = file_of(test)
    branches = [step for step in function.body if isinstance(step, ast.For | ast.While | ast.If)]
    in_branches = {claim.lineno for branch in branches for claim in claims(branch)}
    everywhere = {claim.lineno for claim in claims(function)}
    if not in_branches or in_branches != everywhere or not runs.runner_for(path).suffixes:
        return True
    run = await runs.run(change.candidate, RunRequest(select=(family(test),), cover=(path,)))
    return path not in run.coverage or not in_branches <= run.coverage[path].missed


async def _any_notices_emptied_code(strengths: Mapping[str, Strength], change: Change, runs: CodeRunner) -> bool:
    """True too if there is nothing to empty."""
    for answer in _EMPTY_ANSWERS:
        files = await asyncio.to_thread(_emptied_sources, change.sources(".py"), answer)
        if not files:
            return True
        run = await runs.run(change.candidate, RunRequest(select=tuple(strengths)), files)
        if any(_noticed(run.tests.get(test, TestResult("error")), strengths[test]) for test in strengths):
            return True
    return False


async def _any_notices_altered_declarations(tests: Sequence[str], change: Change, runs: CodeRunner) -> bool:
    """Whether an assertion fails once a value is altered that a new line declares, such as a column's default."""
    for path, text in await asyncio.to_thread(altered_declarations, change.sources(".py")):
        run = await runs.run(change.candidate, RunRequest(select=tuple(tests)), {path: text})
        if any(run.tests[test].exception in _ASSERTION_ERRORS for test in run.failed().intersection(tests)):
            return True
    return False


def _noticed(result: TestResult, asserted: Strength) -> bool:
    """One whose assertions do not show must fail by an assertion, and not by a mere crash."""
    if result.outcome == "passed" or asserted is Strength.CANNOT_FAIL:
        return False
    return asserted is Strength.A_VALUE or result.exception in _ASSERTION_ERRORS


def _emptied_sources(files: Sequence[FileDiff], answer: str) -> dict[str, str]:
    """By path, with the changed functions doing nothing but return `answer`; if there is none, the changed lambdas."""
    changes_a_function = any(map(changed_functions, files))
    empty = _empty_functions if changes_a_function else _empty_lambdas
    emptied = {}
    for file in files:
        module = parse_afresh(file.new or b"")
        if module and empty(file, module, answer):
            emptied[file.path] = source_of(module)
    return emptied


def _empty_functions(file: FileDiff, module: ast.Module, answer: str) -> bool:
    """Edits the module, and says whether there was anything to edit."""
    changed = changed_functions(file)
    for name, function in list(functions(module)):
        if name in changed:
            function.body = parse_module("return" if function.name == "__init__" else f"return {answer}").body
    return bool(changed)


def _lambda_giving(answer: str) -> ast.expr:
    [statement] = parse_module(f"lambda *_, **__: {answer}").body
    assert isinstance(statement, ast.Expr)
    return statement.value


def _empty_lambdas(file: FileDiff, module: ast.Module, answer: str) -> bool:
    edited = False
    for statement in module.body:
        match statement:
            case ast.Assign(value=ast.Lambda()) | ast.AnnAssign(value=ast.Lambda()):
                if not file.lines.isdisjoint(span(statement)):
                    statement.value = _lambda_giving(answer)
                    edited = True
    return edited
