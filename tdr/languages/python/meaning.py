"""Python's `Syntax` part."""

import ast
import functools

from tdr.encoding import decode
from tdr.languages.parts.syntax import Complexity, FunctionBody, Syntax
from tdr.languages.python.complexity import complexities
from tdr.languages.python.syntax import Function, comments_in, functions, parse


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
        for line, comment in comments_in(text).items():
            lines[line - 1] = lines[line - 1].rpartition(comment)[0]
        return "\n".join(lines)

    def functions(self, path: str, source: bytes) -> list[FunctionBody]:
        module = parse(source)
        if not module:
            return []
        return [FunctionBody(name, function.lineno, _is_empty(function)) for name, function in functions(module)]

    def complexities(self, path: str, source: bytes) -> list[Complexity] | None:
        module = parse(source)
        return complexities(module) if module else None


@functools.lru_cache(maxsize=256)
def _dump(module: ast.Module) -> str:
    return ast.dump(module)


def _is_empty(function: Function) -> bool:
    """A decorator, such as `@abstractmethod`, may do the work."""
    return not function.decorator_list and all(isinstance(statement, ast.Pass) for statement in function.body)
