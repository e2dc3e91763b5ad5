"""Line coverage of a few files, by test, in this process and those that it starts."""

from __future__ import annotations

import os
import sys
from typing import Any

import coverage

_SETTINGS = """[run]
data_file = {folder}/coverage
parallel = true
sigterm = true
core = ctrace
{patch}
concurrency = thread,multiprocessing
disable_warnings = no-data-collected,module-not-measured,already-imported,no-ctracer,couldnt-parse
include =
    {files}
[report]
exclude_lines = (?!)
"""
_SPAWNS = {"subprocess.Popen", "os.system", "os.fork", "os.posix_spawn", "os.exec"}


class Measure:
    def __init__(self, request: dict[str, Any]) -> None:
        self.files = {path: os.path.realpath(path) for path in request["cover"]}
        self.spawns: set[str] = set()
        folder = os.path.dirname(request["report"])
        patterns = ("".join("?" if letter in "[]*$,#\n" else letter for letter in file) for file in self.files.values())
        patch = "patch = _exit" if coverage.version_info >= (7, 10) else ""
        with open(f"{folder}/coveragerc", "w", encoding="utf-8") as file:
            file.write(_SETTINGS.format(folder=folder, patch=patch, files="\n    ".join(patterns)))
        os.mkdir(f"{folder}/site")
        with open(f"{folder}/site/sitecustomize.py", "w") as file:
            file.write("try:\n import coverage\nexcept ImportError:\n pass\nelse:\n coverage.process_startup()\n")
        os.environ["COVERAGE_PROCESS_START"] = f"{folder}/coveragerc"
        os.environ["PYTHONPATH"] = os.pathsep.join(filter(None, [f"{folder}/site", os.environ.get("PYTHONPATH")]))
        self.coverage = coverage.Coverage(config_file=f"{folder}/coveragerc")
        self.coverage.start()
        sys.addaudithook(lambda event, _: self.spawns.add(event) if event in _SPAWNS else None)

    def switch(self, test: str) -> None:
        self.coverage.switch_context(test)

    def finish(self) -> dict[str, Any]:
        self.coverage.stop()
        self.coverage.save()
        self.coverage.combine()
        found = {}
        numbers: dict[str, int] = {}  # of tests, whose ids are too long to repeat for each line
        for path, file in self.files.items():
            try:
                _, statements, _, missed, _ = self.coverage.analysis2(file)
            except Exception:  # not Python that this interpreter reads
                continue
            contexts = self.coverage.get_data().contexts_by_lineno(file)
            tests = {line: [numbers.setdefault(test, len(numbers)) for test in ids] for line, ids in contexts.items()}
            found[path] = {"ran": sorted(set(statements) - set(missed)), "missed": missed, "tests": tests}
        return {
            "coverage": found,
            "contexts": list(numbers),
            "subprocesses": bool(self.spawns),
            "coverage_version": coverage.__version__,
        }
