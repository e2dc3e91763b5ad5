"""Reading a setup.py without running it."""

import ast
import re
from collections.abc import Iterator

from tdr.languages.python.parser import parse_module

REQUIREMENT_OPTION = re.compile(r"(install|setup|tests|extras)_requires?|dependency_links")
_FREED_OPTIONS = ("install_requires", "extras_require", "tests_require")
_DEVELOPMENT_WORDS = ("extra", "test", "dev")
_LITERAL = ast.Constant | ast.List | ast.Tuple | ast.Dict | ast.Load
_Statement = ast.Assign | ast.AnnAssign | ast.AugAssign | ast.Expr


def parse_setup(source: str | bytes) -> ast.Module:
    """A tree of the caller's own, to change as it likes. Raises ValueError."""
    try:
        return parse_module(source)
    except SyntaxError as error:
        raise ValueError(str(error)) from None


def strings_in(node: ast.AST) -> list[str]:
    """Its string literals, other than the keys of dictionaries."""
    nodes = list(ast.walk(node))
    keys = {key for each in nodes if isinstance(each, ast.Dict) for key in each.keys}
    constants = [each.value for each in nodes if isinstance(each, ast.Constant) and each not in keys]
    return [value for value in constants if isinstance(value, str)]


def requirement_strings(text: str) -> list[str]:
    """The strings that reach the requirement options of `setup()`, directly or through variables."""
    nodes = list(ast.walk(parse_setup(text)))
    values_of: dict[str, list[ast.expr]] = {}  # what is assigned or added to each variable
    reaching = [value for node in nodes for value in _option_values(node)]
    for node in nodes:
        if isinstance(node, _Statement) and node.value:
            variable, key = _subject(node)
            values_of.setdefault(variable, []).append(node.value)
            if REQUIREMENT_OPTION.fullmatch(key):
                reaching.append(node.value)
    for value in reaching:  # grows as variables are followed
        for name in ast.walk(value):
            if isinstance(name, ast.Name):
                reaching += values_of.pop(name.id, [])
    return [string for value in reaching for string in strings_in(value)]


def split_development_lists(text: str) -> tuple[str, list[str]]:
    """The program with its lists of test and extra requirements emptied, and those requirements."""
    module = parse_setup(text)
    requirements = []
    for node in list(ast.walk(module)):
        for listing in _development_lists(node):
            requirements += [str(item.value) for item in listing.elts if isinstance(item, ast.Constant)]
            _drop_constants(listing)
    return ast.dump(module), requirements


def without_written_requirements(content: bytes) -> str | bytes:
    """The program less the requirements that it spells out. Those that it computes cannot be set against approvals."""
    try:
        module = parse_setup(content)
    except ValueError:
        return content
    for node in ast.walk(module):
        if isinstance(node, ast.Call):
            node.keywords = [keyword for keyword in node.keywords if not _spells_out_requirements(keyword)]
        elif isinstance(node, ast.Assign) and isinstance(node.value, ast.List):
            _drop_constants(node.value)
    return ast.dump(module)


def _option_values(node: ast.AST) -> Iterator[ast.expr]:
    if isinstance(node, ast.keyword) and REQUIREMENT_OPTION.fullmatch(node.arg or ""):
        yield node.value
    elif isinstance(node, ast.Dict):
        for key, value in zip(node.keys, node.values, strict=True):
            if isinstance(key, ast.Constant) and REQUIREMENT_OPTION.fullmatch(str(key.value)):
                yield value


def _subject(node: ast.AST) -> tuple[str, str]:
    """The variable that a statement sets or calls a method of, and the key: `a` and `b` in `a["b"].append(c)`."""
    match node:
        case ast.Name(id=variable):
            return variable, ""
        case ast.Subscript(value=ast.Name(id=variable), slice=ast.Constant(value=key)):
            return variable, str(key)
        case ast.Assign(targets=[inner, *_]) | ast.AnnAssign(target=inner) | ast.AugAssign(target=inner):
            return _subject(inner)
        case ast.Expr(value=inner) | ast.Attribute(value=inner) | ast.Subscript(value=inner):
            return _subject(inner)
        case ast.Call(func=ast.Attribute(value=inner)) | ast.Tuple(elts=[inner, *_]):
            return _subject(inner)
        case ast.IfExp(body=inner) | ast.BoolOp(values=[*_, inner]):
            return _subject(inner)
    return "", ""


def _development_lists(node: ast.AST) -> list[ast.List]:
    if isinstance(node, ast.keyword):
        name = node.arg or ""
    elif isinstance(node, ast.Assign):
        name = ast.unparse(node.targets[0])
    else:
        return []
    if not any(word in name.lower() for word in _DEVELOPMENT_WORDS):
        return []
    return [part for part in ast.walk(node.value) if isinstance(part, ast.List)]


def _drop_constants(listing: ast.List) -> None:
    listing.elts = [item for item in listing.elts if not isinstance(item, ast.Constant)]


def _spells_out_requirements(keyword: ast.keyword) -> bool:
    return keyword.arg in _FREED_OPTIONS and all(isinstance(node, _LITERAL) for node in ast.walk(keyword.value))
