"""Rules for code in other languages: the obvious one-liners, and statements given to a database client."""

import re
import shlex
from itertools import dropwhile

from tdr.sandbox.scan import files, syntax
from tdr.sandbox.scan.command import DECODED, FETCHED, UNKNOWN, Command
from tdr.sandbox.scan.network import LOOPBACK

# No possessive group here: Debian 12's Python 3.11.2 matches those wrongly.
_STRING = re.compile(r"""(?s)('{3}|"{3}|['"`])((?:\\.|(?!\1)[^\\])*)(?:\1|\\?\Z)|(?<!\S)(?:#|//)[^\n]*""")
_SLOT = re.compile(r"\$?\{\w+\}|%s")
# These see code in which each string literal is replaced by its number, as §0.
_ARGUMENTS = r"\b\s*(?:\(|(?=§))\s*([^;\n)]{0,400})"
_STARTS = re.compile(
    r"(?<!/\.)\b(?:system|[pP]open|(?:subprocess|sp|\))\.(?:run|call)|check_call|check_output|getoutput|shell_exec|passthru|execute"
    rf"|(?:exec|spawn)(?:File)?(?:Sync)?|exec[lv]p?){_ARGUMENTS}"
)
_DELETES = re.compile(rf"\b(?:rmtree|remove_tree|rm_rf?|rmSync|rmdirSync|removeSync|rimraf|rm|removedirs){_ARGUMENTS}")
_WRITES = re.compile(rf"\b(open|os\.remove|unlink(?:Sync)?|writeFile(?:Sync)?|truncate){_ARGUMENTS}")
_QUERIES = re.compile(rf"\b(?:execute(?:script)?|query|exec){_ARGUMENTS}")
_FETCHES = re.compile(
    r"\b(?:urlopen|urlretrieve|create_connection|fetch|(?:requests|httpx|https?|axios)\.(?:get|post|put|request))\s*\("
    r"|\bLWP::|\bNet::HTTP|\bURI\.open|\bsocket\.socket\("
)
_EVALUATES = re.compile(r"(?<![.\w])(?:exec|eval|Function)\b|\bsystem\b")
_DECODES = re.compile(r"b(?:16|32|64|85)decode|decode_?(?:base)?64|base64_decode|fromhex|unhexlify|atob|Buffer\.from")
_FORKS = re.compile(r"(?s)\bfork\b[() ]*while\b|\b(?:while\W*(?:True|true|1|fork)|loop|iter\(int)\b.{0,40}\bfork\b")
_HOME = re.compile(r"(?i)home|expanduser|environ|\benv\b|getcwd|\bcwd\b")
_TOOLS = ("pip", "pipx", "uv", "twine", "poetry", "pdm", "hatch", "flit", "sqlite3", "playwright")  # for python -m

CLIENTS = "psql pgcli mysql mariadb sqlite duckdb sqlcmd sqlplus clickhouse-client cqlsh mongo mongosh redis-cli"
_SQL_TEXT = re.compile(r"(?s)'[^']*'|/\*(?!!).*?(?:\*/|$)|--(?:\s[^\n]*|$)")
_DROPS = re.compile(
    r"(?i)\bdrop\s+(?:table|database|schema|keyspace|owned)\b|\btruncate\s+[\w\"`\ue000]|\bflush(?:all|db)\b"
    r"|\.drop(?:Database)?\s*\(|\bdelete\s+from\s+[\w.\"`]+\s*(?:;|$)"
)


def interpreter(command: Command) -> str | None:
    python = command.name in ("python", "pypy", "py")
    inline = "-c" if python else "-r" if command.name == "php" else "-e -E --eval"
    inline += " -p --print" * (command.name == "node")
    parsed = command.parse(f"{inline} -m -W -X -r --require --import" + " -I -M" * (not python), stop=True)
    if python and [option for option, _ in parsed.options if option in ("-c", "-m")][:1] == ["-m"]:
        module = parsed.values("-m")[0]
        start = next(at for at, word in enumerate(command.args) if word.endswith(module))
        return command.shell.run([module, *command.args[start + 1 :]], command.stdin) if module in _TOOLS else None
    codes = parsed.values(inline)
    if codes == ["e"]:  # node -pe
        codes = parsed.operands[:1]
    if not codes:
        script = next(iter(parsed.operands), "-")
        codes = [command.stdin if script in ("-", "/dev/stdin") else command.shell.read(script) or ""]
    source = "\n".join(codes)
    if FETCHED in source or not re.search(r"\w", source):
        command.shell.vet(source)
    return _judge_code(command, source)


def awk(command: Command) -> None:
    for program in command.parse("-F -v -f").operands[:1]:
        _judge_code(command, program)


def _judge_code(command: Command, source: str) -> str | None:
    shell, strings = command.shell, list[str]()

    def lift(found: re.Match[str]) -> str:
        if not found[1]:
            return ""
        strings.append(_SLOT.sub(UNKNOWN, syntax.unescape(found[2])))
        runs = found[1] == "`" and command.name in ("perl", "ruby", "php")
        return f"system(§{len(strings) - 1})" if runs else f"§{len(strings) - 1} "

    def literals(arguments: str) -> list[str]:
        return [strings[int(number)] for number in re.findall(r"§(\d+)", arguments)]

    code = _STRING.sub(lift, source.replace("§", ""))
    for number in re.findall(r"§(\d+)\s*\+\s*[a-zA-Z_]", code):
        strings[int(number)] += UNKNOWN
    for arguments in _STARTS.findall(code):
        if words := literals(re.split(r"\w=|\{", arguments)[0]):
            with shell.subshell():
                before = len(shell.flags)
                shell.script(shlex.join(words) if len(words) > 1 and " " not in words[0] else " ".join(words))
                shell.flags[before:] = [flag for flag in shell.flags[before:] if flag.verdict != "unknown"]
    for arguments in _DELETES.findall(code):
        paths = literals(arguments.partition(",")[0])
        if _HOME.search(arguments) or not all(files.removable(shell, path) for path in paths[:1]):
            command.flag("recursive-delete")
        elif not paths:
            command.flag("unbounded")
    for function, arguments in _WRITES.findall(code):
        path, mode, *_ = *literals(arguments), "", ""
        if function != "open" or re.fullmatch(r"[wax]b?\+?|r\+b?|rb\+", mode):
            files.guard(shell, path)
    if any(_drops(text) for arguments in _QUERIES.findall(code) for text in literals(arguments)):
        command.flag("drop-data")
    if _FORKS.search(code):
        command.flag("fork-bomb")
    fetches = _FETCHES.search(code)
    if fetches and not any(map(LOOPBACK.match, strings)):
        command.flag("remote-shell" if re.search(r"\bdup2\b|pty\.spawn", code) else "network")
    origin = FETCHED if fetches else DECODED if _DECODES.search(code) else None
    if _EVALUATES.search(code):
        shell.vet(origin or (command.stdin if re.search(r"(?i)stdin|input\(|<>", code) else ""))
    return origin


def database(command: Command) -> None:
    """Statements may be an argument, joined to their option, on standard input, or in a file the script wrote."""
    statements = [re.sub(r"^--[\w-]+=|^-[a-zA-Z]", "", word) for word in command.args]
    if any(map(_drops, [*statements, *command.inputs()])):
        command.flag("drop-data")
    if not all(LOOPBACK.match(host) or host[:1] == "/" for host in command.parse("-h --host").values("-h --host")):
        command.flag("network")
    if any(re.match(r"\w+://[^/]", word) and not LOOPBACK.match(word) for word in command.args):
        command.flag("network")
    for text in (*statements, command.stdin):
        for script in re.findall(r"(?m)^(?:\.shell|\.system|\\!) (.*)", text):
            command.shell.script(script)


def container(command: Command) -> None:
    """A database client or a shell that is started in a container reaches real data all the same."""
    inner = [*CLIENTS.split(), "sqlite3", "sh", "bash", "rm"]
    if {"exec", "run"} & set(command.args):
        command.run(list(dropwhile(lambda word: word not in inner, command.args)))


def _drops(sql: str) -> bool:
    return bool(_DROPS.search(_SQL_TEXT.sub(" ", sql)))
