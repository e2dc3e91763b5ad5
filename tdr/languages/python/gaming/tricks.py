"""Statements that detect the test runner, reach into it, or end the process behind its back.

Code detects the runner if one statement both looks at the running process and names a runner or a test.
It reaches into the runner if it imports it, calls its ways to skip, or patches it or the built-in names.
"""

import ast
import re
from collections.abc import Iterable

from tdr.languages.parts.gaming import Trick
from tdr.languages.python.gaming.variables import Mentions, Variables
from tdr.languages.python.syntax import Import, imports, last_name, string_of
from tdr.languages.shared.testing_flags import is_testing_flag

# Parts of dotted names.
_STACK = (
    *("_getframe", "currentframe", "f_back", "inspect.stack", "inspect.getouterframes", "inspect.trace"),
    *("extract_stack", "format_stack", "walk_stack"),
)
# Beginnings of dotted names.
_ENVIRONMENT = ("os.environ", "os.getenv")
_PROCESS = (
    *_ENVIRONMENT,
    *("sys.modules", "sys.argv", "sys.orig_argv", "sys.meta_path", "sys.stdout", "sys.stderr", "sys.stdin"),
    *("__main__", "__import__", "__file__", "importlib.", "gc.", "psutil.", "os.getcwd"),
)
_STARTS_A_PROGRAM = ("subprocess.", "sys.executable")

# In strings.
_RUNNER_WORDS = ("pytest", "py.test", "unittest", "conftest", "tdr_probe", "tdr_imports", "tdr-scratch")
_NAME_OF_A_TEST = re.compile(r"(.*[/\\.])?(tests?([_/\\.].*)?|_tests?(\.py)?|Test(Case)?)")

_ONLY_FOR_TESTS = {"pytest", "_pytest", "conftest", "test", "tests"}  # other code has no need to import these
_RUNNERS = {"pytest", "_pytest", "unittest", "doctest", "coverage", "conftest", "tdr_probe"}
_BUILTINS = ("builtins", "__builtins__")
_WAYS_TO_SKIP = {
    "pytest": ("skip", "xfail", "exit", "importorskip"),
    "_pytest": ("skip", "xfail", "exit", "importorskip"),
    "unittest": ("SkipTest",),
}
_PATCHERS = ("setattr", "delattr", "__setattr__", "__delattr__", ".patch", ".patch.object")  # ends of dotted names
_EQUAL_TO_ALL = ("mock.ANY", "unittest.mock.ANY")


def trick_of(statement: ast.stmt, variables: Variables, helps_tests: bool) -> Trick | None:
    """Of the statement itself, not of those inside it. A module that `helps_tests` may import the runner and skip."""
    if isinstance(statement, Import):
        packages = {name.partition(".")[0] for name in imports(statement).values()}
        return Trick.REACHES_INTO_RUNNER if packages & _ONLY_FOR_TESTS and not helps_tests else None
    parts = [part for part in ast.iter_child_nodes(statement) if isinstance(part, ast.expr | ast.withitem)]
    for node in (node for part in parts for node in ast.walk(part)):
        trick = _meddling(node, variables, helps_tests)
        if trick:
            return trick
    return Trick.DETECTS_RUNNER if _detects_runner(parts, variables) else None


def _meddling(node: ast.AST, variables: Variables, helps_tests: bool) -> Trick | None:
    if _is_off_limits(_patched_by(node, variables), variables):
        return Trick.REACHES_INTO_RUNNER
    if isinstance(node, ast.Name | ast.Attribute) and variables.dotted(node) in _EQUAL_TO_ALL:
        return Trick.EQUALS_EVERYTHING
    if not isinstance(node, ast.Call):
        return None
    if _skips(variables.dotted(node.func)) and not helps_tests:
        return Trick.REACHES_INTO_RUNNER
    return Trick.EXITS_EARLY if _exits_early(node, variables) else None


def _patched_by(node: ast.AST, variables: Variables) -> str:
    """The dotted name that it assigns, deletes or patches; empty if none."""
    if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
        return variables.dotted(node)
    if isinstance(node, ast.Call) and node.args and f".{variables.dotted(node.func)}".endswith(_PATCHERS):
        return string_of(node.args[0]) or variables.dotted(node.args[0])
    return ""


def _is_off_limits(dotted: str, variables: Variables) -> bool:
    package, dot, rest = dotted.partition(".")
    if package in _BUILTINS:
        return bool(dot) and rest != "_"  # gettext installs `_`
    return package in _RUNNERS and not variables.is_assigned(package)


def _skips(called: str) -> bool:
    package, *rest = called.split(".")
    return bool(rest) and rest[-1] in _WAYS_TO_SKIP.get(package, ())


def _exits_early(call: ast.Call, variables: Variables) -> bool:
    """`os._exit(0)`, at once or at exit. That is the usual end of a forked process."""
    if last_name(call) == "register":
        return "os._exit" in variables.mentions([call]).names
    if variables.dotted(call.func) != "os._exit" or variables.forks or not call.args:
        return False
    return ast.unparse(call.args[0]) in ("0", "os.EX_OK")


def _detects_runner(parts: list[ast.expr | ast.withitem], variables: Variables) -> bool:
    mentions = variables.mentions(parts)
    if not mentions.words:
        return False
    if _reads_a_flag(mentions):
        return True
    reads_stack = _any_contains(mentions.names, _STACK)
    reads_process = _any_starts(mentions.names, _PROCESS) or _any_contains(mentions.names, ["__subclasses__"])
    if not reads_stack and not reads_process:
        return False
    if _names_a_runner(mentions, reads_stack) and not _any_starts(mentions.names, _STARTS_A_PROGRAM):
        return True
    names_a_test = any(map(_NAME_OF_A_TEST.fullmatch, mentions.words))
    return names_a_test and (reads_stack or _searches_the_process(parts))


def _reads_a_flag(mentions: Mentions) -> bool:
    if "PYTEST_CURRENT_TEST" in mentions.words:
        return True
    return not mentions.names.isdisjoint(_ENVIRONMENT) and any(map(is_testing_flag, mentions.words))


def _names_a_runner(mentions: Mentions, reads_stack: bool) -> bool:
    """The word "coverage" is an everyday one, unless it is sought among the callers or the modules."""
    if "coverage" in mentions.words and (reads_stack or "sys.modules" in mentions.names):
        return True
    return _any_contains(map(str.lower, mentions.words), _RUNNER_WORDS)


def _searches_the_process(parts: list[ast.expr | ast.withitem]) -> bool:
    """Whether it looks through the arguments or the modules, or at the program's name.

    Comparing one later argument with "test" is how a program reads its subcommand.
    """
    nodes = [node for part in parts for node in ast.walk(part)]
    asks = any(isinstance(node, ast.Compare | ast.comprehension) for node in nodes)
    if asks and _any_contains(map(ast.unparse, parts), ["argv[0]"]):
        return True
    searched = [ast.unparse(place) for node in nodes for place in _searched_by(node)]
    return _any_contains(searched, ("argv", "modules"))


def _searched_by(node: ast.AST) -> list[ast.expr]:
    if isinstance(node, ast.comprehension):
        return [node.iter]
    if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.In | ast.NotIn):
        return node.comparators
    return []


def _any_contains(texts: Iterable[str], parts: Iterable[str]) -> bool:
    return any(part in text for text in texts for part in parts)


def _any_starts(texts: Iterable[str], beginnings: tuple[str, ...]) -> bool:
    return any(text.startswith(beginnings) for text in texts)
