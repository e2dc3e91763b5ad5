"""What the roles must know of Go."""

import posixpath

from tdr.languages.go.platforms import PROCESSORS, SYSTEMS
from tdr.languages.parts.guidance import Guidance

GUIDANCE = Guidance(
    title="Go",
    test_framework="Go",
    test_path="{name}_test.go",
    test_folder=posixpath.dirname,
    test_prefix="Test",
    capitalizes_tests=True,
    reserved_words=(*SYSTEMS, *PROCESSORS),
    copies_collide=True,
    advice="The files of a package share their names, so give each test and helper one that no other file has.",
    property_library="testing/quick",
    property_library_is_standard=True,
    package_prefix="go",
    version_mark="@v",
    mistake_messages=(
        r"_test\.go:\d+: (syntax error|expected |declared and not used|.* declared (and|but) not used)",
        r"_test\.go:\d+: (.* imported (as \w+ )?and not used|.* redeclared in this block)",
        r"found packages \w+ \(\S+\.go\) and ",
    ),
    missing_messages=(
        r"(?:undefined: (?:\w+\.)?|has no field or method |unknown field )(\w+)",
        r"no (?:required module provides package|non-test Go files in)()",
    ),
    ids_name_the_file=True,
    long_string_quote="`",
    import_words=("import",),
)
