"""Following a call into the targets and scripts that the repository defines."""

import shlex
from collections.abc import Iterable, Sequence

from tdr.languages.python.project_command import justfile, makefile, named_scripts
from tdr.languages.python.project_command.programs import read_program, without_python
from tdr.languages.python.project_command.shell import is_shell_script, read_shell
from tdr.languages.python.project_command.steps import Recipe, Scope, Step, Unreadable
from tdr.languages.python.project_command.tox import find_tox, runs_default_commands
from tdr.languages.python.project_command.wrappers import unwrap

_CANNOT_BE_READ = (Unreadable, ValueError, RecursionError)
_NEUTRAL_MAKE_OPTIONS = ("-s", "-j", "--silent", "--no-print-directory")


def read_steps(text: str, scope: Scope) -> list[Step]:
    """Shell text as steps; as one step, if it cannot be read."""
    try:
        return read_shell(text, scope, _read_call)
    except _CANNOT_BE_READ:
        return [scope.as_written("sh", "-c", text)]


def _read_call(words: list[str], scope: Scope) -> list[Step]:
    """One call as steps; as one step, if what it calls cannot be read."""
    words, scope = unwrap(words, scope)
    if not words:
        return []
    if scope.folder != "." and scope.locate(words[0]) not in scope.files:  # only the root's targets are known
        return read_program(words, scope)
    try:
        return _follow(words, scope)
    except _CANNOT_BE_READ:
        return [scope.as_written(*words)]


def _follow(words: list[str], scope: Scope) -> list[Step]:
    match without_python(words):
        case ["make", *arguments]:
            return _read_make(arguments, scope)
        case ["just", name]:
            return _read_recipes(justfile.recipes(scope.first_text(justfile.NAMES), name), scope)
        case ["tox", *arguments] if runs_default_commands(arguments):
            return _read_tox(scope)
        case ["pdm" | "hatch" as tool, "run", name, *more] | ["poe" as tool, name, *more]:
            return _read_recipes(named_scripts.recipes(tool, name, scope), scope, more)
        case ["pdm", name, *more] if name in named_scripts.scripts_of("pdm", scope):
            return _read_recipes(named_scripts.recipes("pdm", name, scope), scope, more)
        case ["hatch", "test"] if not named_scripts.hatch_environment("hatch-test", scope):
            return read_program(["pytest"], scope)
        case ["npm" | "pnpm" | "yarn", "run", name] | ["npm" | "pnpm" | "yarn", "test" as name]:
            return _read_recipes(named_scripts.recipes("npm", name, scope), scope)
        case ["sh" | "bash", "-c", text]:
            return read_steps(text, scope.inner())
        case ["sh" | "bash", script, *more] | [script, *more] if is_shell_script(scope.locate(script), scope):
            return read_shell(scope.text(scope.locate(script)), scope.inner(), _read_call, [script, *more])
    return read_program(words, scope)


def _read_recipes(given: Iterable[Recipe], scope: Scope, more: Sequence[str] = ()) -> list[Step]:
    """`more` are arguments for the last recipe."""
    recipes = list(given)
    if more and recipes:
        last = recipes.pop()
        recipes.append(Recipe(f"{last.text} {shlex.join(more)}", last.variables))
    return [step for recipe in recipes for step in read_steps(recipe.text, scope.inner(recipe.variables))]


def _read_tox(scope: Scope) -> list[Step]:
    tox = find_tox(scope)
    if not tox:
        raise Unreadable
    return _read_recipes(tox.recipes(scope), scope)


def _read_make(arguments: list[str], scope: Scope) -> list[Step]:
    targets, overrides = [], {}
    for word in arguments:
        name, equals, value = word.partition("=")
        if word.rstrip("0123456789") in _NEUTRAL_MAKE_OPTIONS:
            continue
        if word.startswith("-"):
            raise Unreadable
        if equals:
            overrides[name] = value
        else:
            targets.append(word)
    return _read_recipes(makefile.recipes(scope.first_text(makefile.NAMES), targets, overrides, scope), scope)
