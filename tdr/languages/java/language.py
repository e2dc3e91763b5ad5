"""The parts of Java."""

from tdr.languages.java.descriptions import DESCRIPTIONS
from tdr.languages.java.environment import JavaEnvironmentBuilder
from tdr.languages.java.guidance import GUIDANCE
from tdr.languages.java.new_tests import JavaNewTests
from tdr.languages.java.roots import JavaRoots
from tdr.languages.java.runner import JavaFinder
from tdr.languages.java.syntax import GRAMMAR, SYNTAX
from tdr.languages.language import Files, Language
from tdr.languages.shared.growth import GrowthRules
from tdr.languages.shared.old_tests import TreeSitterOldTests

_GROWTH = GrowthRules(
    blocks=("program", "class_body", "block"),
    functions=("method_declaration", "lambda_expression"),
    tables=("array_initializer",),
    imports=("import_declaration",),
    arguments=("argument_list",),
    skips=(b"assumeTrue", b"assumeFalse"),
)
_FILES = Files(
    suffixes=(".java",),
    class_files=("src/test/java/{}.java",),
    manifests=("pom.xml", "{build,settings}.gradle{,.kts}", "*.versions.toml", "gradle.lockfile"),
    config=(
        *(".mvn/**", "{mvnw,gradlew}", "gradle/wrapper/**", "gradle.properties", "*.gradle{,.kts}"),
        *("{buildSrc,build-logic}/**", "junit-platform.properties", "testng.xml"),
    ),
    tests=("src/testFixtures/**", "src/*Test/**"),
    test_modules=("*Test{,s}.java",),
)

LANGUAGE = Language(
    name="java",
    files=_FILES,
    syntax=SYNTAX,
    roots=JavaRoots(),
    environment=JavaEnvironmentBuilder(),
    runners=JavaFinder(),
    descriptions=DESCRIPTIONS,
    old_tests=TreeSitterOldTests(SYNTAX, _GROWTH),
    new_tests=JavaNewTests(GRAMMAR, (".java",)),
    guidance=GUIDANCE,
)
