"""What differs between Maven and Gradle."""

from collections.abc import Collection
from dataclasses import dataclass

from tdr.languages.java.roots import GRADLE_FILES, POM


@dataclass(frozen=True, kw_only=True)
class BuildTool:
    title: str
    program: str
    wrapper: str  # the script with which a project fetches its own release of the program
    wrapper_settings: str
    home_variable: str  # says where the wrapper keeps that
    usual_home: str
    test_words: tuple[str, ...]
    options: tuple[str, ...]  # of TDR's own runs, in which a failing test must not stop the build
    select_option: str  # with `{}` for patterns of classes' names, between commas
    patience_option: str  # with `{}` for the seconds after which a process of tests is ended
    reports: str  # a glob
    probe: str  # a script, with the program as $0, that asks its default repositories for something


MAVEN = BuildTool(
    title="Maven",
    program="mvn",
    wrapper="mvnw",
    wrapper_settings=".mvn/wrapper/maven-wrapper.properties",
    home_variable="MAVEN_USER_HOME",
    usual_home=".m2",
    test_words=("test", "--fail-at-end"),
    options=("-Dmaven.test.failure.ignore=true", "-Dsurefire.failIfNoSpecifiedTests=false", "-DfailIfNoTests=false"),
    select_option="-Dtest={}",
    patience_option="-Dsurefire.timeout={}",
    reports="**/surefire-reports/TEST-*.xml",
    probe='"$0" -B -q -Dmaven.repo.local=. org.apache.maven.plugins:maven-clean-plugin:help',
)

_PROBE_BUILD = """["mavenCentral", "gradlePluginPortal", "google"].each { name ->
    repositories.clear()
    repositories."$name"()
    def plugin = dependencies.create("com.gradle:develocity-gradle-plugin:3.17")
    try { configurations.detachedConfiguration(plugin).resolve() } catch (ignored) {}
}"""

GRADLE = BuildTool(
    title="Gradle",
    program="gradle",
    wrapper="gradlew",
    wrapper_settings="gradle/wrapper/gradle-wrapper.properties",
    home_variable="GRADLE_USER_HOME",
    usual_home=".gradle",
    test_words=("test", "--continue"),
    options=("-Ptdr.verifying",),
    select_option="-Ptdr.select={}",
    patience_option="-Ptdr.patience={}",
    reports="**/test-results/*/TEST-*.xml",
    probe=f"echo '{_PROBE_BUILD}' >build.gradle; \"$0\" --no-daemon -g home -q help",
)

# Gradle reads it before each build. It gives the options above their meaning, and a task that downloads everything.
GRADLE_INIT_SCRIPT = """
allprojects { project ->
    project.tasks.create("tdrFetch").doLast {
        project.configurations.findAll { it.canBeResolved }.each { configuration ->
            def isNeeded = configuration.name in ["compileClasspath", "testCompileClasspath", "testRuntimeClasspath"]
            configuration.incoming.artifactView { it.lenient(!isNeeded) }.files.files
        }
    }
}
gradle.taskGraph.whenReady { graph ->
    def asked = gradle.startParameter.projectProperties
    graph.allTasks.findAll { it instanceof Test && asked.containsKey("tdr.verifying") }.each { task ->
        task.ignoreFailures = true
        if (task.hasProperty("failFast")) task.failFast = false
        if (task.hasProperty("failOnNoDiscoveredTests")) task.failOnNoDiscoveredTests = false
        if (asked["tdr.patience"]) task.timeout.set(java.time.Duration.ofSeconds(asked["tdr.patience"] as long))
        if (asked["tdr.select"]) {
            task.filter.failOnNoMatchingTests = false
            asked["tdr.select"].split(",").each { task.filter.includeTestsMatching(it) }
        }
    }
}
"""


def tool_for(paths: Collection[str]) -> BuildTool | None:
    """Of a project with these files. One that has both is built with Maven."""
    if POM in paths:
        return MAVEN
    return GRADLE if any(name in paths for name in GRADLE_FILES) else None
