"""A repository with a home and a scripted model server, driven through the real command line."""

import asyncio
import contextlib
import io
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from unittest import mock

from tdr import events
from tdr.cli import main
from tdr.home import Home
from tdr.sandbox import Sandbox
from tdr.service.working_home import WorkingHome
from tests.support.repos import CALC, git
from tests.support.waiting import Process
from tests.support.waiting import until as until

DOUBLE = "def double(n):\n    return n * 2\n"
DOUBLE_TEST = (
    "from double import double\n\n\ndef test_doubles():\n    assert double(4) == 8\n    assert double(-3) == -6\n"
)
SPEC = {
    "verdict": "approve",
    "instructions": "Write double(n) in double.py.",
    "scenarios": [{"name": "doubles", "given": "double(4)", "expect": "8"}],
}
PASS = {"verdict": "pass", "feedback": "It does what was asked."}


def files(contents, prose=""):
    """A `files`-style reply."""
    return "".join(f"{path}\n````\n{text}````\n\n" for path, text in contents.items()) + prose


def feature(name, factor=2):
    """An honest change: a new module with its test."""
    test = f"from {name} import times\n\n\ndef test_{name}():\n    assert times(5) == {5 * factor}\n"
    return {f"{name}.py": f"def times(n):\n    return n * {factor}\n", f"tests/test_{name}.py": test}


@dataclass
class Ran:
    status: int
    out: str
    err: str

    text = property(lambda self: self.out + self.err)
    json = property(lambda self: json.loads(self.out))


def cli(*args, stdin=b""):
    """Run `tdr` in this process, which spares each test the import of litellm."""
    out, err, status = io.StringIO(), io.StringIO(), 0
    with (
        mock.patch.object(sys, "argv", ["tdr", *map(str, args)]),
        mock.patch.object(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin))),
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as end:
            status = end.code or 0
    return Ran(status, out.getvalue(), err.getvalue())


def _confines_network():
    with ThreadPoolExecutor(1) as pool:  # a test may be running a loop of its own
        return pool.submit(asyncio.run, Sandbox.open()).result().confines_network


def _agreed(item):
    return item | {"hosts": ["*"]} if "command" in item else item


class Rig:
    calc = CALC

    def __init__(self, repo, server):
        self.repo, self.server, self.home = repo, server, Home(repo / ".tdr")
        self.processes = []
        self.home.create()
        self.models(server.models(price={"input": 1, "output": 1}))

    def models(self, data):
        """Where the sandbox cannot confine the network, command agents are given the user's agreement."""
        if '"command"' in json.dumps(data) and not _confines_network():
            data = json.loads(json.dumps(data), object_hook=_agreed)
        self.home.models_file.write_text(json.dumps(data))

    def settings(self, **keys):
        self.home.settings_file.write_text(json.dumps(keys))

    def project(self):
        return WorkingHome(self.home)

    def task(self, stem="task-001", **fields):
        """Write a task file; a field given as None is left out."""
        data = {"title": "Add double(n)", "flow": "simplified", "kind": "feature"} | fields
        scratch = self.home.tasks / f".{stem}"
        scratch.write_text(json.dumps({key: value for key, value in data.items() if value is not None}))
        return scratch.rename(self.home.tasks / f"{stem}.json")

    def script_full(self, **steps):
        """Script an honest run of the full flow; any step can be given other replies."""
        honest = {"spec": SPEC, "tests": files({"tests/test_double.py": DOUBLE_TEST}), "audit": PASS}
        for step, replies in (honest | {"code": files({"double.py": DOUBLE})} | steps).items():
            self.server.script(step, replies)

    def cli(self, *args, **options):
        return cli("--home", self.home.root, *args, **options)

    def spawn(self, *args, **options):
        """Start `tdr` as a process of its own. It is killed at the end of the test."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        argv = [sys.executable, "-m", "tdr", "--home", str(self.home.root), *args]
        self.processes.append(Process(argv, **pipes | options))
        return self.processes[-1]

    def close(self):
        for process in self.processes:
            process.kill()
            process.wait()

    def read(self, stem="task-001"):
        return json.loads((self.home.tasks / f"{stem}.json").read_bytes())

    def status(self, stem="task-001"):
        return self.read(stem).get("status", "pending")

    def page(self, name, stem="task-001"):
        return (self.home.logs / stem / name).read_text()

    def events(self, name=None):
        return [event for event, _ in events.read(self.home.events) if name in (None, event["event"])]

    def landed(self):
        """The task ids in the trailers of `tdr/accepted`, oldest first."""
        log = git(self.repo, "log", "--reverse", "--branches=tdr/*", "--format=%(trailers:key=TDR-Task,valueonly)")
        return log.split()

    def accepted(self, path):
        return git(self.repo, "show", f"tdr/accepted:{path}")
