"""Code that is not mutated, as tests cannot fairly be asked to pin it down: diagnostics, tuning, types, platforms."""

from __future__ import annotations

import ast
from typing import Any

FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
Ancestors = tuple[Any, ...]  # the nodes around one, outermost first

_FIELDS = {"annotation", "returns", "decorator_list", "bases", "type", "type_params", "pattern", "targets"}
_METHODS = {"__repr__", "__del__", "__hash__", "__dir__"}
_BASE_CLASSES = ("Enum", "Protocol", "Migration")
_SWITCHES = ("TYPE_CHECKING", "__name__ ==", "version_info", "sys.platform", "os.name")
# Variables and keyword arguments.
_NAMES = {
    *("__repr__", "__all__", "__version__", "__author__", "__slots__", "__doc__", "__del__", "__match_args__"),
    *("help", "description", "metavar", "prog", "epilog", "doc", "verbose_name"),
    *("encoding", "errors", "stacklevel", "exist_ok", "flush", "daemon", "debug"),
}
# Calls, in lower case.
_CALLS = {"getlogger", "warn", "sleep", "typevar", "paramspec", "newtype", "flush", "close"}
_LOGGERS = {"log", "logger", "logging"}
_LOGGING_CALLS = {"debug", "info", "warning", "error", "exception", "critical", "log", "basicconfig", "setlevel"}
_EXCEPTION_ENDINGS = ("error", "exception", "warning")


def is_in_function(ancestors: Ancestors) -> bool:
    return any(isinstance(node, FUNCTIONS) for node in ancestors)


def is_exempt(node: Any, field: str, ancestors: Ancestors) -> bool:
    """Of a node and all below it. `field` is where its parent holds it."""
    if field in _FIELDS:
        return True
    if isinstance(node, ast.stmt):
        return _is_exempt_statement(node, ancestors)
    if isinstance(node, ast.Call):
        return _is_exempt_call(node)
    if isinstance(node, ast.keyword):  # outside functions these declare fields and options
        return _is_exempt_name(node.arg or "") or not is_in_function(ancestors)
    if field == "test":
        condition = ast.unparse(node)
        return any(switch in condition for switch in _SWITCHES)
    return False


def _is_exempt_statement(node: Any, ancestors: Ancestors) -> bool:
    if isinstance(node, (ast.Assign, ast.AnnAssign)):
        return _is_exempt_assignment(node, ancestors[-1])
    if isinstance(node, ast.Expr):
        value = node.value.value if isinstance(node.value, ast.Await) else node.value
        return isinstance(value, ast.Constant) or is_exempt(value, "value", ancestors)
    if isinstance(node, ast.ClassDef):
        return any(ast.unparse(base).endswith(_BASE_CLASSES) for base in node.bases)
    if isinstance(node, FUNCTIONS):
        return node.name in _METHODS
    if isinstance(node, ast.Raise):
        return "NotImplementedError" in ast.unparse(node)
    return type(node).__name__ in ("Assert", "TypeAlias")  # Python 3.9 has no ast.TypeAlias


def _is_exempt_assignment(node: Any, parent: ast.AST) -> bool:
    name = ast.unparse(node.targets[0] if isinstance(node, ast.Assign) else node.target)
    if name.isidentifier() and name.lower().endswith(("msg", "message")):
        return _is_raised(name, parent)
    is_type_alias = isinstance(node.value, (ast.Subscript, ast.BinOp)) and _is_class_name(name)
    return is_type_alias or _is_exempt_name(name)


def _is_raised(name: str, block: ast.AST) -> bool:
    """Whether a `raise` in the block uses the variable, which is then only the text of an error."""
    raises = [node for node in ast.walk(block) if isinstance(node, ast.Raise)]
    return any(isinstance(node, ast.Name) and node.id == name for each in raises for node in ast.walk(each))


def _is_class_name(name: str) -> bool:
    public = name.removeprefix("_")
    return name.isidentifier() and public[:1].isupper() and public[1:2].islower()


def _is_exempt_name(name: str) -> bool:
    is_logger = name.lstrip("_") in ("log", "logger", "LOG", "LOGGER")
    is_timeout = name.rpartition("_")[2] in ("timeout", "TIMEOUT")
    return name in _NAMES or is_logger or is_timeout


def _is_exempt_call(call: ast.Call) -> bool:
    path, _, name = ast.unparse(call.func).lower().rpartition(".")
    owner = path.rpartition(".")[2]
    if name in _CALLS or (owner.lstrip("_") in _LOGGERS and name in _LOGGING_CALLS):
        return True
    if name.endswith(_EXCEPTION_ENDINGS) and name not in _EXCEPTION_ENDINGS:
        return True
    return (owner, name) == ("stderr", "write") or "file=sys.stderr" in map(ast.unparse, call.keywords)
