"""Java."""

from tdr.languages.language import Files, Language

LANGUAGE = Language(
    name="java",
    files=Files(suffixes=(".java",), manifests=("pom.xml", "build.gradle{,.kts}"), test_modules=("*Test{,s}.java",)),
)
