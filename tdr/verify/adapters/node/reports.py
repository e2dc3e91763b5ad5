"""From either runner's report to a Run."""

import json
import re
from collections import Counter
from pathlib import Path

from tdr.documents import Json
from tdr.text import clip, plain
from tdr.verify.adapters.base import read_left
from tdr.verify.runs import Case, Outcome, Run
from tdr.workspace.tree import Tree


def read_rows(report: Path, vitest: bool) -> list[Json] | None:
    """In the shape of `reporter.mjs`; a row with no name is about a whole file. None if the report is not whole."""
    try:
        if not vitest:
            *rows, last = map(json.loads, read_left(report).splitlines())
            return rows if last["end"] else None
        rows = []
        for file in json.loads(read_left(report))["testResults"]:
            tests = file["assertionResults"]
            rows += [
                {
                    "file": file["name"],
                    "name": " > ".join(filter(None, [*test["ancestorTitles"], test["title"]])),
                    "line": (test.get("location") or {}).get("line", 0),
                    "status": test["status"],
                    "message": "".join((test.get("failureMessages") or [])[:1]).split("\n    at ")[0][:2000],
                }
                for test in tests
            ]
            if file["status"] == "failed" and (file["message"] or all(test["status"] != "failed" for test in tests)):
                rows.append({"file": file["name"], "name": "", "status": "failed", "message": file["message"]})
        return rows
    except (ValueError, KeyError, TypeError):
        return None


def to_run(rows: list[Json], tree: Tree, files: dict[str, str], canary: str, output: str) -> Run:
    tests, errors, canaries, seen = dict[str, Case](), dict[str, Case](), list[str](), Counter[str]()
    ended, ran = set[str](), set[str]()
    for row in rows:
        row["file"] = row["file"].removeprefix(f"{tree.path}/")
    for row in rows:
        path, message = row["file"], plain(row["message"]).replace(f"{tree.path}/", "")
        ran.add(path)
        if canary and row["name"].endswith(canary):
            canaries.append(row["status"])
            ended.add(path)
        elif row["name"]:
            seen[test := f"{path}::{row['name']}"] += 1
            outcome: Outcome = (
                row["status"] if row["status"] in ("passed", "failed") and not row.get("excused") else "skipped"
            )
            is_property = "fast-check" in files.get(path, "") and _is_property(row, rows, files[path])
            case = Case(outcome, path, message, re.split(r"\W", message)[0], is_property)
            tests[test if seen[test] == 1 else f"{test} ({seen[test]})"] = case
        elif row["status"] == "failed":
            said = re.search(r"^# (\w*Error\b.*)", output, re.MULTILINE)
            message = said[1] if said and message.endswith("test failed") else message
            errors[path] = Case("error", path, message, re.split(r"\W", message)[0])
    if unhandled := re.search(r"Vitest caught \d+ unhandled error.*", output, re.DOTALL):
        errors["(unhandled errors)"] = Case("error", "", clip(unhandled[0], 1000))
    exits = {path for path in ran & files.keys() if "process.exit" in files[path]}
    for path in (ended | exits if canary else ran) - errors.keys() - {case.file for case in tests.values()}:
        tests[f"{path}::(file)"] = Case("passed", path)  # a plain script of assertions
    cut = sorted(ran.intersection(files) - ended - exits - errors.keys()) if canary else []
    broken = f"{cut[0]} ended before its last test ran" if cut else ""
    if "passed" in canaries:
        broken = "a planted test that must fail passed: the runner or its assertions were altered"
    return Run(command="", tests=tests, errors=errors, broken=broken, canary="failed" in canaries and not broken)


def _is_property(row: Json, rows: list[Json], source: str) -> bool:
    """Whether the lines from this test to the next call fast-check."""
    later = [other["line"] for other in rows if other["file"] == row["file"] and other.get("line", 0) > row["line"]]
    body = "\n".join(source.split("\n")[max(row["line"] - 1, 0) : min(later, default=10**9) - 1])
    return bool(re.search(r"\.prop\(|roperty\(\s*(fc\.|\w+\()", body))
