"""The ways of running `tsc`. It succeeds on files that it never read, so it is always asked which it did read."""

import json
import posixpath
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from tdr.documents import JsonDialect, parse_json
from tdr.encoding import decode
from tdr.errors import InputError
from tdr.findings import Unavailable
from tdr.languages.environments.tables import table_at
from tdr.languages.javascript.check_tool import NpmTool
from tdr.languages.shared.check_tool import CheckTool, Complaint
from tdr.sandbox import ProcessResult
from tdr.text import one_line, plain

_ERROR = re.compile(r"^(?:(.+?)(?:\((\d+),\d+\):|:(\d+):\d+ -) )?error (TS\d+: .*)", re.MULTILINE)
_NO_FILES = ("TS18002:", "TS18003:")
# After an error of syntax or in its settings, tsc checks no types at all.
_SYNTAX_ERROR = re.compile(r"TS(100\d|101[0-2]|1109|1110|112[4-8]|113[1-8]|1146|116[01]|1185|143[45]|17002|17008):")
_LIST_FILES = "--import=data:text/javascript,/tsc([.]js)*$/.test(process.argv[1])&&process.argv.push('--listFiles')"


@dataclass(frozen=True, kw_only=True)
class _Tsc(NpmTool):
    may_stop: bool = False  # on packages that the change does not touch, or where it touches no TypeScript

    def review_old(self, old: list[Complaint], new: list[Complaint]) -> list[Complaint]:
        # Settings with no files are no fault of the change, and `tsc_on_left_out` checks what they leave out.
        old = [complaint for complaint in old if not complaint.message.startswith(_NO_FILES)]
        if old and not new and not self.may_stop and all(map(_stops_checking, old)):
            raise Unavailable(
                f"tsc stops before it checks any type, on the base too: {old[0].path}:{old[0].line}: "
                f'{one_line(old[0].message, 300)}\nMend that, or list the layer under "waive".'
            )
        return old


def tsc_by_script(manager: str, name: str) -> CheckTool:
    """A script of package.json that runs it."""
    shown = f"{manager} run {name}"
    return _tool(f'NODE_OPTIONS="$NODE_OPTIONS {_LIST_FILES}" {shown}', shown)


def tsc_on_project(config: str, content: bytes) -> _Tsc:
    """Only `--build` follows references. What it emits goes into a disposable tree."""
    arguments = ["--project", f"./{config}", "--noEmit", "--emitDeclarationOnly", "false"]
    if has_references(config, content):
        arguments = ["--build", f"./{config}", "--force"]
    return _tsc(posixpath.dirname(config), *arguments)


def tsc_on_plain_javascript(config: str, content: bytes) -> CheckTool:
    """Such settings often serve only an editor. If they stop it on the base too, the files count as not checked."""
    return replace(tsc_on_project(config, content), may_stop=True, files_read=_files_checked)


def tsc_on_dependants(configs: Mapping[str, bytes]) -> CheckTool:
    """All in one tree, so that what they import is built once."""
    tools = [tsc_on_project(config, content) for config, content in configs.items()]
    command = "".join(f"{shlex.join(tool.argv)} || failed=1\n" for tool in tools) + "exit ${failed:-0}"
    shown = "; ".join(tool.shown for tool in tools)
    return replace(_tool(command, shown), follows_imports_in=tuple(map(posixpath.dirname, configs)), may_stop=True)


def tsc_on_left_out(config: str, paths: Sequence[str]) -> CheckTool:
    """Sources that no settings include, under the options of the nearest. The base may lack some of them."""
    folder = posixpath.dirname(config)
    settings = {
        "extends": "./tsconfig.json",
        "compilerOptions": {
            "noEmit": True,
            "emitDeclarationOnly": False,
            "composite": False,
            "rootDir": "/",
            "skipLibCheck": True,
        },
        "files": [],
        "exclude": [],
        "include": [posixpath.relpath(path, folder or ".") for path in paths],
    }
    own = "./" + posixpath.join(folder, "tsconfig.left-out.json")
    write = f"printf %s {shlex.quote(json.dumps(settings))} >{shlex.quote(own)} && "
    advice = f" {config} leaves this file out, so it was checked by itself."
    return replace(_tsc(folder, "--project", own, before=write), advice=advice, doubtful=True)


def has_references(config: str, content: bytes) -> bool:
    try:
        return bool(table_at(parse_json(decode(content), config, JsonDialect.COMMENTS)).get("references"))
    except InputError:  # tsc will say what is wrong with it
        return False


def _tsc(folder: str, *arguments: str, before: str = "") -> _Tsc:
    """With the folder's own compiler, if it has one."""
    shown = shlex.join(["tsc", *arguments])
    own = shlex.quote(posixpath.join(folder, "node_modules/.bin"))
    return _tool(f'{before}PATH="$PWD"/{own}:"$PATH" {shown} --listFiles --pretty false', shown, folder)


def _tool(command: str, shown: str, folder: str = "") -> _Tsc:
    return _Tsc(
        name="tsc",
        package="npm:typescript@5",  # later ones refuse settings that older projects have
        follows_imports_in=(folder,),
        argv=("sh", "-c", command),
        shown=shown,
        statuses=(0, 1, 2),
        read=_read_errors,
        files_read=_files_read,
    )


def _read_errors(output: str) -> list[Complaint]:
    errors = []
    for path, line, pretty_line, message in _ERROR.findall(plain(output)):
        errors.append(Complaint(path or "tsconfig.json", int(line or pretty_line or 1), message))
    return errors


def _files_read(result: ProcessResult, given: Sequence[str]) -> Sequence[str]:
    return [line for line in result.output.splitlines() if line.startswith("/") and "/node_modules/" not in line]


def _files_checked(result: ProcessResult, given: Sequence[str]) -> Sequence[str]:
    errors = _read_errors(result.output)
    return [] if errors and all(map(_stops_checking, errors)) else _files_read(result, given)


def _stops_checking(complaint: Complaint) -> bool:
    return complaint.path.endswith(".json") or bool(_SYNTAX_ERROR.match(complaint.message))
