"""Rust."""

from tdr.languages.language import Files, Language

LANGUAGE = Language(
    name="rust", files=Files(suffixes=(".rs",), manifests=("Cargo.{toml,lock}",), test_modules=("/tests/*.rs",))
)
