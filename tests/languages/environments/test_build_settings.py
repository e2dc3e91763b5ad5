import pytest

from tdr.languages.python.environment.build_settings import version_files
from tdr.languages.python.environment.manifests import PythonManifests


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("pyproject.toml", '[tool.setuptools.packages.find]\nwhere = ["lib"]\n[tool.x]\nversion-file = "v.py"'),
        ("pyproject.toml", '[tool.setuptools]\npackage-dir = {"" = "lib"}\n[tool.x]\nwrite_to = "v.py"'),
        ("pyproject.toml", '[tool.poetry]\npackages = [{include = "a", from = "lib"}]\n[tool.x]\nwrite-to = "v.py"'),
        ("setup.cfg", "[options]\npackage_dir =\n  = lib\n[versioneer]\nversionfile_source = v.py\n"),
        ("setup.py", "setup(package_dir={'': 'lib'}, use_scm_version={'write_to': 'v.py'}, name=name())"),
    ],
)
def test_source_folders_and_version_files_are_found_in_any_format(path, text):
    manifests = PythonManifests({path: text.encode()})
    assert (manifests.roots, version_files(manifests)) == (["lib"], ["v.py"])
