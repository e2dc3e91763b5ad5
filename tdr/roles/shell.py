"""The one way that a model's or a task's command runs: scanned first, then in the sandbox."""

import asyncio
from collections.abc import Collection
from dataclasses import dataclass, field

from tdr.languages.environments.environment import Environment
from tdr.models.meter import Meter
from tdr.sandbox import CommandKilled, ProcessResult, kills
from tdr.sandbox.network import refusals
from tdr.sandbox.scan import Flag, scan
from tdr.text import clip
from tdr.workspace.tree import Tree

OUTPUT_CHARACTERS = 10_000
_ENDINGS = {
    "timeout": "stopped at the time limit",
    "memory": "stopped at the memory limit",
    "disk": "stopped at the disk limit; delete the large files that it left",
}
_HOW_TO_ASK = 'Do without it, or reply "BLOCKED: " and why, and a person will be asked.'


class CommandRefused(Exception):
    """The command did not run. The message is for the model: the `reason`, and any advice."""

    def __init__(self, reason: str, advice: str = "") -> None:
        super().__init__(f"{reason}\n{advice}".rstrip("\n"))
        self.reason = reason


@dataclass
class ScannedShell:
    environment: Environment
    tree: Tree
    meter: Meter
    confined: bool  # the sandbox isolates a command, so one that the scan cannot read may run
    network: bool = False
    approved: Collection[str] = ()  # exact commands that a person allowed
    asked: list[str] = field(default_factory=list)  # collects the commands that only lacked an approval

    async def run(self, command: str, seconds: float | None = None) -> tuple[bool, str]:
        """Whether it succeeded, and its output with how it ended. Raises CommandRefused."""
        excused = await self._scan(command)
        network = self.network or any(flag.verdict == "ask" for flag in excused)
        result, notes = await self._once(command, network, seconds), ""
        for _ in range(kills.TRIES - 1):
            if result.killed:
                notes += "[killed part-way, and run again]\n"
                result = await self._once(command, network, seconds)
        return result.ok, notes + _describe(result)

    async def _scan(self, command: str) -> list[Flag]:
        """The flags that a person's approval excuses. Raises CommandRefused if the command may not run."""
        judgement = await asyncio.to_thread(scan, command)
        flags = [flag for flag in judgement.flags if not self._allows(flag)]
        denied = judgement.verdict == "deny"
        if not denied and (not flags or command in self.approved):
            return flags
        rules = [flag.rule for flag in flags]
        await self.meter.emit("security_scan_failed", command=command, verdict=judgement.verdict, flags=rules)
        if denied:
            raise CommandRefused(f"Not run: denied. {judgement.reason}")
        self.asked.append(command)
        raise CommandRefused(f"Not run: it needs a person's approval. {judgement.reason}", _HOW_TO_ASK)

    def _allows(self, flag: Flag) -> bool:
        if flag.rule == "network" and self.network:
            return True
        return flag.verdict == "allow" or (flag.verdict == "unknown" and self.confined)

    async def _once(self, command: str, network: bool, seconds: float | None) -> ProcessResult:
        """A kill is dealt with here: to repeat the whole step would pay for the conversation twice."""
        try:
            return await self.environment.run(["bash", "-c", command], self.tree, network=network, seconds=seconds)
        except CommandKilled as killed:
            return killed.result


def _describe(result: ProcessResult) -> str:
    lines = [clip(result.output, OUTPUT_CHARACTERS).rstrip()]
    if result.refused:
        lines.append(f"{refusals.describe_refusals(result.refused)} Only a person can do that.")
    ending = _ENDINGS[result.ended] if result.ended else f"exit {result.status}"
    return "\n".join([*lines, f"[{ending}]"]).lstrip("\n")
