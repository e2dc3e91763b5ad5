"""Whether the tests used another copy of a changed module or script than the tree's."""

from __future__ import annotations

import os
import shutil
import sys
from typing import Any


class Origins:
    def __init__(self, request: dict[str, Any]) -> None:
        self.root = os.getcwd() + "/"
        self.modules = [name for names in request["origins"].values() for name in names]
        self.scripts = {os.path.basename(path) for path in request["scripts"]}
        self.started: set[str] = set()
        if self.scripts:
            sys.addaudithook(self._note_start)

    def _note_start(self, event: str, arguments: Any) -> None:
        """The program may be the script, an interpreter that is given it, or a shell."""
        if event != "subprocess.Popen":
            return
        _, words, folder, variables = arguments
        words = [os.fsdecode(word) for word in words] if isinstance(words, (list, tuple)) else []
        program = words[:1]
        if len(words) > 2 and words[1] == "-c":
            program = words[2].split()[:1]
        for word in [*program, *filter(os.path.isabs, words[1:2])]:
            if os.path.basename(word) in self.scripts:
                named = os.path.join(os.fsdecode(folder or "."), word)
                found = named if "/" in word else shutil.which(word, path=(variables or os.environ).get("PATH"))
                self.started.add(os.path.realpath(found or named))

    def outside(self) -> list[str]:
        files = {name: getattr(sys.modules.get(name), "__dict__", {}).get("__file__") for name in self.modules}
        files.update({os.path.basename(file): file for file in self.started if _is_python_script(file)})
        return [f"{name} from {file}" for name, file in files.items() if file and not self._in_tree(file)]

    def _in_tree(self, file: str) -> bool:
        return os.path.realpath(file).startswith(self.root)


def _is_python_script(file: str) -> bool:
    try:
        with open(file, "rb") as script:
            first = script.readline(300)
    except OSError:
        return False
    return first.startswith(b"#!") and b"python" in first
