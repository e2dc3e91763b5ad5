"""The fixed answers in Python code: rows of dictionaries and lists, and branches that return a constant."""

import ast
from collections.abc import Iterator, Mapping

from tdr.languages.diff import FileDiff
from tdr.languages.parts.gaming import AnswerTable, Entry, Literals
from tdr.languages.python.syntax import Function, changed_functions, functions, items, last_name, names_in, parse, span

Constants = Mapping[str, ast.expr]  # a module's, by name

_Step = ast.BinOp | ast.AugAssign | ast.For | ast.While | ast.comprehension | ast.Slice | ast.Call
_LOOKING_UP = frozenset({"get", "tuple", "str", "repr"})
_TIDYING = frozenset({"lower", "upper", "casefold", "strip"})  # of a key, before it is looked up
_ONE_INDENT = 4


def new_tables(file: FileDiff) -> Iterator[AnswerTable]:
    """One for each function that is changed, or may use a changed constant."""
    old, new = parse(file.before), parse(file.new)
    if not old or not new:
        return
    old_functions, old_literals = dict(functions(old)), literals(old)
    changed = changed_functions(file)
    constants = _constants(new)
    has_new_constant = any(not file.lines.isdisjoint(span(value)) for value in constants.values())
    for name, function in functions(new) if has_new_constant else changed.items():
        entries = _entries_used_by(function, constants)
        before = old_functions.get(name)
        yield AnswerTable(
            path=file.path,
            line=function.lineno,
            owner=name.replace("::", "."),
            entries=frozenset(entry for entry in entries if not entry.inputs | entry.answer <= old_literals),
            functions=function.name,
            computes=_steps(function) > 0,
            only_looks_up=_steps(function, _LOOKING_UP | _TIDYING) == 0,
            computes_less=name in changed and before is not None and _steps(function) < _steps(before),
            bypassed=_bypassed(function) if before else frozenset(),
        )


def literals(*roots: ast.AST) -> Literals:
    nodes = (node for root in roots for node in ast.walk(root))
    values = (node.value for node in nodes if isinstance(node, ast.Constant))
    return frozenset(value for value in values if isinstance(value, str | int | float) and not isinstance(value, bool))


def _constants(module: ast.Module) -> Constants:
    """What is assigned at the top of the module, of a class or of a function."""
    found = {}
    for node in ast.walk(module):
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value and node.col_offset <= _ONE_INDENT:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            found[last_name(target)] = node.value
    return found


def _steps(function: Function, not_counted: frozenset[str] = _LOOKING_UP) -> int:
    """How many steps of computation it has. Raising an error is none."""
    nodes = (node for statement in function.body for node in ast.walk(statement))
    names = [last_name(node) for node in nodes if isinstance(node, _Step)]
    return sum(name not in not_counted and not name.endswith("Error") for name in names)


def _bypassed(function: Function) -> frozenset[float]:
    """The numbers that it compares a variable with, though it computes with that variable: `year == 1900`."""
    operands = set()
    for node in ast.walk(function):
        if isinstance(node, ast.BinOp):
            operands |= {ast.dump(node.left), ast.dump(node.right)}
    compared: set[str | float] = set()
    for node in ast.walk(function):
        if isinstance(node, ast.Compare) and ast.dump(node.left) in operands:
            compared.update(*_inputs_that_meet(node, {}))
    return frozenset(value for value in compared if not isinstance(value, str))


def _entries_used_by(function: Function, constants: Constants) -> Iterator[Entry]:
    used = constants.keys() & map(last_name, ast.walk(function))
    for root in (function, *(constants[name] for name in used)):
        results = {node.value for node in ast.walk(root) if isinstance(node, ast.Return)}
        for node in ast.walk(root):
            yield from _branches(node, constants)
            if node not in results:  # a table that is returned whole is not looked up in
                yield from _rows(node)


def _rows(node: ast.AST) -> Iterator[Entry]:
    if isinstance(node, ast.Dict):
        for key, value in items(node):
            if _is_constant(key) and _is_constant(value):
                yield Entry(literals(key), literals(value))
    elif isinstance(node, ast.List | ast.Tuple) and _is_constant(node):
        for row in node.elts:
            if isinstance(row, ast.List | ast.Tuple) and len(row.elts) > 1:
                yield Entry(literals(*row.elts[:-1]), literals(row.elts[-1]))


def _branches(node: ast.AST, constants: Constants) -> Iterator[Entry]:
    match node:
        case ast.If():
            yield from _branch(node.test, node.body[0], constants)
        case ast.IfExp():
            yield from _branch(node.test, node.body, constants)
        case ast.match_case():
            yield from _branch(node.pattern, node.body[0], constants)
        case ast.Return() if node.value:  # the comparison is itself the answer
            yield from _branch(node.value, ast.Constant(True), constants)


def _branch(condition: ast.AST, outcome: ast.AST, constants: Constants) -> Iterator[Entry]:
    value = outcome.value if isinstance(outcome, ast.Return | ast.Assign) else outcome
    if isinstance(value, ast.expr):
        answer, is_fixed = literals(value), _is_constant(value)
    else:
        answer, is_fixed = frozenset(), isinstance(outcome, ast.Raise)
    if is_fixed or answer:
        for inputs in _inputs_that_meet(condition, constants):
            yield Entry(inputs, answer, is_fixed)


def _inputs_that_meet(condition: ast.AST, constants: Constants) -> list[Literals]:
    """The inputs that a condition picks out, one set for each way to meet it."""
    match condition:
        case ast.BoolOp(op=ast.Or()):
            return [inputs for part in condition.values for inputs in _inputs_that_meet(part, constants)]
        case ast.BoolOp():
            parts = [_inputs_that_meet(part, constants) for part in condition.values]
            return [frozenset().union(*(ways[0] for ways in parts))] if all(parts) else []
        case ast.MatchOr():
            return list(map(literals, condition.patterns))
        case ast.pattern():
            return [literals(condition)]
        case ast.Compare():
            return _compared_with(condition, constants)
    return []


def _compared_with(comparison: ast.Compare, constants: Constants) -> list[Literals]:
    """A length or the result of arithmetic is no input."""
    left, operator, right = comparison.left, comparison.ops[0], comparison.comparators[0]
    if isinstance(left, ast.BinOp) or last_name(left) == "len":
        return []
    right = constants.get(last_name(right), right)
    if isinstance(operator, ast.In | ast.NotIn):
        values = getattr(right, "elts", [])
    elif isinstance(operator, ast.Eq):
        values = [left, right]
    else:
        return []
    return [literals(value) for value in values if _is_constant(value)]


def _is_constant(node: ast.AST) -> bool:
    return not names_in(node)
