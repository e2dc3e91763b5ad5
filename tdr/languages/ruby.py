"""Ruby."""

from tdr.languages.language import Files, Language

LANGUAGE = Language(
    name="ruby", files=Files(suffixes=(".rb", ".rake"), manifests=("Gemfile{,.lock}",), tests=("*_spec.rb",))
)
