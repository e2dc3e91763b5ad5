"""What the probe is asked to do."""

import secrets
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from tdr.languages.identify import language_name
from tdr.languages.results import RunRequest, file_of


@dataclass(frozen=True, kw_only=True)
class ProbeRequest:
    """It goes to the probe's standard input, where no test can read it."""

    report: str  # the file to write
    token: str  # a secret that starts each line of the report
    select: list[str]  # ids, files and folders; none means every test
    cover: tuple[str, ...]
    seed: int | None
    repeat: int
    patience: float | None
    origins: dict[str, list[str]]  # for each changed module's file, the names that it is imported by
    scripts: list[str]  # changed Python programs that have no suffix
    folder: str = "."
    closely: bool = False


def probe_request(request: RunRequest, root: Path, report: Path) -> ProbeRequest:
    names = [name.removeprefix("./") for name in request.select]
    as_folders = [f"{name.rstrip('/')}/" for name in names]
    return ProbeRequest(
        report=str(report),
        token=secrets.token_hex(8),
        select=[] if "." in names else names + as_folders,
        cover=request.cover,
        seed=request.seed,
        repeat=request.repeat,
        patience=request.patience,
        origins={path: _module_names(path, root) for path in request.origins if path.endswith(".py")},
        scripts=[path for path in request.origins if _is_script(path, root)],
    )


def paths_to_collect(select: Sequence[str], root: Path) -> list[str]:
    """pytest refuses to start if it is given a file that it cannot collect, such as a test's data."""
    runnable = [name for name in select if "::" in name or name.endswith((".py", ".rst")) or (root / name).is_dir()]
    paths = dict.fromkeys(file_of(name).removeprefix("./") for name in runnable)
    return [f"./{path}" for path in paths if (root / path).exists()]


def _is_script(path: str, root: Path) -> bool:
    """Whether only its `#!` line tells that a file is Python."""
    file = root / path
    if language_name(path) or file.is_symlink() or not file.is_file():
        return False
    with file.open("rb") as script:
        return language_name(path, script.readline(300)) == "python"


def _module_names(path: str, root: Path) -> list[str]:
    """What a file is imported as: from the root, from `src`, or from the folder of its outermost package."""
    parts = PurePosixPath(path.removesuffix(".py").removesuffix("/__init__")).parts
    starts = {1 if path.startswith(("src/", "lib/")) else 0}
    for depth in range(len(parts)):
        if root.joinpath(*parts[: depth + 1], "__init__.py").exists():
            starts.add(depth)
            break
    modules = [parts[start:] for start in starts]
    return [".".join(module) for module in modules if module and module[0] not in sys.stdlib_module_names]
