"""Finding Python objects that are equal to everything, and so pass any assertion."""

import ast
import re
from collections import Counter
from collections.abc import Iterator

from tdr.languages.python.syntax import Function, compares_with_itself, items, last_name, string_of


def blind_comparisons(module: ast.Module) -> Iterator[Function | ast.Lambda]:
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
            pairs = [(string_of(key), value) for key, value in items(node)]
        elif isinstance(node, ast.keyword):
            pairs = [(node.arg, node.value)]
        elif isinstance(node, ast.Call) and last_name(node) == "setattr" and len(node.args) == 3:
            pairs = [(string_of(node.args[1]), node.args[2])]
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
    exists = re.fullmatch(r"\w+ is not None|isinstance\(\w+, object\)", ast.unparse(node))
    return True if exists or compares_with_itself(node) else None
