"""Generated files that were edited while what they are made from was not. The generator's next run would undo that."""

import os
from collections.abc import Mapping, Sequence
from posixpath import basename

from tdr.findings import Finding
from tdr.globs import matcher
from tdr.languages.diff import FileDiff
from tdr.languages.generated import files_named_in_header, globs_marked_generated, says_generated, source_stem
from tdr.languages.meaning import same_meaning


def edited_generated_files(files: Sequence[FileDiff], gitattributes: bytes) -> list[FileDiff]:
    """`gitattributes` is the base's."""
    is_marked = matcher(globs_marked_generated(gitattributes))
    edited = [file for file in files if file.old and file.new is not None and file.role in ("source", "docs")]
    generated = [file for file in edited if is_marked(file.path) or says_generated(file)]
    return [file for file in generated if not same_meaning(file)]


def source_has_changed(file: FileDiff, others: Sequence[FileDiff], generators: Mapping[str, bytes]) -> bool:
    """Whether one of the change's other files is a source of the generated one.

    Its sources are the files that its header names, its generators, and what those name. If the header names no
    generator, so are the files of its own stem.
    """
    inputs = (other for other in others if other.role not in ("test", "docs"))
    changed = {basename(other.path) for other in inputs if not same_meaning(other)}
    named = files_named_in_header(file)
    generator_names = set(map(basename, generators))
    if changed & (named | generator_names):
        return True
    if named.isdisjoint(generator_names) and source_stem(basename(file.path)) in map(source_stem, changed):
        return True
    return any(os.fsencode(name) in text for name in changed for text in generators.values())


def hand_edit(file: FileDiff) -> Finding:
    message = (
        f"{file.path} is generated, and nothing that it is made from has changed. "
        "Change its source and generate it again, or have a person approve the edit."
    )
    return Finding(message, "generated_file_edited", file.path, protected=(file.path,))
