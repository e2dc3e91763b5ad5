"""One command as a rule sees it.

Words, pipes and files are all plain strings. Where the content cannot be known, a private-use character stands in for
it and says where it came from, so that `curl` is still seen behind any chain of variables, pipes and files.
"""

from dataclasses import dataclass
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tdr.sandbox.scan.shell import Shell

UNKNOWN, FETCHED, DECODED = MARKS = "\ue000\ue001\ue002"


def marks(*texts: str) -> str:
    """What stands in for unknown text made from these."""
    return UNKNOWN + "".join(mark for mark in (FETCHED, DECODED) if any(mark in text for text in texts))


def known(text: str) -> bool:
    return not any(mark in text for mark in MARKS)


@dataclass(frozen=True)
class Arguments:
    options: list[tuple[str, str]]  # with their values; -rf is -r and -f
    operands: list[str]

    def values(self, names: str) -> list[str]:
        """The values of the options with any of these space-separated names. A long option may be abbreviated."""
        wanted = names.split()
        return [
            value
            for option, value in self.options
            if option in wanted or (option.startswith("--") and any(name.startswith(option) for name in wanted))
        ]

    def has(self, names: str) -> bool:
        return bool(self.values(names))


@dataclass(frozen=True)
class Command:
    name: str  # in lower case, without its folder or version
    args: list[str]
    stdin: str
    shell: "Shell"

    def parse(self, valued: str = "", *, stop: bool = False) -> Arguments:
        """Read as getopt does. `valued` names the options that take a value; `stop` ends at the first operand."""
        takes, rest, parsed = valued.split(), iter(self.args), Arguments([], [])
        for word in rest:
            if word == "--":
                parsed.operands.extend(rest)
            elif word.startswith("--") or word in takes:
                name, equals, value = word.partition("=")
                parsed.options.append((name, next(rest, "") if name in takes and not equals else value))
            elif word.startswith("-") and word != "-":
                for end, letter in enumerate(word[1:], 2):
                    if f"-{letter}" in takes:
                        parsed.options.append((f"-{letter}", word[end:] or next(rest, "")))
                        break
                    parsed.options.append((f"-{letter}", ""))
            else:
                parsed.operands.extend([word, *rest] if stop else [word])
        return parsed

    def flag(self, rule: str) -> None:
        self.shell.flag(rule)

    def run(self, argv: list[str]) -> str:
        """Judge the command that this one starts, and give its output."""
        return self.shell.run(argv, self.stdin)

    def inputs(self) -> list[str]:
        """Standard input, and what the script itself put into the files that are named."""
        return [self.stdin, *filter(None, map(self.shell.read, self.args))]
