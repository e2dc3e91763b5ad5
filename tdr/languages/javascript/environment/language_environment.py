"""What Node adds to a test environment: the `node_modules` folders that are linked into each tree."""

import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import chain
from pathlib import Path

from tdr.errors import InputError
from tdr.languages.environments.language_environment import LanguageEnvironment, ProcessAccess, words_said_absent
from tdr.languages.javascript.environment.installed import NodeModules
from tdr.languages.javascript.environment.links import link_modules
from tdr.languages.javascript.package_json import PREFIX
from tdr.workspace.mirror import TreeEntry
from tdr.workspace.tree import Tree

_MISSING_PACKAGE = re.compile(
    r"(?:(?:Cannot|Could not) (?:find|resolve) (?:module|package|dependency)|Failed to (?:resolve import|load url))"
    r" ['\"`]?((?:@[\w.-]+/)?[\w.-]+)"
)


@dataclass(frozen=True, kw_only=True)
class NodeEnvironment(LanguageEnvironment):
    modules: NodeModules = field(default_factory=NodeModules)
    checkout: Path | None = None

    def version_of(self, package: str) -> str:
        if not package.startswith(PREFIX):
            return ""
        return self.modules.version_of(package.removeprefix(PREFIX))

    def explains(self, message: str) -> str:
        for name in chain(_MISSING_PACKAGE.findall(message), words_said_absent(message)):
            if PREFIX + name in self.lacks:
                return PREFIX + name
        return ""

    def add_to(self, tree: Tree, entries: Mapping[str, TreeEntry]) -> None:
        for folder in self.modules.folders:
            with suppress(InputError, FileNotFoundError, NotADirectoryError):  # this commit has no such folder
                link_modules(folder.source, tree.locate(folder.parent) / "node_modules", self.checkout, tree.path)

    def access(self, tree: Tree) -> ProcessAccess:
        variables = {"npm_config_update_notifier": "false"}
        if not self.modules.folders:
            return ProcessAccess(variables=variables)
        sources = [folder.source for folder in self.modules.folders]
        return ProcessAccess(variables=variables, path=[tree.path / "node_modules/.bin"], read=sources)
