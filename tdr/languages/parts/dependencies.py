"""The part of a language that reads its manifests and imports, for the layers `supply_chain` and `boundary`."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from tdr.languages.change import Change
from tdr.languages.diff import FileDiff
from tdr.languages.environments.environment import Environment
from tdr.languages.environments.lock_files import Pin
from tdr.languages.environments.tables import TextFiles
from tdr.languages.parts.code_runner import CodeRunner
from tdr.languages.shared.manifest_tables import Dependency


class ManifestReader(Protocol):
    """Reads a manifest without running it. Its methods raise ValueError for a file that is broken."""

    @property
    def standard_packages(self) -> frozenset[str]:
        """Those that a first manifest may name without approval."""

    def reads(self, path: str) -> bool:
        """Whether a manifest, or a file that one includes, is this language's."""

    def is_lock_file(self, path: str) -> bool: ...

    def dependencies(self, path: str, text: str) -> set[Dependency]:
        """All that a manifest other than a lock file asks to have installed, and from where."""

    def included_names(self, path: str, text: str) -> set[str]:
        """The base names of the files from which it takes further dependencies. Never raises."""

    def pins(self, path: str, text: str) -> frozenset[Pin]:
        """What a lock file pins."""

    def approves(self, approval: str, dependency: Dependency) -> bool:
        """Whether an approved requirement, as a person wrote it, covers this one."""


class ManifestEdits(Protocol):
    """Which edits to a manifest need no approval. TDR's test tools are those that it supplies, such as a runner."""

    def declares_only_tools(self, file: FileDiff) -> bool:
        """Whether the edit adds test tools to the development dependencies, or to a lock file, and does no more."""

    def added_tools(self, file: FileDiff) -> set[str]:
        """The test tools that join the development dependencies, whatever else changed."""

    def keeps_run_settings(self, file: FileDiff) -> bool:
        """Whether the part that steers tests and linters is as it was. Approving a dependency does not free that."""


class ImportRules(Protocol):
    """Where imports come from. A `module` is the top-level name that code imports, and a `package` provides it."""

    @property
    def suffixes(self) -> tuple[str, ...]:
        """Of the files whose imports count."""

    def imported(self, path: str, source: bytes) -> set[str]:
        """The modules that a file cannot do without."""

    def is_built_in(self, module: str) -> bool: ...

    async def supplied(
        self, modules: Collection[str], approved: Sequence[str], change: Change, code: CodeRunner
    ) -> dict[str, str]:
        """The packages behind those modules that are there only because TDR installs them, each with its module."""

    def is_declared(self, package: str, manifests: TextFiles) -> bool: ...

    async def absent(
        self, modules: Collection[str], manifests: TextFiles, change: Change, code: CodeRunner
    ) -> list[str]:
        """Those that the tests' environment does not have, and no declared package would give."""

    async def is_optional(self, module: str, path: str, change: Change) -> bool:
        """Whether the file at `path` may import a module that is absent."""

    async def is_assumed(self, module: str, change: Change) -> bool:
        """Whether whoever runs the base's tests has it, though no file imports it."""

    async def where_to_declare(self, module: str, path: str, manifests: TextFiles, code: CodeRunner) -> str:
        """The place, in words, for a module that `path` imports. "" if the project needs no manifest for it."""


class Advisories(Protocol):
    @property
    def command(self) -> str:
        """For the evidence."""

    async def look_up(self, versions: Mapping[str, str], environment: Environment, commit: str) -> dict[str, list[str]]:
        """The known vulnerabilities of each package that the service has a word on. Raises Unavailable."""


class Dependencies(Protocol):
    @property
    def manifests(self) -> ManifestReader: ...

    @property
    def edits(self) -> ManifestEdits: ...

    @property
    def imports(self) -> ImportRules | None:
        """None if the compiler refuses an import that no manifest declares."""

    @property
    def advisories(self) -> Advisories | None: ...
