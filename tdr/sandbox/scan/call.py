"""One command as a handler sees it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

from tdr.sandbox.scan import arguments, marks
from tdr.sandbox.scan.arguments import ParsedArguments
from tdr.sandbox.scan.state import ScriptState
from tdr.sandbox.scan.table import KnownProgram


class ShellJudge(Protocol):
    """Judges what a command starts in its turn. Each method takes the standard input, and gives the output."""

    @property
    def state(self) -> ScriptState: ...

    def run(self, argv: list[str], stdin: str) -> str: ...

    def script(self, text: str, stdin: str = "") -> str: ...


@dataclass(frozen=True)
class ProgramCall:
    program: KnownProgram
    args: list[str]
    stdin: str
    shell: ShellJudge

    @property
    def state(self) -> ScriptState:
        return self.shell.state

    @cached_property
    def parsed(self) -> ParsedArguments:
        """With options anywhere among the operands."""
        return arguments.parse_options(self.args, self._valued)

    @cached_property
    def leading(self) -> ParsedArguments:
        """With options up to the first operand, as a program reads them that passes the rest on."""
        return arguments.parse_options(self.args, self._valued, stop_at_operand=True)

    @property
    def _valued(self) -> str:
        return f"{self.program.valued} {self.program.code}"

    def flag(self, rule: str) -> None:
        self.state.flag(rule)

    def run(self, argv: list[str]) -> str:
        """Judge a command that this one starts, and give its output."""
        return self.shell.run(argv, self.stdin)

    def evaluate(self, script: str) -> str:
        """Judge shell code that this one runs, and give its output."""
        self.state.check_origin(script)
        came_on_stdin = script == self.stdin
        return self.shell.script(script, "" if came_on_stdin else self.stdin)

    def inputs(self) -> list[str]:
        """Standard input, and what the script itself put into the files that are named."""
        return [self.stdin, *filter(None, map(self.state.read, self.args))]

    def unknown_output(self) -> str:
        return marks.made_from(*self.inputs())
