"""Steps from one release of a real library to the next. The source archives are downloaded into the cache."""

import subprocess
import sys
import tarfile
from dataclasses import dataclass

from uv import find_uv_bin

from tdr.home import cache_dir
from tdr.languages.paths import role_of
from tdr.task import Kind
from tdr.verify import Policy
from tests.support.changes import Change
from tests.support.repos import commit, git, make_repo

STEPS = [
    ("cachetools", "8.0.4", "8.0.5"),
    ("humanize", "4.16.0", "4.17.0"),
    ("boltons", "26.1.0", "26.2.0"),
    ("tomlkit", "0.15.2", "0.15.3"),
    ("schema", "0.7.7", "0.7.8"),
    ("toolz", "1.1.0", "1.2.0"),
    ("semver", "3.2.1", "3.2.2"),
    ("itsdangerous", "2.1.1", "2.1.2"),
    ("sqlparse", "0.6.0", "0.6.1"),
]


def download(name, version):
    """The files of a source release, less the metadata that building it left."""
    folder = cache_dir() / "benchmarks/releases" / f"{name}-{version}"
    if not any(folder.glob("*.tar.gz")):
        options = ["-q", "--no-deps", "--no-binary", name, "-d", folder, f"{name}=={version}"]
        pip = [find_uv_bin(), "tool", "run", "-q", "-p", sys.executable, "pip"]
        subprocess.run([*pip, "download", *options], check=True)
    with tarfile.open(next(folder.glob("*.tar.gz"))) as archive:
        members = [member for member in archive if member.isfile() and ".egg-info/" not in member.name]
        return {member.name.partition("/")[2]: archive.extractfile(member).read() for member in members}


@dataclass(frozen=True)
class Release(Change):
    """With a `layer`, the step's source is withheld, which makes it a bad fix. A whole release is of no one kind."""

    step: tuple = ()

    def make(self, folder):
        old, new = (download(self.step[0], version) for version in self.step[1:])
        repo = make_repo(folder, old)
        base = git(repo, "rev-parse", "HEAD")
        changed = {path: new.get(path) for path in old.keys() | new.keys() if old.get(path) != new.get(path)}
        self.files.update({p: data for p, data in changed.items() if not (self.layer and role_of(p) == "source")})
        return repo, base, commit(repo, self.files)

    def rules(self):
        protected = tuple(path for path in self.files if role_of(path) not in ("source", "docs"))
        return Policy(tier=1, kind=Kind.FIX if self.layer else None, unprotect=protected)


_VERDICTS = {
    "tomlkit": "rejected",  # its own pinned mypy has 36 errors in this release, and 32 in the one before
    "semver": "needs_approval",  # it rewrites a doctest
}
RELEASES = [Release("{} {} to {}".format(*step), {}, step=step, verdict=_VERDICTS.get(step[0], "")) for step in STEPS]
WITHHELD = [Release(f"{release.name}, source withheld", {}, layer="suite", step=release.step) for release in RELEASES]
