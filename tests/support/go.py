"""Go projects, and the real toolchain for them."""

import asyncio
import os
import shutil
from pathlib import Path

import pytest

from tdr.languages.results import RunRequest
from tests.support.layers import changed, runs_of

MODULE = {"go.mod": "module example.invalid/calc\n\ngo 1.21\n"}
CALC = "package calc\n\nfunc Add(a, b int) int {\n\treturn a + b\n}\n"
TEST_ADD = 'func TestAdd(t *testing.T) {\n\tif Add(2, 3) != 5 {\n\t\tt.Error("wrong")\n\t}\n}\n'


def go_tests(body, *imports, package="calc"):
    lines = "".join(f'\t"{path}"\n' for path in sorted(("testing", *imports)))
    return f"package {package}\n\nimport (\n{lines})\n\n{body}"


PROJECT = {**MODULE, "calc.go": CALC, "calc_test.go": go_tests(TEST_ADD)}


@pytest.fixture
def go(monkeypatch, tmp_path):
    """Puts Go on PATH, with none of the user's settings or modules, and no proxy."""
    for_ci = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "tdr-ci/go/bin")
    if not shutil.which("go"):
        monkeypatch.setenv("PATH", f"{os.environ['PATH']}{os.pathsep}{for_ci}")
    if not shutil.which("go"):
        pytest.skip("Go is not installed")
    monkeypatch.setenv("GOENV", str(tmp_path / "no-settings"))
    monkeypatch.setenv("GOMODCACHE", str(tmp_path / "users-modules"))
    monkeypatch.setenv("GOPROXY", "off")
    monkeypatch.setenv("GOSUMDB", "off")


def run_go(folder, base, change={}, **request):  # noqa: B006
    """The run of the candidate's tests."""

    async def work():
        runs = await runs_of(changed(folder, base, change))
        return await runs.run(runs.change.candidate, RunRequest(**request))

    return asyncio.run(work())


def outcomes(run):
    return {test: result.outcome for test, result in run.tests.items()}
