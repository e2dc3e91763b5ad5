"""Which folders are Java projects. Maven's modules and Gradle's subprojects are parts of one."""

import posixpath

from tdr.languages.environments.tables import TextFiles
from tdr.languages.java.xml_files import read_xml, texts_at
from tdr.languages.parts.roots import ProjectRoots

POM = "pom.xml"
GRADLE_SETTINGS = ("settings.gradle", "settings.gradle.kts")
GRADLE_FILES = (*GRADLE_SETTINGS, "build.gradle", "build.gradle.kts")
BUILD_LOGIC = ("buildSrc", "build-logic")  # folders with the code of a Gradle build itself


class JavaRoots(ProjectRoots):
    markers = (POM, *GRADLE_FILES)

    def includes(self, folder: TextFiles, inner: str) -> bool:
        """What lies under src/ is a sample for tests. Gradle's settings are a program, so they are not read."""
        parts = inner.split("/")
        if "src" in parts or parts[0] in BUILD_LOGIC or inner in _modules(folder):
            return True
        own = {posixpath.basename(path) for path in folder.contents if posixpath.dirname(path) == inner}
        is_a_subproject = own.isdisjoint(GRADLE_SETTINGS) and not own.isdisjoint(GRADLE_FILES)
        return is_a_subproject and any(name in folder.contents for name in GRADLE_SETTINGS)


def _modules(folder: TextFiles) -> set[str]:
    """At any depth."""
    found: set[str] = set()
    waiting = [""]
    while waiting:
        parent = waiting.pop()
        names = texts_at(read_xml(folder.text(posixpath.join(parent, POM))), ".//modules/module")
        modules = {posixpath.normpath(posixpath.join(parent, name.removesuffix(POM))) for name in names}
        waiting += modules - found
        found |= modules
    return found
