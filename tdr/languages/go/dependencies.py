"""Go's `Dependencies` part. The compiler itself refuses an import that go.mod does not provide."""

import posixpath

from tdr.languages.diff import FileDiff
from tdr.languages.environments.lock_files import Pin
from tdr.languages.go.modules import MODULE, PREFIX, WORKSPACE, Directive, directives
from tdr.languages.shared.manifest_tables import Dependency

_SUMS = ("go.sum", "go.work.sum")
_SET_BY_GO_GET = ("require", "go", "toolchain")


class GoManifestReader:
    standard_packages = frozenset[str]()

    def reads(self, path: str) -> bool:
        return posixpath.basename(path) in (MODULE, WORKSPACE, *_SUMS)

    def is_lock_file(self, path: str) -> bool:
        return posixpath.basename(path) in _SUMS

    def dependencies(self, path: str, text: str) -> set[Dependency]:
        """An indirect one is as a row of a lock file: it is installed only if an approved module brings it."""
        found = set()
        for directive in directives(text):
            if directive.verb == "require" and not directive.is_indirect:
                found.add(_required(directive))
            elif directive.verb == "replace":
                found.add(Dependency("", " ".join(directive.words)))
        return found

    def included_names(self, path: str, text: str) -> set[str]:
        return set()

    def pins(self, path: str, text: str) -> frozenset[Pin]:
        rows = [row for row in map(str.split, text.splitlines()) if row]
        return frozenset(Pin(PREFIX + name, version) for name, version, _ in rows if not version.endswith("/go.mod"))

    def approves(self, approval: str, dependency: Dependency) -> bool:
        """At any version, unless it names one in full."""
        name, _, version = approval.strip().removeprefix(PREFIX).partition("@")
        is_exact = version.startswith("v") and version.count(".") > 1
        return PREFIX + name == dependency.name and (not is_exact or version == dependency.exact_version)


def _required(directive: Directive) -> Dependency:
    if len(directive.words) != 2:
        raise ValueError(f"`require {' '.join(directive.words)}` must name a module and its version")
    name, version = directive.words
    return Dependency(PREFIX + name, f"{PREFIX}{name}@{version}", version)


class GoManifestEdits:
    """TDR supplies no test tool for Go."""

    def declares_only_tools(self, file: FileDiff) -> bool:
        return False

    def added_tools(self, file: FileDiff) -> set[str]:
        return set()

    def keeps_run_settings(self, file: FileDiff) -> bool:
        return file.path.endswith(_SUMS) or _settings(file.old_text) == _settings(file.new_text)


def _settings(text: str) -> set[Directive]:
    return {directive for directive in directives(text) if directive.verb not in _SET_BY_GO_GET}


class GoDependencies:
    manifests = GoManifestReader()
    edits = GoManifestEdits()
    imports = None
    advisories = None
