"""Which runner has a repository's tests.

What is read here only describes the project. What runs is always the package's own script.
"""

from posixpath import basename

from tdr.languages.javascript.files import JAVASCRIPT
from tdr.languages.javascript.running.kinds import NODE, UNREAD, VITEST, runner_among
from tdr.languages.javascript.running.package import Package
from tdr.languages.javascript.running.runner import NodeRunner
from tdr.languages.parts.runner import Listing, RunnerFinder
from tdr.languages.paths import is_run_unasked
from tdr.languages.results import Cause


class NodeRunnerFinder(RunnerFinder):
    @property
    def markers(self) -> tuple[str, ...]:
        return ("package.json",)

    @property
    def advice(self) -> str:
        return 'For Playwright: {"test": "PLAYWRIGHT_JUNIT_OUTPUT_FILE={report} playwright test --reporter=junit"}.'

    def find(self, listing: Listing) -> NodeRunner | None:
        """By the `test` script, or else by the dependencies and the files' names."""
        if "package.json" not in listing.paths and not any(map(_is_found_unasked, listing.paths)):
            return None
        package = Package.read(listing.markers.get("package.json", b"{}"), listing.paths)
        has_script = "test" in package.scripts
        kind = runner_among(package.programs("test")) or _installed_runner(package, listing)
        if package.words("test") & UNREAD or (not has_script and not kind and package.dependencies & UNREAD):
            return None
        return NodeRunner(kind or NODE, package.manager if has_script else "")

    def cause_of(self, message: str) -> Cause:
        if "Cannot find module" in message or "Cannot find package" in message:
            return Cause.MISSING_MODULE
        return Cause.OTHER


def _is_found_unasked(path: str) -> bool:
    """Whether a runner that is given no paths takes this file for a test."""
    folders = path.split("/")[:-1]
    if not path.endswith(JAVASCRIPT) or "node_modules" in folders:
        return False
    return is_run_unasked(path)


def _installed_runner(package: Package, listing: Listing) -> str:
    if any(basename(path).startswith("vitest.config.") for path in listing.paths):
        return VITEST
    return runner_among(package.dependencies)
