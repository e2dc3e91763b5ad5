"""Languages that TDR knows only by their files. Their tests run through the `test` setting."""

from tdr.languages.language import Files, Language

_FILES = {
    "c++": Files(suffixes=(".cc", ".cpp", ".cxx", ".hh", ".hpp", ".hxx")),
    "c#": Files(suffixes=(".cs",), test_modules=("*Test{,s}.cs",)),
    "cython": Files(suffixes=(".pyx", ".pxd", ".pxi")),
    "dart": Files(suffixes=(".dart",)),
    "elixir": Files(suffixes=(".ex", ".exs")),
    "groovy": Files(suffixes=(".groovy",)),
    "kotlin": Files(suffixes=(".kt", ".kts"), test_modules=("*Test{,s}.kt",)),
    "lua": Files(suffixes=(".lua",)),
    "perl": Files(suffixes=(".pl", ".pm", ".t")),
    "php": Files(suffixes=(".php",), manifests=("composer.{json,lock}",), test_modules=("*Test{,s}.php",)),
    "r": Files(suffixes=(".r",)),
    "scala": Files(suffixes=(".scala",)),
    "svelte": Files(suffixes=(".svelte",)),
    "swift": Files(suffixes=(".swift",)),
    "vue": Files(suffixes=(".vue",)),
}
LANGUAGES = tuple(Language(name=name, files=files) for name, files in _FILES.items())

# As `Files.inline_tests`, for Zig and D, whose files TDR does not know.
INLINE_TESTS = (r'^\s*test "', r"^\s*unittest\s*\{")
