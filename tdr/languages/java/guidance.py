"""What the roles must know of Java."""

import posixpath

from tdr.languages.parts.guidance import Guidance


def _same_package(source: str) -> str:
    """So that its tests reach what is not public."""
    return posixpath.dirname(source).replace("src/main/", "src/test/", 1)


GUIDANCE = Guidance(
    title="Java",
    test_framework="JUnit",
    test_path="src/test/java/{name}Test.java",
    test_folder=_same_package,
    test_prefix="test",
    capitalizes_tests=True,
    capitalizes_files=True,
    copies_collide=True,
    advice="Name each class as its file, and give a test no display name: its report must show the method's name.",
    mistake_messages=(
        r"('\S+'|<identifier>|enum|record) expected|illegal start of|not a statement|unclosed \w+ literal",
        r"reached end of file while parsing|should be declared in a file named|duplicate class",
    ),
    missing_messages=(r"cannot find symbol (\w+)", r"package (?:\w+\.)*(\w+) does not exist"),
    ids_name_the_file=True,
    programs=("mvn", "gradle", "java"),
    import_words=("import",),
)
