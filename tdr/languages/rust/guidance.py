"""What the roles must know of Rust."""

from tdr.languages.parts.guidance import Guidance

GUIDANCE = Guidance(
    title="Rust",
    test_framework="Cargo's integration tests",
    test_path="tests/{name}.rs",
    test_folder=lambda source: "tests",
    advice=(
        "Tests inside the source files would be dropped. Those in tests/ reach only what the library exports, "
        'and start a program as env!("CARGO_BIN_EXE_<name>").'
    ),
    package_prefix="cargo",
    version_mark="@",
    mistake_messages=(r"unclosed delimiter|(unexpected|mismatched) closing delimiter|expected one of `",),
    missing_messages=(
        r"(?:cannot find [a-z ,]+|could not find|unresolved imports?|undeclared [a-z ]+) `(?:\w+::)*(\w+)`",
        r"no (?:[a-z ]+ named|field) `(\w+)`",
    ),
    ids_name_the_file=True,
    programs=("cargo", "rustc"),
    import_words=("use",),
)
