"""The parts of JavaScript and TypeScript. They are one language here, since the tests of either load the other."""

from tdr.languages.javascript.coverage import JavaScriptCoverageRules
from tdr.languages.javascript.dependencies import JavaScriptDependencies
from tdr.languages.javascript.descriptions import DESCRIPTIONS
from tdr.languages.javascript.environment.builder import NodeEnvironmentBuilder
from tdr.languages.javascript.files import FILES
from tdr.languages.javascript.gaming import JavaScriptGamingRules
from tdr.languages.javascript.guidance import GUIDANCE
from tdr.languages.javascript.lint import JavaScriptLinter
from tdr.languages.javascript.modules.reader import JavaScriptModules
from tdr.languages.javascript.mutation import JavaScriptMutator
from tdr.languages.javascript.new_tests.reader import JavaScriptNewTests
from tdr.languages.javascript.old_tests import JavaScriptOldTests
from tdr.languages.javascript.roots import JavaScriptRoots
from tdr.languages.javascript.syntax import JavaScriptSyntax
from tdr.languages.javascript.type_checking import TypeScriptChecker
from tdr.languages.javascript.workspaces.finder import WorkspaceFinder
from tdr.languages.language import Language

LANGUAGE = Language(
    name="javascript",
    files=FILES,
    syntax=JavaScriptSyntax(),
    environment=NodeEnvironmentBuilder(),
    runners=WorkspaceFinder(),
    roots=JavaScriptRoots(),
    descriptions=DESCRIPTIONS,
    old_tests=JavaScriptOldTests(),
    new_tests=JavaScriptNewTests(),
    gaming=JavaScriptGamingRules(),
    modules=JavaScriptModules(),
    dependencies=JavaScriptDependencies(),
    linter=JavaScriptLinter(),
    type_checker=TypeScriptChecker(),
    coverage=JavaScriptCoverageRules(),
    mutator=JavaScriptMutator(),
    guidance=GUIDANCE,
)
