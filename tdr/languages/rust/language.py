"""The parts of Rust."""

from tdr.languages.environments import named_hosts
from tdr.languages.environments.file_strings import keyed_strings
from tdr.languages.environments.package_tools import HostQuery, PackageTools
from tdr.languages.environments.tables import toml
from tdr.languages.language import Files, Language
from tdr.languages.parts.environment import EnvironmentBuilder
from tdr.languages.rust.old_tests import RustOldTests
from tdr.languages.rust.syntax import SYNTAX


def _sources_in_cargo_toml(text: str) -> list[str]:
    return [value for key, value in keyed_strings(toml(text)) if key in ("git", "registry-index")]


_FETCH_A_CRATE = (
    """"$0" init -q --vcs=none --name=probe; echo 'cfg-if = "1"' >>Cargo.toml; CARGO_NET_RETRY=0 "$0" fetch"""
)
TOOLS = PackageTools(
    manifests=("/Cargo.{toml,lock}",),
    source_readers={"Cargo.toml": _sources_in_cargo_toml},
    setup_files={".cargo/config{,.toml}": named_hosts.whole},
    programs=("cargo",),
    fetching_hosts=(HostQuery("cargo", _FETCH_A_CRATE, manifest="Cargo.toml"),),
    setup_downloads={"CARGO_HOME": "cargo"},
)

LANGUAGE = Language(
    name="rust",
    files=Files(
        suffixes=(".rs",),
        inline_tests=(r"^\s*#\[(\w+::)*test\b",),
        definition_words=("fn",),
        manifests=("Cargo.{toml,lock}",),
        test_modules=("/tests/*.rs",),
    ),
    syntax=SYNTAX,
    environment=EnvironmentBuilder(TOOLS),
    old_tests=RustOldTests(),
)
