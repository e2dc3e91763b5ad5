"""Edits of vendored modules by hand. `go` does not check those, and `go mod vendor` undoes them."""

import posixpath
from collections.abc import Sequence
from dataclasses import dataclass

from tdr.encoding import decode
from tdr.languages.go.modules import VENDORED
from tdr.languages.shared.check_tool import CheckTool, Complaint, ToolOutput, ToolRunner

_EDITED = "the file is edited, though its module's version is the same. Leave vendored code as its authors wrote it."


@dataclass(frozen=True, kw_only=True)
class _VendorCheck(CheckTool):
    """It runs nothing."""

    async def run(self, runner: ToolRunner, commit: str, paths: Sequence[str] | None) -> ToolOutput:
        mirror, base = runner.change.mirror, runner.change.base
        if commit == base:
            return ToolOutput()
        old, new = [decode((await mirror.read_many(each, [VENDORED])).get(VENDORED, b"")) for each in (base, commit)]
        return ToolOutput([Complaint(path, 1, _EDITED) for path in edited_by_hand(paths or (), old, new)])


def edited_by_hand(paths: Sequence[str], old_list: str, new_list: str) -> list[str]:
    """Those of the changed paths whose package both texts of modules.txt take from the same release."""
    unchanged = {folder for folder, _ in _releases(old_list).items() & _releases(new_list).items()}
    return [path for path in paths if posixpath.dirname(path) in unchanged]


def _releases(listing: str) -> dict[str, str]:
    """The line of each package's module, by the package's folder. One that a folder replaces has no release."""
    releases, module = {}, ""
    for line in listing.splitlines():
        if line.startswith("# "):
            module = "" if line.partition(" => ")[2].startswith((".", "/")) else line
        elif module and not line.startswith("#"):
            releases[f"vendor/{line}"] = module
    return releases


VENDOR_CHECK = _VendorCheck(
    name="go mod vendor", argv=(), shown=f"compared with {VENDORED}", read=lambda _: [], doubtful=True
)
