"""What happens in the sandbox before the command: it waits for its network, then starts its services.

Start-up has stages, and a shell script reports the end of each with a NUL on standard output. Stage 0 is the sandbox
itself, and stage N is service number N.
"""

import os
import shlex
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from tdr.encoding import decode
from tdr.errors import EnvironmentFault
from tdr.sandbox.network.link import Attach
from tdr.sandbox.process import NotStarted
from tdr.settings import Service
from tdr.text import clip, one_line, plain

_SANDBOX_SECONDS = 60
_LOG_BYTES = 3000  # shown from the end of each log of a service that failed
_END_OF_STAGE = r"printf '\0'"


@dataclass(frozen=True)
class Startup:
    home: Path  # the run's
    services: Sequence[Service]
    attach_network: Attach | None
    folder: Path | None = None  # in which the command starts, if that is not where the services do

    @property
    def stage_seconds(self) -> list[float]:
        return [_SANDBOX_SECONDS, *(service.seconds for service in self.services)]

    def then(self, command: list[str]) -> list[str]:
        """The arguments of a shell that goes through the stages, and then becomes the command."""
        lines = [_END_OF_STAGE]
        if self.attach_network:
            pipe = shlex.quote(str(self._network_pipe))
            # With a writer of its own the pipe opens at once, also if TDR has gone.
            lines.append(f"(exec 8<>{pipe} <{pipe}; exec 8<&-; read -r _) || exit 1")
        for number, service in enumerate(self.services, 1):
            lines += _starting(service, shlex.quote(f"{self.home}/.service-{number}"))
        if self.folder:
            lines.append(f"cd {shlex.quote(str(self.folder))} || exit 1")
        lines.append('exec "$@"')
        return ["/bin/sh", "-c", "\n".join(lines), "sh", *command]

    def hold_for_network(self, stack: ExitStack) -> Attach | None:
        """Make the pipe on which the script waits. Gives what attaches the network and then lets the script go on."""
        attach = self.attach_network
        if not attach:
            return None
        os.mkfifo(self._network_pipe)
        pipe = os.open(self._network_pipe, os.O_RDWR)
        stack.callback(os.close, pipe)

        async def attach_and_release(pid: int) -> None:
            await attach(pid)
            os.write(pipe, b"\n")

        return attach_and_release

    def fault(self, failure: NotStarted, level: str) -> EnvironmentFault:
        result = failure.result
        if failure.stage == 0:
            cause = one_line(result.output + result.errors, 400) or result.ended or f"status {result.status}"
            return sandbox_fault(level, cause)
        service = self.services[failure.stage - 1]
        what = {
            None: "failed to start",
            "timeout": f"was not ready after {service.seconds:g} s",
            "memory": "passed the memory limit",
            "disk": "passed the disk limit",
        }
        logs = [self.home / f".service-{failure.stage}.{kind}" for kind in ("log", "ready")]
        output = plain("".join(map(_end_of, logs))).strip()
        return EnvironmentFault(
            f"The service `{one_line(service.command, 200)}` {what[result.ended]}:\n"
            f"{clip(output, 4000) or '(no output)'}\n"
            'Mend "services" in config/tdr.json, then check it with: tdr doctor'
        )

    @property
    def _network_pipe(self) -> Path:
        return self.home / ".hold"


def sandbox_fault(level: str, cause: object) -> EnvironmentFault:
    return EnvironmentFault(f"The sandbox ({level}) did not start: {cause}.")


def _starting(service: Service, stem: str) -> list[str]:
    """Lines that start a service and wait until it is ready. The names of its files begin with `stem`."""
    start = f"/bin/sh -c {shlex.quote(service.command)}"
    ready = f"/bin/sh -c {shlex.quote(service.ready or 'sleep 0.2')}"
    return [
        f"( ({start} || : >{stem}.failed) >{stem}.log 2>&1 </dev/null & )",  # so it is no child of the command's
        f"until {ready} >{stem}.ready 2>&1 </dev/null || [ -e {stem}.failed ]; do sleep 0.05; done",
        f"[ -e {stem}.failed ] && exit 1; {_END_OF_STAGE}",
    ]


def _end_of(log: Path) -> str:
    """Never through a link, which the service may have made to lead out of the sandbox."""
    if log.is_symlink() or not log.is_file():
        return ""
    with log.open("rb") as file:
        file.seek(max(0, log.stat().st_size - _LOG_BYTES))
        return decode(file.read())
