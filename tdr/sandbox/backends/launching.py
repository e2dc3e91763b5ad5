"""TDR's side of `launcher.py`, the first process of the backends that need no other program."""

import marshal
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tdr.sandbox.backends.backend import SandboxLayout, SandboxProcess

_LAUNCHER = Path(__file__).with_name("launcher.py")


@contextmanager
def with_launcher(layout: SandboxLayout, *, landlock: bool, namespaces: bool) -> Iterator[SandboxProcess]:
    root = layout.scratch / "root"
    root.mkdir()
    plan = {  # the fields of `launcher._Plan`
        "argv": layout.argv,
        "env": dict(layout.env),
        "folder": layout.folder,
        "mounts": [tuple(mount) for mount in layout.mounts],
        "links": dict(layout.links),
        "network": layout.shares_network,
        "landlock": landlock,
        "root": str(root) if namespaces else "",
        "user": layout.user,
    }
    plan_file = layout.scratch / "plan"
    plan_file.write_bytes(marshal.dumps(plan))
    lifeline, our_end = os.pipe()  # the launcher sees it close when TDR dies
    with open(lifeline, "rb"), open(our_end, "wb"), plan_file.open("rb") as opened_plan:
        handles = [opened_plan.fileno(), lifeline]
        argv = [sys.executable, "-IS", "-Xutf8", str(_LAUNCHER), *map(str, handles)]
        yield SandboxProcess(argv, handles)
