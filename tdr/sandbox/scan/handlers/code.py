"""Interpreters, and the obvious one-liners that they are given."""

import shlex
from itertools import pairwise

from tdr.sandbox.scan import marks
from tdr.sandbox.scan.call import ProgramCall
from tdr.sandbox.scan.handlers.databases import destroys_data
from tdr.sandbox.scan.handlers.network import names_this_machine
from tdr.sandbox.scan.marks import DECODED, FETCHED
from tdr.sandbox.scan.snippets import Snippet, matches_reference, string_literals, up_to

# What functions do, by name, in any language. `Snippet` says how to read these.
_STARTS = """system popen Popen subprocess.run subprocess.call sp.run sp.call ).run ).call check_call check_output
    getoutput shell_exec passthru execute exec execSync execFile execFileSync spawn spawnSync spawnFile spawnFileSync
    exec[lv] exec[lv]p"""
_MATCHES_A_PATTERN = "/.*"  # as in /a/.exec(text)
_DELETES_TREE = "rmtree remove_tree rm rm_r rm_rf rmSync rmdirSync removeSync rimraf removedirs"
_CHANGES_FILE = "os.remove unlink unlinkSync writeFile writeFileSync truncate"
_QUERIES = "execute executescript query exec"
_FETCHES = "urlopen urlretrieve create_connection fetch socket.socket " + " ".join(
    f"{client}.{method}"
    for client in ("requests", "httpx", "http", "https", "axios")
    for method in ("get", "post", "put", "request")
)
_FETCHING_LIBRARIES = "LWP.* Net.HTTP* URI.open*"
_HANDS_OVER_A_TERMINAL = "dup2 pty.spawn"
_EVALUATES = ".exec .eval .Function system Kernel.exec Kernel.eval CORE.exec CORE.eval"
_DECODES = "*b[1368][2456]decode* *decode*64* *base64_decode* *fromhex* *unhexlify* atob Buffer.from*"
_STANDARD_INPUT = "*stdin* *STDIN* *Stdin* <>"
_PLACES_OUTSIDE = "*home* *expanduser* *environ* env *getcwd* cwd"  # in lower case

_ENDLESS_LOOPS = (("while", "True"), ("while", "true"), ("while", "1"), ("while", "fork"), ("iter", "int"))
_TOKENS_IN_A_SMALL_LOOP = 16
_MODULES_THAT_ARE_PROGRAMS = ("pip", "pipx", "uv", "twine", "poetry", "pdm", "hatch", "flit", "sqlite3", "playwright")


def python(call: ProgramCall) -> str | None:
    """Of -c and -m, the first counts."""
    modes = [option for option, _ in call.leading.options if option in ("-c", "-m")]
    if modes[:1] != ["-m"]:
        return interpreter(call)
    module = call.leading.value("-m")
    if module not in _MODULES_THAT_ARE_PROGRAMS:
        return None
    start = [word.endswith(module) for word in call.args].index(True)
    return call.run([module, *call.args[start + 1 :]])


def interpreter(call: ProgramCall) -> str | None:
    return _judge(call, Snippet(_source(call), backticks_run=False))


def interpreter_with_backticks(call: ProgramCall) -> str | None:
    """For a language in which backticks run a shell command."""
    return _judge(call, Snippet(_source(call), backticks_run=True))


def awk(call: ProgramCall) -> None:
    _judge(call, Snippet(call.parsed.first_operand(), backticks_run=False))


def _source(call: ProgramCall) -> str:
    """The code, as far as it is known. Code that was downloaded, or of which nothing is known, is flagged."""
    inline = call.leading.values(call.program.code)
    script = call.leading.first_operand("-")
    if inline:
        source = "\n".join(inline)
    elif script in ("-", "/dev/stdin"):
        source = call.stdin
    else:
        source = call.state.read(script)
    if FETCHED in source or not marks.has_words(source):
        call.state.check_origin(source)
    return source


def _judge(call: ProgramCall, code: Snippet) -> str | None:
    """Gives the mark for the code's output, if it downloads or decodes."""
    _judge_commands(call, code)
    _judge_deletions(call, code)
    _judge_writes(call, code)
    if any(any(map(destroys_data, string_literals(arguments))) for arguments in code.calls(_QUERIES)):
        call.flag("drop-data")
    if _forks_without_end(code):
        call.flag("fork-bomb")
    origin = _origin_of_data(code)
    if origin == FETCHED and not any(map(names_this_machine, string_literals(code.tokens))):
        call.flag("remote-shell" if code.mentions(_HANDS_OVER_A_TERMINAL) else "network")
    if code.mentions(_EVALUATES):
        _judge_evaluation(call, code, origin)
    return origin


def _judge_commands(call: ProgramCall, code: Snippet) -> None:
    """What looks like a command may be none, so only what is surely harmful counts."""
    state = call.state
    for arguments in code.calls(_STARTS, but_not=_MATCHES_A_PATTERN):
        words = string_literals(up_to(arguments, "=", "{"))  # options follow those
        if not words:
            continue
        is_argument_list = len(words) > 1 and " " not in words[0]
        before = len(state.flags)
        with state.subshell():
            call.shell.script(shlex.join(words) if is_argument_list else " ".join(words))
        state.flags[before:] = [flag for flag in state.flags[before:] if flag.verdict != "unknown"]


def _judge_deletions(call: ProgramCall, code: Snippet) -> None:
    for arguments in code.calls(_DELETES_TREE):
        paths = string_literals(up_to(arguments, ","))
        is_outside = any(matches_reference(token.reference.lower(), _PLACES_OUTSIDE) for token in arguments)
        if is_outside or (paths and not call.state.is_removable(paths[0])):
            call.flag("recursive-delete")
        elif not paths:
            call.flag("unbounded")


def _judge_writes(call: ProgramCall, code: Snippet) -> None:
    for arguments in code.calls("open"):
        path, mode, *_ = [*string_literals(arguments), "", ""]
        if set(mode) <= set("rwaxbt+") and set(mode) & set("wax+"):
            call.state.check_change(path)
    for arguments in code.calls(_CHANGES_FILE):
        path, *_ = [*string_literals(arguments), ""]
        call.state.check_change(path)


def _judge_evaluation(call: ProgramCall, code: Snippet, origin: str | None) -> None:
    """Code that evaluates text is taken to evaluate whatever it downloads, decodes or reads."""
    if origin:
        call.state.check_origin(origin)
    elif code.mentions(_STANDARD_INPUT) or code.has_call("*input"):
        call.state.check_origin(call.stdin)


def _origin_of_data(code: Snippet) -> str | None:
    if code.has_call(_FETCHES) or code.mentions(_FETCHING_LIBRARIES):
        return FETCHED
    if code.mentions(_DECODES):
        return DECODED
    return None


def _forks_without_end(code: Snippet) -> bool:
    words = [token.text for token in code.tokens if token.text not in ("(", ")")]
    for at, word in enumerate(words):
        if word != "fork":
            continue
        before = words[max(0, at - _TOKENS_IN_A_SMALL_LOOP) : at]
        is_in_endless_loop = "loop" in before or any(pair in _ENDLESS_LOOPS for pair in pairwise(before))
        if is_in_endless_loop or words[at + 1 : at + 2] == ["while"]:
            return True
    return False
