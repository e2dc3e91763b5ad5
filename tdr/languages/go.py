"""Go."""

from tdr.languages.language import Files, Language

LANGUAGE = Language(name="go", files=Files(suffixes=(".go",), manifests=("go.{mod,sum}",)))
