"""What is read of a Java project and its build, without running anything."""

import pytest

from tdr.languages.environments.tables import TextFiles
from tdr.languages.java.build_tools import GRADLE, MAVEN
from tdr.languages.java.maven_settings import MavenSettings
from tdr.languages.java.new_tests import JavaNewTests
from tdr.languages.java.reports import compile_errors, read_reports
from tdr.languages.java.roots import JavaRoots
from tdr.languages.java.syntax import GRAMMAR
from tdr.languages.java.xml_files import read_xml, texts_at
from tdr.languages.parts.new_tests import SkipReason
from tdr.languages.results import Cause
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
