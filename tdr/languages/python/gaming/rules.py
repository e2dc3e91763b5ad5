"""Python's `GamingRules` part."""

import ast
from collections.abc import Iterator

from tdr.encoding import decode
from tdr.languages.diff import FileDiff
from tdr.languages.parts.gaming import AnswerTable, GamingRules, Literals, Trick, TrickUse
from tdr.languages.python.gaming import tables
from tdr.languages.python.gaming.equality import blind_comparisons
from tdr.languages.python.gaming.tricks import trick_of
from tdr.languages.python.gaming.variables import Variables
from tdr.languages.python.syntax import functions, parse

_HELPS_TESTS = ("test", "plugin", "fixture")  # in the path of a module that may use the runner


class PythonGamingRules(GamingRules):
    def tricks(self, path: str, source: bytes) -> Iterator[TrickUse]:
        module = parse(source)
        if not module:
            yield from _mentions_of_a_runner(source)
            return
        variables = Variables(module)
        helps_tests = any(word in path for word in _HELPS_TESTS)
        for node in ast.walk(module):
            if isinstance(node, ast.stmt):
                trick = trick_of(node, variables, helps_tests)
                if trick:
                    yield TrickUse(trick, node.lineno, ast.unparse(node).partition("\n")[0])
        for method in blind_comparisons(module):
            yield TrickUse(Trick.EQUALS_EVERYTHING, method.lineno, ast.unparse(method))

    def new_tables(self, file: FileDiff) -> Iterator[AnswerTable]:
        return tables.new_tables(file)

    def test_cases(self, path: str, source: bytes) -> Iterator[Literals]:
        module = parse(source)
        if not module:
            return
        for _, function in functions(module):
            yield tables.literals(function)
        for statement in module.body:
            if isinstance(statement, ast.Assign | ast.AnnAssign):
                yield tables.literals(statement)


def _mentions_of_a_runner(source: bytes) -> Iterator[TrickUse]:
    """For a file that does not parse: a template, or Python that is newer than ours."""
    for line, text in enumerate(decode(source).splitlines(), 1):
        if "pytest" in text.lower() or "unittest" in text.lower():
            yield TrickUse(Trick.DETECTS_RUNNER, line, text.strip())
