"""A checkout in which the user has run `npm install`. TDR's own install takes seconds for each repository."""

import json
import subprocess

from filelock import FileLock

from tdr.home import cache_dir
from tests.support.repos import write

VITEST = {"vitest": "^4"}
RUNNERS = {
    "jest": "^30",
    "ts-jest": "^29",
    "mocha": "^12",
    "ava": "^7",
    "tape": "^5",
    "typescript": "^5",
    "tsx": "^4",
    "ts-node": "^10",
    "@babel/core": "^7",
    "@babel/preset-env": "^7",
    "@babel/register": "^7",
}
_FOLDERS = {"test-modules": VITEST, "test-runners": RUNNERS}


def lend_modules(repo):
    """Give `node_modules` to a project that needs one of these sets of packages and nothing else."""
    manifests = list(repo.glob("**/package.json"))
    if manifests != [repo / "package.json"] or any(repo.glob("*lock*")) or (repo / "node_modules").exists():
        return
    text = manifests[0].read_text()
    for name, packages in _FOLDERS.items():
        if f'"devDependencies": {json.dumps(packages)}' in text and text.lower().count("dependencies") == 1:
            write(repo, {".git/info/exclude": "/node_modules\n"})
            (repo / "node_modules").symlink_to(_installed(name, packages))


def _installed(name, packages):
    folder = cache_dir() / name
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "node_modules/.package-lock.json").exists():
            write(folder, {"package.json": json.dumps({"devDependencies": packages})})
            subprocess.run(["npm", "install", "--no-audit", "--no-fund"], cwd=folder, check=True, capture_output=True)
    return folder / "node_modules"
