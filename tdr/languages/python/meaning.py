"""Python's `Syntax` part."""

import ast
import functools
import io
import json
import re
import subprocess
import tokenize
from contextlib import suppress

from ruff.__main__ import find_ruff_bin  # type: ignore[import-untyped]

from tdr.encoding import decode
from tdr.languages.parts.syntax import Complexity, FunctionBody, Syntax
from tdr.languages.python.syntax import Function, functions, parse

# With a limit of 0, ruff reports every function. It also reads syntax that is newer than TDR's own Python.
_RUFF_ARGUMENTS = (
    *("check", "--isolated", "--no-cache", "--ignore-noqa", "--target-version=py314"),
    *("--select=C901", "--config=lint.mccabe.max-complexity=0", "--output-format=json", "-"),
)
_RUFF_MESSAGE = re.compile(r"`(?P<name>.*)` is too complex \((?P<branches>\d+)")
_RUFF_SECONDS = 60


class PythonSyntax(Syntax):
    quotes_paths = True

    def meaning(self, path: str, source: bytes) -> object | None:
        module = parse(source)
        if not module:
            return None
        interpreter = source.partition(b"\n")[0] if source.startswith(b"#!") else None
        return interpreter, _dump(module)

    def without_comments(self, path: str, source: bytes) -> str:
        text = decode(source)
        lines = text.split("\n")
        with suppress(tokenize.TokenError, SyntaxError):  # what follows an error stays as it is
            for token in tokenize.generate_tokens(io.StringIO(text).readline):
                if token.type == tokenize.COMMENT:
                    line, column = token.start
                    lines[line - 1] = lines[line - 1][:column]
        return "\n".join(lines)

    def functions(self, path: str, source: bytes) -> list[FunctionBody]:
        module = parse(source)
        if not module:
            return []
        return [FunctionBody(name, function.lineno, _is_empty(function)) for name, function in functions(module)]

    def complexities(self, path: str, source: bytes) -> list[Complexity] | None:
        argv = [find_ruff_bin(), *_RUFF_ARGUMENTS]
        try:
            result = subprocess.run(argv, input=source, capture_output=True, env={}, timeout=_RUFF_SECONDS)
            rows = json.loads(result.stdout)
        except (subprocess.TimeoutExpired, ValueError):
            return None
        found = []
        for row in rows:
            measure = _RUFF_MESSAGE.match(row["message"])
            if not measure:  # a syntax error
                return None
            found.append(Complexity(measure["name"], row["location"]["row"], int(measure["branches"])))
        return sorted(found, key=lambda function: function.line)


@functools.lru_cache(maxsize=256)
def _dump(module: ast.Module) -> str:
    return ast.dump(module)


def _is_empty(function: Function) -> bool:
    """A decorator, such as `@abstractmethod`, may do the work."""
    return not function.decorator_list and all(isinstance(statement, ast.Pass) for statement in function.body)
