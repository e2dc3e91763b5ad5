"""A whole language in one file. A source line is `name value`; a test's line demands the same of the source."""

from dataclasses import dataclass

from tdr.languages.language import Files, Language
from tdr.languages.parts.runner import RunnerFinder, TestRunner
from tdr.languages.results import TestResult, TestRun

_RUN_TESTS = """
for file in tests/*.toy; do
  while read -r line; do
    if cat ./*.toy | grep -qxF "$line"; then echo "passed $file $line"; else echo "failed $file $line"; fi
  done < "$file"
done
"""


@dataclass(frozen=True)
class ToyRunner(TestRunner):
    name = "toytest"
    command = _RUN_TESTS

    async def run(self, environment, tree, request):
        result = await environment.run(["sh", "-c", self.command], tree)
        tests = {}
        for line in result.output.splitlines():
            outcome, file, name, value = line.split()
            tests[f"{file}::{name}"] = TestResult(outcome, file, f"{name} must be {value}")
        return TestRun(command=self.name, tests=tests)


class ToyFinder(RunnerFinder):
    def find(self, listing):
        return ToyRunner() if any(path.endswith(".toy") for path in listing.paths) else None


LANGUAGE = Language(name="toy", files=Files(suffixes=(".toy",)), runners=ToyFinder())
