"""The one way that a model's or a task's command runs: scanned first, then in the sandbox."""

from collections.abc import Collection
from dataclasses import dataclass, field

from tdr.languages.environments.environment import Environment
from tdr.models.caller import Meter
from tdr.sandbox import CommandKilled, ProcessResult, kills
from tdr.sandbox.network import refusals
from tdr.text import clip
from tdr.workspace.tree import Tree

OUTPUT_CHARACTERS = 10_000
_ENDINGS = {
    "timeout": "stopped at the time limit",
    "memory": "stopped at the memory limit",
    "disk": "stopped at the disk limit; delete the large files that it left",
}


class Refused(Exception):
    """The command did not run. The message tells the model why."""


@dataclass
class Shell:
    environment: Environment
    tree: Tree
    meter: Meter
    confined: bool  # whether the sandbox is a full one
    network: bool = False
    approved: Collection[str] = ()  # exact commands that a person allowed
    asked: list[str] = field(default_factory=list)  # commands that only lacked an approval

    async def run(self, command: str, seconds: float | None = None) -> tuple[bool, str]:
        """Whether it succeeded, and its output with how it ended."""
        from tdr.sandbox.scan import scan

        judgement = scan(command)
        approved = command in self.approved
        lacking = [
            flag
            for flag in judgement.flags
            if not (flag.verdict == "allow" or (flag.verdict == "unknown" and self.confined))
            and not (flag.rule == "network" and self.network)
        ]
        if judgement.verdict == "deny" or (lacking and not approved):
            rules = [flag.rule for flag in lacking]
            await self.meter.emit("security_scan_failed", command=command, verdict=judgement.verdict, flags=rules)
            if judgement.verdict == "deny":
                raise Refused(f"Not run: denied. {judgement.reason}")
            self.asked.append(command)
            raise Refused(
                f"Not run: it needs a person's approval. {judgement.reason}\n"
                'Do without it, or reply "BLOCKED: " and why, and a person will be asked.'
            )
        network = self.network or (approved and any(flag.verdict == "ask" for flag in lacking))
        notes = ""
        result = await self._once(command, network, seconds)
        for _ in range(kills.TRIES - 1):
            if result.killed:
                notes += "[killed part-way, and run again]\n"
                result = await self._once(command, network, seconds)
        refused = f"\n{refusals.describe(result.refused)} Only a person can do that." if result.refused else ""
        how = _ENDINGS[result.ended] if result.ended else f"exit {result.status}"
        return result.ok, notes + f"{clip(result.output, OUTPUT_CHARACTERS).rstrip()}{refused}\n[{how}]".lstrip("\n")

    async def _once(self, command: str, network: bool, seconds: float | None) -> ProcessResult:
        """A kill is dealt with here: to repeat the whole step would pay for the conversation twice."""
        try:
            return await self.environment.run(["bash", "-c", command], self.tree, network=network, seconds=seconds)
        except CommandKilled as killed:
            return killed.result
