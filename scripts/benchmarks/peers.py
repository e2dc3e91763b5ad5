"""The tools that TDR is measured beside, each installed when first needed."""

import subprocess
import sys
from pathlib import Path

from uv import find_uv_bin

from tdr.home import cache_dir

MINI = "mini-swe-agent==2.4.6"


def install(name: str, *packages: str) -> Path:
    """A virtual environment of that name in the cache, with the packages."""
    venv = cache_dir() / "benchmarks" / name
    subprocess.run([find_uv_bin(), "venv", "-q", "--allow-existing", "-p", sys.executable, venv], check=True)
    subprocess.run([find_uv_bin(), "pip", "install", "-q", "--compile-bytecode", "-p", venv, *packages], check=True)
    return venv


def install_mini() -> Path:
    """The folder with mini-swe-agent's programs."""
    return install(MINI.replace("==", "-"), MINI, "litellm>=1.114.2") / "bin"
