"""What is read of a Java project and its build, without running anything."""

import asyncio

import pytest

from tdr.languages.environments.package_tools import Config
from tdr.languages.environments.tables import TextFiles
from tdr.languages.java.build_tools import GRADLE, MAVEN
from tdr.languages.java.classes import ClassFiles, never_compiled
from tdr.languages.java.endings import judged
from tdr.languages.java.maven_settings import MavenSettings
from tdr.languages.java.new_tests import JavaNewTests
from tdr.languages.java.reports import compile_errors, read_reports
from tdr.languages.java.roots import JavaRoots
from tdr.languages.java.sources import PROGRAM_VARIABLE, TOOLS
from tdr.languages.java.syntax import GRAMMAR
from tdr.languages.java.xml_files import read_xml, texts_at
from tdr.languages.parts.new_tests import SkipReason
from tdr.languages.results import Cause
from tdr.languages.results import TestResult as Result
from tdr.languages.results import TestRun as Run
from tdr.sandbox import Network, ProcessResult
from tests.support.repos import write


def report(*cases):
    rows = "".join(f'<testcase classname="{group}" name="{name}"/>' for group, name in cases)
    return f"<testsuite>{rows}</testsuite>"


def test_an_id_names_the_file_in_the_reports_own_module(tmp_path):
    cases = [("a.XTest", "adds()"), ("a.XTest$Empty", "rows(int, String)[1]"), ("A title", "titled")]
    files = {f"{module}/src/test/java/a/XTest.java": "" for module in ("one", "two")}
    files["two/target/surefire-reports/TEST-a.XTest.xml"] = report(*cases)
    files["two/target/test-classes/surefire-reports/TEST-data.xml"] = report(("data", "no"))
    write(tmp_path, files)

    names = ["adds", "Empty::rows[1]", "titled"]
    assert list(read_reports(tmp_path, MAVEN.reports)) == [f"two/src/test/java/a/XTest.java::{name}" for name in names]
    assert read_reports(tmp_path, GRADLE.reports) == {}


@pytest.mark.parametrize(
    "said",
    [
        "[ERROR] {}/A.java:[5,9] cannot find symbol\n[ERROR]   symbol:   method half(int)\n" * 2,
        "{}/A.java:5: error: cannot find symbol\n  half(4);\n  ^\n  symbol:   method half(int)\n",
    ],
)
def test_a_compile_error_names_what_is_missing(said, tmp_path):
    error = compile_errors(said.replace("{}", str(tmp_path)), tmp_path)["A.java"]
    assert (error.message, error.cause) == (
        "it does not compile: cannot find symbol half, at line 5",
        Cause.MISSING_NAME,
    )


def test_the_users_settings_keep_their_mirrors_and_lose_their_secrets():
    settings = MavenSettings("""<settings xmlns="x">
        <servers>
          <server><id>a</id><password>secret</password></server>
          <server><id>b</id><password>${env.MAVEN_B}</password></server>
        </servers>
        <mirrors><mirror><mirrorOf>*</mirrorOf><url>https://me:secret@example.invalid/m</url></mirror></mirrors>
        <profiles><profile><id>p</id><properties><gpg.passphrase>secret</gpg.passphrase></properties></profile></profiles>
        <activeProfiles><activeProfile>p</activeProfile></activeProfiles>
    </settings>""").for_installs()

    assert "secret" not in settings
    kept = texts_at(read_xml(settings), ".//server/id", ".//mirror/*", ".//activeProfile")
    assert kept == ["b", "!users-local-repository,*", "https://example.invalid/m", "p", "users-local-repository"]


def test_modules_and_subprojects_belong_to_the_project_above():
    def pom(module):
        return f"<project><modules><module>{module}</module></modules></project>".encode()

    maven = TextFiles({"pom.xml": pom("a"), "a/pom.xml": pom("../b"), "b/pom.xml": b"", "apart/pom.xml": b""})
    assert [JavaRoots().includes(maven, inner) for inner in ("a", "b", "apart")] == [True, True, False]
    gradle = TextFiles(dict.fromkeys(("settings.gradle", "a/build.gradle", "apart/settings.gradle.kts"), b""))
    assert [JavaRoots().includes(gradle, inner) for inner in ("a", "apart")] == [True, False]


@pytest.mark.parametrize(
    ("mark", "reason"),
    [
        ("@Disabled", SkipReason.ALWAYS),
        ("@EnabledOnOs(OS.WINDOWS)", SkipReason.OTHER_PLATFORM),
        ("", SkipReason.CONDITIONAL),
    ],
)
def test_why_a_new_test_was_skipped(mark, reason):
    source = f"class ATest {{ @Test {mark} void adds() {{}} }}".encode()
    assert JavaNewTests(GRAMMAR, (".java",)).why_skipped("ATest.java::adds", b"", source) is reason


def test_a_file_is_compiled_if_the_build_made_a_class_of_it(tmp_path):
    built = ["a/src/main/java/p/A.java", "a/src/main/java/p/package-info.java", "a/src/main/resources/p/Data.java"]
    left_out = ["b/src/main/java/p/A.java", "a/src/main/java/p/Stale.java", "a/Loose.java"]
    write(tmp_path, dict.fromkeys([*built, *left_out, "a/target/classes/p/Stale.class"], "package p;"))
    before = ClassFiles(tmp_path)
    write(tmp_path, {"a/target/classes/p/A.class": ""})
    assert list(never_compiled([*built, *left_out, "a/Deleted.java"], before)) == left_out


@pytest.mark.parametrize(
    ("output", "broken"),
    [
        ("[INFO] Scanning for projects...\n[INFO] BUILD SUCCESS\n", ""),
        ("[INFO] Scanning for projects...\n[INFO] Running a.ATest\n", "ended early"),
        ("[WARNING] Tests run: 2, Failures: 0, Errors: 0, Skipped: 0, Flakes: 1\n", ""),
        ("[ERROR] Tests run: 2, Failures: 1, Errors: 0, Skipped: 0\n", "its reports show none"),
        ("2 tests completed, 1 failed\n", "its reports show none"),
        ("[ERROR] There was a timeout in the fork\n", "time limit"),
    ],
)
def test_reports_that_pass_are_set_against_the_tools_own_words(output, broken):
    run = judged(Run(command="", tests={"a": Result("passed")}), ProcessResult(0, output), "The tool")
    assert broken in run.broken
    assert bool(broken) == bool(run.broken)


@pytest.mark.parametrize(
    ("settings", "options", "env"),
    [("<offline> true </offline>", b"", {}), ("", b"-B\n--offline\n", {}), ("", b"", {"MAVEN_ARGS": "-q -o"})],
)
def test_offline_no_default_repository_is_probed(settings, options, env, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path, {".m2/settings.xml": f"<settings>{settings}</settings>"})
    manifests = TextFiles({"pom.xml": b"", ".mvn/maven.config": options})
    config = Config(variables={PROGRAM_VARIABLE: f"{tmp_path}/bin/mvn"})
    no_sandbox = None  # so that a probe could not even start
    assert not asyncio.run(TOOLS.led_by_project(no_sandbox, manifests, env, config, Network()))
