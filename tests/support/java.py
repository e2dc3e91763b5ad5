"""Small Java projects.

Libraries come from Debian's packages (libmaven-compiler-plugin-java, libmaven-resources-plugin-java, libsurefire-java,
junit4), through the settings of a made-up user.
"""

import os
import shutil
from pathlib import Path

import pytest

from tests.support.repos import write

DEBIAN = Path("/usr/share/maven-repo")
PLUGINS = ("resources", "compiler", "surefire")
needs_junit = pytest.mark.skipif(not (DEBIAN / "junit/junit/4.x").is_dir(), reason="Debian's junit4 is not installed")


def calc(more=""):
    return f"package shop;\npublic class Calc {{ public static int twice(int n) {{ return n * 2; }} {more} }}\n"


def junit_class(name, body):
    imports = "import org.junit.*;\nimport static org.junit.Assert.*;\n"
    return f"package shop;\n{imports}public class {name} {{\n{body}\n}}\n"


CALC = "core/src/main/java/shop/Calc.java"
TESTS = "app/src/test/java/shop"
TWICE = "@Test public void twice() { assertEquals(6, Calc.twice(3)); }"
SOURCES = {CALC: calc(), f"{TESTS}/CalcTest.java": junit_class("CalcTest", TWICE)}
STALE = '<testsuite><testcase classname="shop.GoneTest" name="stale"/></testsuite>'


def names(group, name, version):
    return f"<groupId>{group}</groupId><artifactId>{name}</artifactId><version>{version}</version>"


def pom(name, more):
    return f"<project><modelVersion>4.0.0</modelVersion>{names('shop', name, 1)}{more}</project>"


def dependency(group, name, version):
    return f"<dependency>{names(group, name, version)}</dependency>"


def maven_project():
    plugins = ""
    for name in (f"maven-{plugin}-plugin" for plugin in PLUGINS):
        versions = list((DEBIAN / "org/apache/maven/plugins" / name).glob("*/*.jar"))
        if not versions or not shutil.which("mvn"):
            pytest.skip(f"Maven, or Debian's {name}, is not installed")
        plugins += f"<plugin><artifactId>{name}</artifactId><version>{versions[0].parent.name}</version></plugin>"
    modules = "<packaging>pom</packaging><modules><module>core</module><module>app</module></modules>"
    level = (
        "<properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target>"
    )
    parent = "<parent><groupId>shop</groupId><artifactId>all</artifactId><version>1</version></parent>"
    needs = dependency("shop", "core", "1") + dependency("junit", "junit", "4.x")
    return SOURCES | {
        "pom.xml": pom("all", f"{modules}{level}</properties><build><plugins>{plugins}</plugins></build>"),
        "core/pom.xml": pom("core", parent),
        "app/pom.xml": pom("app", f"{parent}<dependencies>{needs}</dependencies>"),
        "app/target/surefire-reports/TEST-shop.GoneTest.xml": STALE,
    }


def use_own_home(tmp_path, monkeypatch):
    """TDR's cache stays where it is."""
    monkeypatch.setenv("XDG_CACHE_HOME", os.environ.get("XDG_CACHE_HOME") or str(Path.home() / ".cache"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))


def use_mirror(tmp_path, url, more=""):
    mirror = f"<mirrors><mirror><id>near</id><mirrorOf>*</mirrorOf><url>{url}</url></mirror></mirrors>"
    write(tmp_path / "home", {".m2/settings.xml": f"<settings>{more}{mirror}</settings>"})
