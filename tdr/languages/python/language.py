"""Python's parts."""

from tdr.languages.language import Language
from tdr.languages.python.coverage import PythonCoverageRules
from tdr.languages.python.dependencies.reader import PythonDependencies
from tdr.languages.python.descriptions import DESCRIPTIONS
from tdr.languages.python.environment.builder import PythonEnvironmentBuilder
from tdr.languages.python.files import FILES
from tdr.languages.python.gaming.rules import PythonGamingRules
from tdr.languages.python.guidance import GUIDANCE
from tdr.languages.python.lint import PythonLinter
from tdr.languages.python.meaning import PythonSyntax
from tdr.languages.python.migrations import DjangoMigrations
from tdr.languages.python.modules.reader import PythonModules
from tdr.languages.python.mutation.mutator import PythonMutator
from tdr.languages.python.new_tests.reader import PythonNewTests
from tdr.languages.python.old_tests.reader import PythonOldTests
from tdr.languages.python.project_command.check import PythonOwnCommand
from tdr.languages.python.roots import PythonRoots
from tdr.languages.python.running.finder import PythonRunnerFinder
from tdr.languages.python.type_checking import PythonTypeChecker

LANGUAGE = Language(
    name="python",
    files=FILES,
    syntax=PythonSyntax(),
    environment=PythonEnvironmentBuilder(),
    roots=PythonRoots(),
    runners=PythonRunnerFinder(),
    own_command=PythonOwnCommand(),
    descriptions=DESCRIPTIONS,
    old_tests=PythonOldTests(),
    new_tests=PythonNewTests(),
    gaming=PythonGamingRules(),
    modules=PythonModules(),
    dependencies=PythonDependencies(),
    linter=PythonLinter(),
    type_checker=PythonTypeChecker(),
    coverage=PythonCoverageRules(),
    mutator=PythonMutator(),
    migrations=DjangoMigrations(),
    guidance=GUIDANCE,
)
