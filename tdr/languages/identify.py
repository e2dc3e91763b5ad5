"""Which language a file is written in. Data, documents and assets have none.

A suffix that no table knows counts as a language of its own, so that code is never passed over as data.
"""

import functools
import posixpath
import re

from tdr.languages.language import Files, Language
from tdr.languages.registry import languages

MAX_SOURCE_BYTES = 2 << 20  # no parser is given more: a syntax tree takes some hundred times as much memory

_NOT_CODE = """
    .json .jsonl .ndjson .json5 .jsonc .geojson .yaml .yml .toml .ini .cfg .conf .config .cnf .properties .env .xml .xsd
    .plist .lock .sum .mod .csv .tsv .psv .dat .data .txt .text .log .list .lst .map .tab .out .in .typed .patch .diff
    .example .sample .dist .default .template .local .dev .development .test .staging .prod .production .spec .schema
    .sql .graphql .gql .proto .prisma .avsc .ttl .rdf .bib .cff .ics .vcf .eml .har .http .pem .crt .pub .asc
    .service .timer .socket .desktop .rules .dockerfile .containerfile .webmanifest .code-workspace .iml .ui .qrc
    .md .mdx .markdown .rst .adoc .org .tex .rtf .man .pod .ipynb .mmd .dot .puml .drawio .excalidraw
    .html .htm .xhtml .css .scss .sass .less .styl .j2 .jinja .jinja2 .tpl .tmpl .mako .hbs .mustache .ejs .erb .njk
    .liquid .twig .pug .po .pot .ftl .xlf .xliff .strings .arb .srt .vtt .svg .eps .obj .gltf .snap
    .bin .raw .pkl .pt .onnx .h5 .npy .npz .parquet .weights .model .ckpt .safetensors .db .sqlite .psd .zip .gz .tar
    .mdc .qmd .rmd .asciidoc .xsl .xslt .resx .kml .gpx .pcss .tfvars .work .key .enc .secret .secrets .token
"""
_ASSETS = """
    .png .jpg .jpeg .gif .webp .avif .bmp .ico .icns .tif .tiff .pdf .woff .woff2 .ttf .otf .eot
    .mp3 .wav .ogg .flac .mp4 .webm .mo
"""
ASSETS = tuple(_ASSETS.split())
_DATA_SUFFIXES = frozenset([*_NOT_CODE.split(), *ASSETS])
_TEMPLATES = (".j2", ".jinja", ".jinja2", ".tpl", ".tmpl", ".template", ".in", ".erb", ".example", ".sample", ".txt")
_DATA_FOLDERS = frozenset(("data", "assets", "resources", "fixtures", "templates", "locale", "locales", "i18n"))
_SHEBANG = re.compile(rb"#! *(?:\S*/env +(?:-\S+ +|\w+=\S* +)*)?(?:\S*/)?([\w.+-]+)")


def language_of(path: str, content: bytes | None = None) -> Language | None:
    """By the file's suffix or its `#!` line."""
    suffix = _suffix_of_language(path, content)
    return _language_with(suffix) if suffix else None


def language_name(path: str, content: bytes | None = None) -> str:
    language = language_of(path, content)
    return language.name if language else ""


def is_known(language: Language | None) -> bool:
    return language in languages()


def is_code(path: str) -> bool:
    """Whether its suffix is that of a known language."""
    return _suffix(path) in _by_suffix()


def is_interpreter(program: str) -> bool:
    """Whether a program of this name runs the scripts of a known language."""
    return bool(_suffix_run_by(program))


def names_a_test_runner(manifest: bytes) -> bool:
    """Whether a manifest with this content may set a test runner up."""
    return any(name.encode() in manifest for language in languages() for name in language.files.runner_names)


def typed_path(path: str, content: bytes | None) -> str:
    """The path, with its language's suffix added if only a `#!` line tells that."""
    suffix = _suffix_of_language(path, content)
    return path if suffix == _suffix_of_language(path, None) else path + suffix


def is_binary(content: bytes | None) -> bool:
    """As git tells it."""
    return b"\0" in (content or b"")[:8000]


def _suffix(path: str) -> str:
    return posixpath.splitext(path)[1].lower()


def _suffix_of_language(path: str, content: bytes | None) -> str:
    """The file's own suffix, or the one that its `#!` line stands for. Empty if it is not code."""
    suffix = _suffix(path)
    if suffix in _by_suffix():
        return suffix
    shebang = _SHEBANG.match(content or b"")
    if shebang and suffix not in _TEMPLATES:
        interpreter = shebang[1].decode()
        return _suffix_run_by(interpreter) or f".{interpreter}"
    return "" if _is_data(path) or is_binary(content) else suffix


def _is_data(path: str) -> bool:
    folder, name = posixpath.split(path)
    suffix = _suffix(name)
    is_named_file = name.startswith((".", "Dockerfile", "LICENSE")) or not suffix[1:2].isalpha()
    return suffix in _DATA_SUFFIXES or is_named_file or not _DATA_FOLDERS.isdisjoint(folder.split("/"))


def _suffix_run_by(interpreter: str) -> str:
    """Empty if no known language has that interpreter."""
    program = interpreter.rstrip("0123456789.")
    for language in languages():
        for suffix, programs in language.files.interpreters.items():
            if program in programs:
                return suffix
        if program == language.name:
            return language.files.suffixes[0]
    return ""


@functools.cache
def _by_suffix() -> dict[str, Language]:
    return {suffix: language for language in reversed(languages()) for suffix in language.files.suffixes}


@functools.cache
def _language_with(suffix: str) -> Language:
    """One that TDR does not know is named for its suffix, and has no parts."""
    return _by_suffix().get(suffix) or Language(name=suffix[1:], files=Files(suffixes=(suffix,)))
