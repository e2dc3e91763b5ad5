"""The parts of Java."""

from tdr.languages.java.descriptions import DESCRIPTIONS
from tdr.languages.java.environment import JavaEnvironmentBuilder
from tdr.languages.java.guidance import GUIDANCE
from tdr.languages.java.new_tests import JavaNewTests
from tdr.languages.java.old_tests import JavaOldTests
from tdr.languages.java.roots import JavaRoots
from tdr.languages.java.runner import JavaFinder
from tdr.languages.java.syntax import GRAMMAR, SYNTAX
from tdr.languages.language import Files, Language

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
    old_tests=JavaOldTests(),
    new_tests=JavaNewTests(GRAMMAR, (".java",)),
    guidance=GUIDANCE,
)
