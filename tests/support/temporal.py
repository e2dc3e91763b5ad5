"""A real Temporal development server on loopback, and `tdr worker` processes for it."""

import asyncio
import json
import os
import secrets
import signal
import socket
import subprocess
import sys

from tdr.home import cache_dir
from tests.support.waiting import Process, until

KEY_NAME, KEY = "WORKER_ONLY_API_KEY", "kept-on-the-worker-0123456789"
EXPORTED = {"GATEWAY_PASS": "short-pass", "KEYCLOAK_URL": "https://login.example.org"}
KEYS = {KEY_NAME: KEY} | EXPORTED


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def recorded(address, since):
    """The history of every workflow that started since then, with its payloads as the server stores them."""
    from temporalio.client import Client

    async def read():
        client = await Client.connect(address)
        listed = [one async for one in client.list_workflows(f"StartTime >= '{since.isoformat()}'")]
        histories = [await client.get_workflow_handle(one.id, run_id=one.run_id).fetch_history() for one in listed]
        return b"".join(event.SerializeToString() for history in histories for event in history.events)

    return asyncio.run(read())


class Temporal:
    """Its state is in a file, so it survives `kill` and `start`."""

    def __init__(self, folder):
        self.folder, self.port = folder, free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.start()

    def start(self):
        argv = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(self.port)]
        with (self.folder / "temporal.log").open("ab") as log:
            argv += ["--db-filename", self.folder / "temporal.db"]
            self.process = subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        probe = ["temporal", "operator", "namespace", "describe", "-n", "default", "--address", self.address]
        until(lambda: subprocess.run(probe, capture_output=True).returncode == 0)

    def kill(self):
        self.process.kill()
        self.process.wait()


class Workers:
    """Workers on a queue of their own. Each has keys that the coordinator lacks, and a cache of its own."""

    def __init__(self, address, folder):
        self.address, self.folder, self.queue = address, folder, f"test-{secrets.token_hex(4)}"
        self.processes = {}

    def setting(self, **keys):
        return {"address": self.address, "queue": self.queue} | keys

    def need(self, count):
        """Have exactly this many polling."""
        self.processes = {pid: process for pid, process in self.processes.items() if process.poll() is None}
        for pid in list(self.processes)[count:]:
            self.kill(pid)
        for _ in range(count - len(self.processes)):
            folder = self.folder / secrets.token_hex(4)
            folder.mkdir()
            (folder / "keys").write_text(f"{KEY_NAME}={KEY}\n")
            (downloads := cache_dir() / "downloads").mkdir(parents=True, exist_ok=True)
            (folder / "downloads").symlink_to(downloads)
            argv = [sys.executable, "-m", "tdr", "worker", "--address", self.address, "--queue", self.queue]
            with (folder / "log").open("wb") as log:
                pipes = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
                process = Process(
                    [*argv, "--env-file", "keys"],
                    cwd=folder,
                    env=os.environ | EXPORTED | {"TDR_CACHE": str(folder)},
                    **pipes,
                )
            process.log, self.processes[process.pid] = folder / "log", process
        for pid, process in self.processes.items():
            until(lambda: "is polling" in self.log(pid) or process.poll() is not None, 120)  # noqa: B023
            assert process.poll() is None, self.log(pid)
        return self

    def log(self, pid):
        return self.processes[pid].log.read_text()

    def signal(self, pid, number):
        self.processes[pid].send_signal(number)

    def kill(self, pid):
        self.signal(pid, signal.SIGKILL)
        self.processes.pop(pid).wait()

    def close(self):
        for pid in list(self.processes):
            self.kill(pid)

    def workflows(self, query):
        argv = ["temporal", "workflow", "list", "--address", self.address, "--query", query, "--output", "json"]
        return json.loads(subprocess.run(argv, check=True, capture_output=True).stdout)

    def has_timed_out(self):
        """Whether the server has given up on the running job's first try. Only a job has a limit on its tries."""
        for workflow in self.workflows(f"TaskQueue='{self.queue}' and ExecutionStatus='Running'"):
            argv = ["temporal", "workflow", "describe", "--address", self.address, "--output", "json"]
            argv += ["--workflow-id", workflow["execution"]["workflowId"]]
            about = json.loads(subprocess.run(argv, check=True, capture_output=True).stdout)
            if any(each.get("maximumAttempts") and each["attempt"] > 1 for each in about.get("pendingActivities", ())):
                return True
        return False
