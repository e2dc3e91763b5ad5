"""Java projects with no settings, and the real Maven and Gradle."""

import asyncio
import shutil

import pytest

from tdr.task import Kind
from tests.support.indexes import two_indexes
from tests.support.java import (
    CALC,
    DEBIAN,
    SOURCES,
    TESTS,
    TWICE,
    calc,
    junit_class,
    maven_project,
    needs_junit,
    use_mirror,
    use_own_home,
)
from tests.support.layers import changed, judge, runs_of

pytestmark = [pytest.mark.slow, needs_junit]


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address of an empty repository on loopback."""
    use_own_home(tmp_path, monkeypatch)
    with two_indexes(tmp_path) as (index, _):
        yield index.url.removesuffix("/simple")


def test_maven_takes_the_users_local_repository_and_shows_a_feature_red_then_green(tmp_path, server):
    use_mirror(tmp_path, server, f"<localRepository>{DEBIAN}</localRepository>")
    half = junit_class("HalfTest", "@Test public void half() { assertEquals(2, Calc.half(4)); }")
    zero = junit_class("CalcTest", TWICE + "\n@Test public void zero() { assertEquals(0, Calc.twice(0)); }")
    change = {
        CALC: calc("public static int half(int n) { return n / 2; }"),
        f"{TESTS}/HalfTest.java": half,
        f"{TESTS}/CalcTest.java": zero,
    }
    evidence = judge(changed(tmp_path, maven_project(), change), tier=1, kind=Kind.FEATURE)

    assert (evidence.verdict, evidence.reasons) == ("accepted", [])
    assert evidence.layer("suite").figures["passed"] == 3  # and not the stale one
    assert evidence.layer("red_green").notes == [f"Red on the base, green now: {TESTS}/HalfTest.java::half"]


def test_maven_says_what_its_mirror_lacks(tmp_path, server):
    use_mirror(tmp_path, server)
    evidence = judge(changed(tmp_path, maven_project(), {CALC: calc("int more;")}), tier=1)
    assert evidence.verdict == "inconclusive"
    assert "maven-resources-plugin" in evidence.reasons[0].message


@pytest.mark.skipif(not shutil.which("gradle"), reason="gradle is not installed")
def test_gradle_downloads_and_then_notices_a_break_in_another_subproject(tmp_path, server):
    (tmp_path / "private").symlink_to(DEBIAN)
    build = f"""subprojects {{
        apply plugin: "java"
        repositories {{ maven {{ url = "{server}"; allowInsecureProtocol = true }} }}
    }}
    project(":app").dependencies {{ implementation project(":core"); testImplementation "junit:junit:4.x" }}"""
    base = SOURCES | {"settings.gradle": 'include "core", "app"', "build.gradle": build}
    repo = changed(tmp_path, base, {CALC: calc().replace("*", "+")})

    async def run_candidate():
        return await (await runs_of(repo, tier=1)).candidate_run()

    run = asyncio.run(run_candidate())
    assert (run.broken, run.unfinished, run.failed()) == ("", "", {f"{TESTS}/CalcTest.java::twice"})
