"""The parts of Rust."""

from tdr.languages.language import Files, Language
from tdr.languages.rust.checks import RustChecks
from tdr.languages.rust.dependencies import RustDependencies
from tdr.languages.rust.descriptions import DESCRIPTIONS
from tdr.languages.rust.environment.builder import RustEnvironmentBuilder
from tdr.languages.rust.gaming import RustGamingRules
from tdr.languages.rust.guidance import GUIDANCE
from tdr.languages.rust.inline_tests import RustInlineTests
from tdr.languages.rust.manifests import CargoRoots
from tdr.languages.rust.mutation import MUTATOR
from tdr.languages.rust.new_tests import RustNewTests
from tdr.languages.rust.old_tests import RustOldTests
from tdr.languages.rust.running.finder import CargoFinder
from tdr.languages.rust.syntax import GRAMMAR, SYNTAX
from tdr.languages.shared.coverage_rules import TreeSitterCoverageRules

_FILES = Files(
    suffixes=(".rs",),
    inline_tests=(r"^\s*#\[(\w+::)*test\b",),
    definition_words=("fn",),
    manifests=("Cargo.{toml,lock}", "rust-toolchain{,.toml}"),
    config=(".cargo/config{,.toml}", "{.,}{clippy,rustfmt}.toml"),
    tests=("tests.rs",),
    test_modules=("tests/*.rs",),
)

LANGUAGE = Language(
    name="rust",
    files=_FILES,
    syntax=SYNTAX,
    roots=CargoRoots(),
    environment=RustEnvironmentBuilder(),
    runners=CargoFinder(),
    descriptions=DESCRIPTIONS,
    old_tests=RustOldTests(),
    new_tests=RustNewTests(),
    inline_tests=RustInlineTests(),
    gaming=RustGamingRules(),
    dependencies=RustDependencies(),
    linter=RustChecks(),
    type_checker=RustChecks(),
    coverage=TreeSitterCoverageRules(GRAMMAR, blocks=("block", "match_block")),
    mutator=MUTATOR,
    guidance=GUIDANCE,
)
