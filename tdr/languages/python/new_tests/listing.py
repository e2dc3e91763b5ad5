"""The tests that a Python file defines, with what is written about each."""

import ast
from collections.abc import Iterator

from tdr.encoding import decode
from tdr.languages.parts.new_tests import DefinedTest
from tdr.languages.python.syntax import Function, comments_in, parse_afresh


def defined_tests(source: bytes) -> list[DefinedTest]:
    module = parse_afresh(source)
    if not module:
        return []
    text = decode(source)
    lines = text.split("\n")
    comments = comments_in(text)
    tests = []
    for node in ast.walk(module):
        if isinstance(node, Function) and node.name.startswith("test"):
            numbers = _line_numbers(node, lines)
            own_comments = [comments[number] for number in numbers if number in comments]
            own_text = "\n".join(lines[numbers.start - 1 : numbers.stop - 1])
            tests.append(DefinedTest(node.name, own_text, " ".join([*own_comments, *_descriptions(node)])))
    return tests


def _line_numbers(function: Function, lines: list[str]) -> range:
    """With its decorators and the comments right above them."""
    first = min(node.lineno for node in (function, *function.decorator_list))
    while first > 1 and "".join(lines[first - 2 : first - 1]).lstrip().startswith("#"):
        first -= 1
    return range(first, (function.end_lineno or first) + 1)


def _descriptions(function: Function) -> Iterator[str]:
    """Its docstrings, and the ids that it gives its parameters."""
    for node in ast.walk(function):
        match node:
            case ast.Expr(ast.Constant(str(text))) | ast.keyword("id", ast.Constant(str(text))):
                yield text
