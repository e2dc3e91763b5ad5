"""What `workspace/` is told of the languages, so that it leaves their tools' files out of a change."""

from tdr.languages.paths import is_among_tests, is_in_data_folder
from tdr.languages.registry import from_every_language, languages
from tdr.workspace.stray_files import FileRules


def litter() -> tuple[str, ...]:
    """What running tests leaves behind, as lines of a .gitignore."""
    return from_every_language(lambda files: files.litter)


def file_rules() -> FileRules:
    markers: dict[str, str] = {}
    for language in languages():
        markers.update(language.files.environment_markers)
    return FileRules(is_among_tests, is_in_data_folder, markers)
