"""Objects that are equal to everything, and so pass any assertion.

An `__eq__` or `__ne__` that can say "equal" is blind if it never looks at one of the two objects, or if it says
"equal" under no condition on its own object and never plainly says "unequal".
"""

import ast
from collections.abc import Iterator

from tdr.languages.python.syntax import Function, compares_with_itself, items, last_name, names_in, string_of

_Method = Function | ast.Lambda
_ANSWER_FOR_EQUAL = {"__eq__": True, "__ne__": False}


def blind_comparisons(module: ast.Module) -> Iterator[_Method]:
    nodes = list(ast.walk(module))
    functions = {node.name: node for node in nodes if isinstance(node, Function)}
    classes = {node.name for node in nodes if isinstance(node, ast.ClassDef)}
    for name, value in (binding for node in nodes for binding in _bindings(node)):
        if name in _ANSWER_FOR_EQUAL:
            method = functions.get(value.id) if isinstance(value, ast.Name) else value
            if isinstance(method, _Method) and _is_blind(method, _ANSWER_FOR_EQUAL[name], classes):
                yield method


def _bindings(node: ast.AST) -> list[tuple[str | None, ast.AST]]:
    """The names and values by which a node may give a class a method."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            return [(node.name, node)]
        case ast.Assign():
            return [(last_name(target), node.value) for target in node.targets]
        case ast.Dict():
            return [(string_of(key), value) for key, value in items(node)]
        case ast.keyword():
            return [(node.arg, node.value)]
        case ast.Call(args=[_, name, value]) if last_name(node) == "setattr":
            return [(string_of(name), value)]
    return []


def _is_blind(method: _Method, equal: bool, classes: set[str]) -> bool:
    """`equal` is the answer that means "equal". `classes` are the module's own."""
    answers = _answers(method)
    truths = [_fixed_truth(answer) for answer in answers if last_name(answer) != "NotImplemented"]
    if set(truths) <= {not equal}:
        return False
    if _ignores_an_object(method, classes):
        return True
    if (not equal) in truths:
        return False
    own, _ = _parameters(method)
    names = names_in(method)
    declines_others = len(truths) < len(answers)
    if declines_others and names & classes and own not in names:  # a class whose instances are all alike
        return False
    conditional = _under_conditions_on(own, method)
    return any(_fixed_truth(answer) is equal and answer not in conditional for answer in answers)


def _parameters(method: _Method) -> tuple[str, str]:
    """The names of its own object and of the other; empty if it has no such parameter."""
    names = [parameter.arg for parameter in method.args.posonlyargs + method.args.args]
    own, other, *_ = [*names, "", ""]
    return own, other


def _answers(method: _Method) -> list[ast.expr]:
    if isinstance(method, ast.Lambda):
        return [method.body]
    return [node.value for node in ast.walk(method) if isinstance(node, ast.Return) and node.value]


def _ignores_an_object(method: _Method, classes: set[str]) -> bool:
    """Its own object is also known through `super`, through its class, or by identity."""
    own, other = _parameters(method)
    names = names_in(method)
    if other not in names and not method.args.vararg:
        return True
    compares_identity = any(isinstance(node, ast.Is | ast.IsNot) for node in ast.walk(method))
    return names.isdisjoint({own, "super", *classes}) and not compares_identity


def _under_conditions_on(name: str, method: _Method) -> set[ast.AST]:
    """The nodes in each `if` whose condition mentions the name."""
    found: set[ast.AST] = set()
    for node in ast.walk(method):
        if isinstance(node, ast.If) and name in ast.unparse(node.test):
            for statement in node.body:
                found.update(ast.walk(statement))
    return found


def _fixed_truth(node: ast.expr) -> bool | None:
    """The truth of an expression, where that is the same for any object that a test would compare."""
    match node:
        case ast.Constant():
            return bool(node.value)
        case ast.UnaryOp(op=ast.Not()):
            truth = _fixed_truth(node.operand)
            return None if truth is None else not truth
        case ast.BoolOp():
            deciding = isinstance(node.op, ast.Or)
            return deciding if deciding in map(_fixed_truth, node.values) else None
        case ast.Compare(left=ast.Name(), ops=[ast.IsNot()], comparators=[ast.Constant(value=None)]):
            return True
        case ast.Call(func=ast.Name(id="isinstance"), args=[ast.Name(), ast.Name(id="object")]):
            return True
    return True if compares_with_itself(node) else None
