"""What the roles must know of Go."""

from tdr.languages.parts.guidance import Guidance
from tdr.languages.shared.mutation.trials import NOT_COMPILED

GUIDANCE = Guidance(
    title="Go",
    test_framework="Go",
    test_path="",
    property_library="testing/quick",
    property_library_is_standard=True,
    package_prefix="go",
    mistake_messages=(
        r"_test\.go:\d+: (syntax error|expected |declared and not used|.* declared (and|but) not used)",
        r"_test\.go:\d+: (.* imported (as \w+ )?and not used|.* redeclared in this block)",
        r"found packages \w+ \(\S+\.go\) and ",
    ),
    missing_code=(NOT_COMPILED,),
    ids_name_the_file=True,
    long_string_quote="`",
    import_words=("import",),
)
