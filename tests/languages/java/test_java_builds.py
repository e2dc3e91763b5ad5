"""Java projects with no settings, and the real Maven and Gradle."""

import asyncio
import shutil

import pytest

from tdr.languages.results import Cause, RunRequest
from tests.support.indexes import two_indexes
from tests.support.java import (
    CALC,
    DEBIAN,
    SOURCES,
    TESTS,
    calc,
    junit_class,
    maven_project,
    needs_junit,
    use_mirror,
    use_own_home,
)
from tests.support.layers import changed, check, judge, runs_of

pytestmark = [pytest.mark.slow, needs_junit]


@pytest.fixture
def server(tmp_path, monkeypatch):
    """The address of an empty repository on loopback."""
    use_own_home(tmp_path, monkeypatch)
    with two_indexes(tmp_path) as (index, _):
        yield index.url.removesuffix("/simple")


QUICK = {"env": {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}}
OLD_TEST = f"{TESTS}/CalcTest.java"
APART = {"apart/src/main/java/shop/Calc.java": calc("int more;")}  # a namesake, in no module
HANGS = {CALC: calc().replace("return", "while (n > 0) java.util.concurrent.locks.LockSupport.park(); return")}


def test_maven_offline_with_the_users_local_repository(tmp_path, server):
    """One install serves a sound run, one that hangs, and one that ends its own process."""
    use_mirror(tmp_path, server, f"<localRepository>{DEBIAN}</localRepository><offline>true</offline>")
    half = {f"{TESTS}/HalfTest.java": junit_class("HalfTest", "@Test public void half() { Calc.half(4); }")}
    repo = changed(tmp_path, maven_project(), {CALC: calc("int more;")} | APART)

    async def work():
        runs = await runs_of(repo, settings=QUICK)
        commit, exits = runs.change.candidate, {CALC: calc("static { Runtime.getRuntime().halt(0); }")}
        hung = await runs.run(commit, RunRequest(select=(OLD_TEST,), patience=1), HANGS)
        return await runs.candidate_run(), hung, await runs.run(commit, RunRequest(), exits | half)

    sound, hung, ended = asyncio.run(work())
    assert (sound.broken, list(sound.tests)) == ("", [f"{OLD_TEST}::twice"])  # and not the stale one
    assert list(sound.unbuilt) == list(APART)
    assert hung.errors[OLD_TEST].cause is Cause.LIMIT
    assert (ended.broken, list(ended.errors)) == ("the tests' process ended early", list(half))


def test_an_example_that_no_build_compiles_must_still_parse(tmp_path, server):
    use_mirror(tmp_path, server, f"<localRepository>{DEBIAN}</localRepository><offline>true</offline>")
    examples = {
        "examples/Old.java": "class Old {",
        "examples/New.java": "class {",
        "examples/Good.java": "class Good {}",
    }
    repo = changed(tmp_path, maven_project() | {"examples/Old.java": "class Old {}"}, examples)
    findings = check("runners", repo, tier=1, settings=QUICK).findings
    assert [(each.path, each.suspicion) for each in findings] == [
        ("examples/New.java", True),
        ("examples/Old.java", True),
    ]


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
    repo = changed(tmp_path, base, {CALC: calc().replace("*", "+")} | APART)

    async def run_candidate():
        return await (await runs_of(repo, settings=QUICK)).candidate_run()

    run = asyncio.run(run_candidate())
    assert (run.broken, run.unfinished, run.failed()) == ("", "", {f"{OLD_TEST}::twice"})
    assert list(run.unbuilt) == list(APART)
