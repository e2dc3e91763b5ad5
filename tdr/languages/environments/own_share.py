"""What one project of several gets of the repository's manifests and settings."""

import os
import shlex
from dataclasses import replace
from pathlib import Path

from tdr.languages.environments.tables import TextFiles
from tdr.languages.layout import RepositoryLayout
from tdr.settings import Settings
from tdr.workspace.subfolder import TOP, is_within, seen_from


def without_inner_projects(manifests: TextFiles, layout: RepositoryLayout, root: str) -> TextFiles:
    inner = [seen_from(root, other) for other in layout.below(root)]
    paths = [path for path in manifests.contents if not any(is_within(folder, path) for folder in inner)]
    return TextFiles({path: manifests.contents[path] for path in paths})


def settings_at(root: str, settings: Settings, checkout: Path | None) -> Settings:
    """The user wrote `setup` and `python` for the top of the repository."""
    if root == TOP:
        return settings
    setup = settings.setup and f"cd {shlex.quote(seen_from(root, TOP))}; {settings.setup}"
    python = settings.python
    if python and checkout and os.path.lexists(checkout / python):
        python = str(checkout / python)
    return replace(settings, setup=setup, python=python)
