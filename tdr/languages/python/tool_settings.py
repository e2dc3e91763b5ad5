"""Which of Python's linters, formatters and type checkers a repository has set up."""

import ast
import re
from collections.abc import Iterable, Iterator

from tdr.documents import Json
from tdr.languages.environments.file_strings import parse_file
from tdr.languages.environments.tables import nested_strings, strings, table_at
from tdr.languages.python.environment.versions import is_from_an_index
from tdr.languages.python.syntax import parse, string_literals
from tdr.languages.shared.tool_settings import ToolSettings

_LISTS_OF_COMMANDS = {".gitlab-ci.yml", "Taskfile.yml"}
SETTINGS_FILES = (
    "/{pyproject.toml,setup.cfg,tox.ini,tox.toml,noxfile.py}",
    "/{,.}{ruff.toml,mypy.ini}",
    "/{scripts,script,bin,ci,tools}/*{check,lint,test,typ,mypy,pyright}*([[:word:]-]){,.sh}",
    "/*{check,lint,test,typ,mypy,pyright}*.sh",
    "/{{,.}{J,j}ustfile,hatch.toml,tasks.py,azure-pipelines.yml,.circleci/config.yml}",
    "/.github/actions/*/action.{yml,yaml}",
    *(f"/{name}" for name in sorted(_LISTS_OF_COMMANDS)),
    "/{.flake8,pyrightconfig.json}",
)
_RUFF_FILES = ("ruff.toml", ".ruff.toml")
_MYPY_FILES = ("mypy.ini", ".mypy.ini")
_TABLES = (".toml", ".ini", ".cfg", ".flake8", ".json")
_KEYS_OF_COMMANDS = ("commands", "scripts", "tasks", "legacy_tox_ini")
_RIVALS = {"flake8": ("ruff",), "black": ("ruff",), "mypy": ("pyright", "ty"), "pyright": ("mypy", "ty")}
_RUFF_FORMAT_COMMAND = re.compile(r"\bruff[ -]format")


def is_in_use(tool: str, settings: ToolSettings) -> bool:
    """Whether the project has set the tool up and still uses it, so that the layer `lint` or `types` runs it."""
    return _has_settings(tool, settings) and not _is_given_up(tool, settings)


def _is_given_up(tool: str, settings: ToolSettings) -> bool:
    """Whether the project's commands and hooks run another tool for that job, and never this one."""
    words = _words_of_commands(settings)
    return tool not in words and not words.isdisjoint(_RIVALS.get(tool, ()))


def is_left_out_of_ci(tool: str, settings: ToolSettings) -> bool:
    """Whether the project has workflows, and neither they nor any other command or hook runs the tool."""
    return settings.has_file(".github/workflows/*") and tool not in _words_of_commands(settings)


def _words_of_commands(settings: ToolSettings) -> set[str]:
    return {word for command in _commands(settings) for word in re.findall(r"\w+", command)}


def _commands(settings: ToolSettings) -> list[str]:
    """Not those that install, nor pyright's `--verifytypes`, which checks no code."""
    scripts = {path: content for path, content in settings.contents.items() if not path.endswith(_TABLES)}
    commands = command_lines(ToolSettings(scripts))
    for path in scripts.keys() & _LISTS_OF_COMMANDS:
        commands += "\n".join(nested_strings(parse_file(path, settings.text(path)))).splitlines()
    for path in settings.contents.keys() - scripts.keys():
        commands += _commands_in_tables(parse_file(path, settings.text(path)))
    return [command for command in checking_commands(commands) if "--verifytypes" not in command.split()]


def checking_commands(lines: Iterable[str]) -> list[str]:
    """Each command of the lines, less those that install."""
    commands = [command for line in lines for command in re.split(r"&&|[|;]", line)]
    return [command for command in commands if "install" not in command.split()]


def _commands_in_tables(data: object) -> Iterator[str]:
    for key, value in table_at(data).items():
        if key not in _KEYS_OF_COMMANDS:
            yield from _commands_in_tables(value)
        elif isinstance(value, list):
            yield from (" ".join(nested_strings(command)) for command in value)
        else:
            yield from "\n".join(nested_strings(value)).splitlines()


def _has_settings(tool: str, settings: ToolSettings) -> bool:
    in_pyproject = tool in _pyproject_tools(settings)
    match tool:
        case "ruff":
            return in_pyproject or settings.has_file(*_RUFF_FILES)
        case "black":
            return in_pyproject
        case "flake8":
            return settings.has_file(".flake8") or tool in settings.ini("setup.cfg") | settings.ini("tox.ini")
        case "mypy":
            in_setup_cfg = any(section.startswith(tool) for section in settings.ini("setup.cfg"))
            return in_pyproject or in_setup_cfg or settings.has_file(*_MYPY_FILES)
        case "pyright":
            return in_pyproject or settings.has_file("pyrightconfig.json")
    return False


def uses_ruff(settings: ToolSettings) -> bool:
    return is_in_use("ruff", settings) or settings.has_hook("ruff", "ruff-check")


def uses_black(settings: ToolSettings) -> bool:
    return is_in_use("black", settings) or settings.has_hook("black")


def uses_ruff_format(settings: ToolSettings) -> bool:
    ruffs = _ruff_tables(settings)
    has_a_table = any(isinstance(ruff.get("format"), dict) for ruff in ruffs)  # a string there is a style of output
    return has_a_table or any(map(_RUFF_FORMAT_COMMAND.search, command_lines(settings)))


def pinned_packages(tool: str, settings: ToolSettings) -> list[str]:
    """The tool as pre-commit installs it, with its plugins and stubs, or as ruff's own settings demand it."""
    version = settings.hook_version(tool)
    if version:
        further = [line for hook in settings.hooks(tool) for line in strings(hook.get("additional_dependencies"))]
        return [f"{tool}=={version}", *filter(is_from_an_index, further)]
    for ruff in _ruff_tables(settings):
        versions = str(ruff.get("required-version", ""))
        if tool == "ruff" and versions:
            return [f"ruff=={versions}" if versions[0].isdigit() else f"ruff{versions}"]
    return []


def _ruff_tables(settings: ToolSettings) -> list[Json]:
    return [table_at(_pyproject_tools(settings), "ruff"), *map(settings.toml, _RUFF_FILES)]


def command_lines(settings: ToolSettings) -> list[str]:
    """The lines in which to look for a command."""
    lines = []
    for path, content in settings.contents.items():
        module = parse(content) if path == "noxfile.py" else None
        if module:
            lines += _commands_in_noxfile(module)
        else:
            lines += settings.lines_of(path)
    return lines


def _commands_in_noxfile(module: ast.Module) -> list[str]:
    """Each string alone, and those of one `session.run(...)` as a command. Other lists name sessions or packages."""
    commands = string_literals(module)
    for node in ast.walk(module):
        match node:
            case ast.Call(func=ast.Attribute(attr="run" | "run_always" | "run_install")):
                commands.append(" ".join(string_literals(node)))
    return commands


def mypy_names_its_files(settings: ToolSettings) -> bool:
    options = set(table_at(_pyproject_tools(settings), "mypy"))
    for path in (*_MYPY_FILES, "setup.cfg"):
        options.update(settings.ini(path).get("mypy", {}))
    return not options.isdisjoint(("files", "packages", "modules"))


def _pyproject_tools(settings: ToolSettings) -> Json:
    return table_at(settings.toml("pyproject.toml"), "tool")
