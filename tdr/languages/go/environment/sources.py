"""Where the user's `go` gets modules from, and where it keeps them."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from tdr.languages.environments.package_tools import HostQuery, PackageTools
from tdr.languages.environments.user_settings import config_home, read_settings

_CHOICES_OF_SOURCE = ("GOPROXY", "GONOPROXY", "GOPRIVATE", "GOSUMDB", "GONOSUMDB", "GOINSECURE")
_FILE_URL = "file://"


def with_go_settings(variables: Mapping[str, str]) -> dict[str, str]:
    """The variables, over what `go env -w` has written."""
    folder = Path.home() / "Library/Application Support" if sys.platform == "darwin" else config_home(variables)
    lines = read_settings(Path(variables.get("GOENV") or folder / "go/env")).splitlines()
    written = {name: value for name, _, value in (line.partition("=") for line in lines)}
    return written | {name: value for name, value in variables.items() if value}


def choice_of_sources(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: variables[name] for name in _CHOICES_OF_SOURCE if variables.get(name)}


def proxy_folders(variables: Mapping[str, str]) -> list[Path]:
    proxies = variables.get("GOPROXY", "").replace("|", ",").split(",")
    return [Path(unquote(proxy.removeprefix(_FILE_URL))) for proxy in proxies if proxy.startswith(_FILE_URL)]


def module_cache(variables: Mapping[str, str]) -> Path:
    workspace = variables.get("GOPATH", "").partition(os.pathsep)[0] or Path.home() / "go"
    return Path(variables.get("GOMODCACHE") or Path(workspace, "pkg/mod")).absolute()


class _GoTools(PackageTools):
    def users_indexes(self) -> list[str]:
        return [with_go_settings(os.environ).get("GOPROXY", "")]


TOOLS = _GoTools(
    manifests=("go.{mod,sum,work,work.sum}",),
    source_readers={"go.{mod,sum,work,work.sum}": lambda text: ()},  # they name modules, and never an address
    programs=("go",),
    source_options=(r"""GOPROXY["']?\s?=""",),
    printing_hosts=(
        HostQuery(
            "go",
            '"$0" env GOPROXY; echo "https://$("$0" env GOSUMDB)"',
            also=("storage.googleapis.com:443",),  # large modules
        ),
    ),
    offline_signs=("dial tcp", "proxyconnect tcp"),
    setup_downloads={"GOMODCACHE": "go"},
)
