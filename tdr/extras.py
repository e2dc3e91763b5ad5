"""Optional parts: when one is missing, say exactly how to install it from where this TDR came."""

import json
import shlex
import sys
from importlib import metadata, util
from pathlib import Path
from urllib.parse import unquote, urlparse

from tdr.errors import EnvironmentFault

MODULES = {
    "local": ("xllamacpp", "gguf", "huggingface_hub"),
    "web": ("starlette", "uvicorn"),
    "mcp": ("mcp",),
    "notify": ("apprise",),
    "cluster": ("cryptography", "temporalio"),
}


def installed(extra: str) -> bool:
    return all(util.find_spec(module) for module in MODULES[extra])


def require(extra: str) -> None:
    """Raise EnvironmentFault, with the install command, unless the extra is there. Imports nothing."""
    if not installed(extra):
        raise EnvironmentFault(f'This needs TDR\'s "{extra}" extra. Install it with: {install_command(extra)}')


def install_command(extra: str) -> str:
    """Always a path or a URL, because the name `tdr` on the public index is somebody else's."""
    try:
        origin = json.loads(metadata.distribution("tdr").read_text("direct_url.json") or "{}")
    except metadata.PackageNotFoundError:
        origin = {}
    url = origin.get("url", "")
    vcs = origin.get("vcs_info")
    if vcs:
        target = [f"tdr[{extra}] @ {vcs['vcs']}+{url}@{vcs['commit_id']}"]
    elif url.startswith("file:"):
        target = [f"{unquote(urlparse(url).path)}[{extra}]"]
        if origin.get("dir_info", {}).get("editable"):
            target.insert(0, "-e")
    elif url:
        target = [f"tdr[{extra}] @ {url}"]
    else:
        target = [f"{Path(__file__).parents[1]}[{extra}]"]
    return shlex.join([sys.executable, "-m", "uv", "pip", "install", "--python", sys.executable, *target])
