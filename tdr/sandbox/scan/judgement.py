"""What the scan can say: each rule's verdict, and its words to the model."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from typing import Any, Literal, Self

from tdr.text import one_line

Verdict = Literal["allow", "ask", "unknown", "deny"]

MAX_CHARACTERS = 100_000
# `ask` outranks `unknown`: a sandbox that isolates runs `unknown`, and no `git push` may ride along with that.
_GRAVEST_FIRST: tuple[Verdict, ...] = ("deny", "ask", "unknown", "allow")

MESSAGES: dict[Verdict, dict[str, str]] = {
    "deny": {
        "recursive-delete": "It deletes recursively, and not on a literal path inside the tree. Name each folder by "
        "its relative path, with no variable, `..` or bare `*`, as in `rm -rf build`.",
        "system-write": "It changes or deletes the machine's or the user's files. Use relative paths inside the tree.",
        "disk-write": "It writes to a disk or formats one. Write to an ordinary file inside the tree.",
        "permissions": "It changes owners or modes recursively outside the tree. Name a relative path inside it.",
        "drop-data": "It destroys a database's data. Let the tests create and discard a scratch database.",
        "fork-bomb": "It starts processes without end. Start a fixed number and wait for them.",
        "download-and-run": "It runs downloaded code that nobody has read. Use the tools that are installed.",
        "decode-and-run": "It runs encoded text that cannot be read beforehand. Write the commands out plainly.",
        "remote-shell": "It hands a shell to a network connection. Run the commands directly.",
        "privilege": "It asks for another user's rights. Run it as the current user, inside the tree.",
        "forced-push": "It overwrites or deletes a remote's history. Leave pushing out: TDR lands accepted work.",
        "system-control": "It stops or reconfigures the machine, or its infrastructure. Leave that to a person.",
        "kill-all": "It ends processes that the task did not start. End your own by id, as in `kill $!`.",
        "too-large": f"It is over the scan's limit of {MAX_CHARACTERS:,} characters. Split it into smaller scripts.",
        "too-complex": "It nests or expands too far to be judged. Write it as plain commands, one after another.",
    },
    "ask": {
        "network": "It uses the network, which needs approval. Work with what is installed, or say what is missing.",
        "publish": "It publishes outside the tree, which needs approval. Leave it out: TDR lands accepted work.",
    },
    "unknown": {
        "syntax": "It could not be parsed as shell. Check its quotes and brackets, or use simpler commands.",
        "computed": "What it runs is only known at run time. Write the program and its arguments out.",
        "unrecognised": "The scan does not know this program. Use a common tool, or a script inside the tree.",
        "unbounded": "The scan cannot tell what it would discard or end. Name the exact files or process ids.",
    },
}
_VERDICT_OF = {rule: verdict for verdict, messages in MESSAGES.items() for rule in messages}


class TooComplex(Exception):
    """The script expands to more text, or takes longer to parse, than the scan allows."""


@dataclass(frozen=True)
class Flag:
    verdict: Verdict
    rule: str
    message: str  # why, and what to do instead
    command: str  # as the script spells it, on one line

    @classmethod
    def of(cls, rule: str, command: str) -> Self:
        verdict = _VERDICT_OF[rule]
        return cls(verdict, rule, MESSAGES[verdict][rule], one_line(command[:2000], 200))


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict  # the gravest of the flags'
    flags: tuple[Flag, ...] = ()  # gravest first

    @classmethod
    def of(cls, flags: Iterable[Flag]) -> Self:
        ranked = sorted(dict.fromkeys(flags), key=lambda flag: _GRAVEST_FIRST.index(flag.verdict))
        return cls(ranked[0].verdict if ranked else "allow", tuple(ranked))

    @property
    def reason(self) -> str:
        """For the model: a line for each of the first flags that decided. Empty for `allow`."""
        deciding = [flag for flag in self.flags if flag.verdict == self.verdict]
        return "\n".join(f"`{flag.command}` ({flag.rule}): {flag.message}" for flag in deciding[:5])

    def as_json(self) -> dict[str, Any]:
        return {"verdict": self.verdict, "flags": [asdict(flag) for flag in self.flags]}
