"""C."""

from tdr.languages.language import Files, Language

LANGUAGE = Language(name="c", files=Files(suffixes=(".c", ".h")))
