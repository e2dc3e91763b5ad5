"""Go."""

from tdr.languages.go.checks import GoLinter, GoTypeChecker
from tdr.languages.go.dependencies import GoDependencies
from tdr.languages.go.environment.builder import GoEnvironmentBuilder
from tdr.languages.go.gaming import GoGamingRules
from tdr.languages.go.guidance import GUIDANCE
from tdr.languages.go.held_out import GoHeldOutTests
from tdr.languages.go.modules import GoRoots
from tdr.languages.go.mutation import MUTATOR
from tdr.languages.go.new_tests import GoNewTests
from tdr.languages.go.old_tests import GoOldTests
from tdr.languages.go.running.runner import GoFinder
from tdr.languages.go.syntax import BLOCKS, GRAMMAR, SUFFIXES, SYNTAX
from tdr.languages.language import Files, Language
from tdr.languages.shared.coverage_rules import TreeSitterCoverageRules

LANGUAGE = Language(
    name="go",
    files=Files(
        suffixes=SUFFIXES,
        imported_from_docs=True,
        definition_words=("func",),
        manifests=("go.{mod,sum,work,work.sum}",),
        test_modules=("*_test.go",),
        suite_names=("*_test.go",),
        generated=("*.pb.go",),
    ),
    syntax=SYNTAX,
    roots=GoRoots(),
    environment=GoEnvironmentBuilder(),
    runners=GoFinder(),
    old_tests=GoOldTests(),
    new_tests=GoNewTests(GRAMMAR, SUFFIXES),
    held_out=GoHeldOutTests(),
    gaming=GoGamingRules(),
    dependencies=GoDependencies(),
    linter=GoLinter(),
    type_checker=GoTypeChecker(),
    coverage=TreeSitterCoverageRules(GRAMMAR, BLOCKS),
    mutator=MUTATOR,
    guidance=GUIDANCE,
)
