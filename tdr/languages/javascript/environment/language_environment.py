"""What Node adds to a test environment: the `node_modules` folders that are linked into each tree."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from tdr.errors import InputError
from tdr.languages.environments.language_environment import LanguageEnvironment, ProcessAccess, words_said_absent
from tdr.languages.javascript.environment.installed import NodeModules
from tdr.languages.javascript.environment.links import LocalPackage, link_modules
from tdr.languages.javascript.environment.toolchain import NodeToolchain
from tdr.languages.javascript.package_json import PREFIX
from tdr.workspace.mirror import TreeEntry
from tdr.workspace.tree import Tree

_MISSING_PACKAGE = re.compile(
    r"(?:(?:Cannot|Could not) (?:find|resolve) (?:module|package|dependency)|Failed to (?:resolve import|load url))"
    r" ['\"`]?((?:@[\w.-]+/)?[\w.-]+)"
)
_IN_PACKAGE = re.compile(r"node_modules/((?:@[\w.-]+/)?\w[\w.-]*)/")
# A task runner must run each task, in this process's family and with its variables, and never replay an older result.
_VARIABLES = {
    "npm_config_update_notifier": "false",
    "TURBO_FORCE": "true",
    "TURBO_ENV_MODE": "loose",
    "TURBO_TELEMETRY_DISABLED": "1",
    "NX_SKIP_NX_CACHE": "true",
    "NX_DAEMON": "false",
    "NX_NO_CLOUD": "true",
}


@dataclass(frozen=True, kw_only=True)
class NodeEnvironment(LanguageEnvironment):
    modules: NodeModules = field(default_factory=NodeModules)
    local: Sequence[LocalPackage] = ()
    toolchain: NodeToolchain | None = None
    checkout: Path | None = None

    def version_of(self, package: str) -> str:
        if not package.startswith(PREFIX):
            return ""
        return self.modules.version_of(package.removeprefix(PREFIX))

    def explains(self, message: str) -> str:
        for name in chain(_MISSING_PACKAGE.findall(message), _IN_PACKAGE.findall(message), words_said_absent(message)):
            if PREFIX + name in self.lacks:
                return PREFIX + name
        return ""

    def add_to(self, tree: Tree, entries: Mapping[str, TreeEntry]) -> None:
        for package in self.local:
            with suppress(InputError, FileExistsError, NotADirectoryError):  # this commit has something else there
                package.link_in(tree)
        for folder in self.modules.folders:
            with suppress(InputError, FileNotFoundError, NotADirectoryError):  # this commit has no such folder
                link_modules(folder.source, tree.locate(folder.parent) / "node_modules", self.checkout, tree.top)

    def access(self, tree: Tree) -> ProcessAccess:
        variables = dict(_VARIABLES)
        path = []
        read = [folder.source for folder in self.modules.folders]
        if read:
            path.append(tree.path / "node_modules/.bin")
            variables["NODE_PATH"] = f"{tree.path}/node_modules"  # where an installed package finds the project's own
        if self.modules.find(".yarn-state.yml"):  # Yarn's record of a `node_modules`, which stands in for Plug'n'Play
            variables["YARN_NODE_LINKER"] = "node-modules"
            variables["YARN_INSTALL_STATE_PATH"] = f"{tree.path}/node_modules/.cache/yarn-install-state.gz"
        if self.toolchain:
            variables |= self.toolchain.variables
            path += self.toolchain.path
            read += self.toolchain.read
        return ProcessAccess(variables=variables, path=path, read=read)
