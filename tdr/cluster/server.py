"""Reaching the Temporal server."""

import asyncio
import logging
import os
import shlex
import time
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Self

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.failure.v1 import Failure
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.converter import DataConverter, DefaultFailureConverter, PayloadConverter
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RetryConfig, RPCError, TLSConfig

from tdr.errors import EnvironmentFault, InputError
from tdr.redaction import learn_file, mark_secret, redact
from tdr.text import one_line

ANSWER_SECONDS = 8
OUTAGE_SECONDS = 60  # a call rides out this much, so a server's restart costs no work
_FILES = ("tls_ca", "tls_cert", "tls_key")
_POLL_SECONDS = 120  # a worker that lives renews its poll each minute


class Unreachable(EnvironmentFault):
    """The server does not answer, or refuses this client."""


class RedactedFailures(DefaultFailureConverter):
    """An exception that ends an activity is the one text that goes into the history unencrypted."""

    def to_failure(self, exception: BaseException, payload_converter: PayloadConverter, failure: Failure) -> None:
        super().to_failure(exception, payload_converter, failure)  # which calls this method for each cause
        failure.message, failure.stack_trace = redact(failure.message), redact(failure.stack_trace)


@dataclass(frozen=True, kw_only=True)
class TemporalServer:
    """The `cluster` setting; `schemas/tdr.json` gives each key's meaning."""

    address: str
    namespace: str = "default"
    queue: str = "tdr"
    heartbeat_seconds: float = 30
    remote: str = "origin"
    api_key_env: str = ""
    tls: bool | None = None  # None: on if a key or any other TLS setting is given
    tls_ca: str = ""
    tls_cert: str = ""
    tls_key: str = ""
    tls_server_name: str = ""

    @classmethod
    def parse(cls, keys: Mapping[str, Any], folder: Path) -> Self:
        """Files are relative to `folder`."""
        known = {key: value for key, value in keys.items() if key in cls.__dataclass_fields__}
        for key in _FILES:
            if keys.get(key):
                known[key] = str(folder / os.path.expanduser(keys[key]))
        server = cls(**known)
        host, _, port = server.address.rpartition(":")
        if not (host and port.isdecimal()) or any(mark in host for mark in "/@ "):
            raise InputError("The cluster's address must be host:port, such as temporal.example.org:7233.")
        if bool(server.tls_cert) != bool(server.tls_key):
            raise InputError("The cluster's tls_cert and tls_key go together. Give both files, or neither.")
        return server

    @property
    def command(self) -> str:
        """The one that starts a worker."""
        words = ["tdr", "worker", "--address", self.address]
        for name in ("namespace", "queue", "api_key_env", *_FILES, "tls_server_name"):
            value = getattr(self, name)
            if value != getattr(TemporalServer, name):
                words += [f"--{name.replace('_', '-')}", value]
        if self.tls is not None:
            words.append("--tls" if self.tls else "--no-tls")
        return shlex.join(words)

    async def require_workers(self, client: Client) -> None:
        if not await self._has_workers(client):
            raise EnvironmentFault(f"No worker is polling {self.address}. Start one: {self.command}")

    async def connect(self) -> Client:
        """A client that the server has answered, in this namespace."""
        mark_secret(self.api_key_env)
        learn_file(Path(self.tls_key), "the cluster's tls_key")
        key = os.environ.get(self.api_key_env, "").strip() or None
        if self.api_key_env and not key:
            raise InputError(f"{self.api_key_env} should hold the cluster's API key, but is not set. Export it.")
        retry = RetryConfig(max_interval_millis=1000, max_elapsed_time_millis=OUTAGE_SECONDS * 1000, max_retries=0)
        options: dict[str, Any] = {"api_key": key, "tls": self._tls(), "retry_config": retry, "runtime": _runtime()}
        options["data_converter"] = DataConverter(failure_converter_class=RedactedFailures)
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                client = await Client.connect(self.address, namespace=self.namespace, **options)
        except (RuntimeError, ValueError, TimeoutError) as error:
            raise self.unreachable(error) from None
        await self._has_workers(client)
        return client

    def _tls(self) -> TLSConfig | bool:
        ca, cert, key = map(_read_tls_file, (self.tls_ca, self.tls_cert, self.tls_key))
        wanted = self.tls
        if wanted is None:
            wanted = bool(ca or cert or self.tls_server_name or self.api_key_env)
        return wanted and TLSConfig(ca, self.tls_server_name or None, cert, key)

    async def _has_workers(self, client: Client) -> bool:
        """Whether any, busy or idle, has polled lately. Raises Unreachable."""
        request = DescribeTaskQueueRequest(
            namespace=self.namespace,
            task_queue=TaskQueue(name=self.queue),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
        )
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                answer = await client.workflow_service.describe_task_queue(request)
        except (RPCError, TimeoutError) as error:
            raise self.unreachable(error) from None
        return any(time.time() - poller.last_access_time.seconds < _POLL_SECONDS for poller in answer.pollers)

    def unreachable(self, error: BaseException) -> Unreachable:
        cause = "connection refused" if "ConnectionRefused" in str(error) else one_line(redact(str(error)), 300)
        return Unreachable(
            f"The Temporal server at {self.address} cannot be used ({cause or 'no answer'}). "
            "Start it, or mend the cluster's address, namespace, TLS or key."
        )


def _read_tls_file(name: str) -> bytes | None:
    try:
        return Path(name).read_bytes() if name else None
    except OSError as error:
        raise InputError(f"The cluster's TLS file {error.filename} cannot be read: {error.strerror}.") from None


@cache
def _runtime() -> Runtime:
    """One that keeps the SDK's own log off the terminal: what goes wrong is told as events."""
    logging.getLogger("temporalio").setLevel(logging.ERROR)
    return Runtime(telemetry=TelemetryConfig(logging=None))
