"""Shell scripts."""

from tdr.languages.language import Files, Language

LANGUAGE = Language(
    name="shell",
    files=Files(
        suffixes=(".sh", ".bash", ".zsh", ".ksh", ".bats"),
        interpreters={".sh": ("sh", "bash", "dash", "zsh", "ksh", "ash", "bats")},
        test_modules=("test_*.sh", "*.bats"),
        config=(
            "/run{,-,_}test{,s}.sh",
            "/{script,scripts,bin,ci,tools}/run{,-,_}test{,s}.sh",
            "/{script,scripts,bin,ci,tools}/test{,s}{,.sh}",
        ),
    ),
)
