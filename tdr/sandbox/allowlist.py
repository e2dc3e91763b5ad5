"""What a sandboxed command may read, and which of TDR's variables it gets. Both are allow-lists."""

import configparser
import glob
import os
from collections.abc import Collection, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from tdr.encoding import read_text
from tdr.sandbox.checkout import PROGRAM_FOLDERS, programs_only

# Not all of /usr, /etc or /opt: checkouts and keys live there too.
_SYSTEM = """/bin /sbin /lib* /usr/bin /usr/sbin /usr/lib* /usr/share /usr/include /usr/*-linux-*
    /usr/local/bin /usr/local/lib* /usr/local/share /usr/local/include /usr/local/cuda*
    /nix/store /sys/devices/system/cpu /etc/alternatives /etc/ld.so.cache /etc/ld-musl* /etc/localtime /etc/os-release
    /etc/ssl/certs /etc/ssl/cert.pem /etc/ssl/openssl.cnf /etc/pki/tls/certs /etc/pki/tls/cert.pem /etc/pki/ca-trust
    /etc/ca-certificates/extracted /etc/crypto-policies /etc/mime.types /etc/services /etc/protocols /etc/fonts
    /etc/java* /etc/maven/m2.conf /etc/maven/logging /etc/php /etc/R /etc/chromium.d"""
RESOLVER = [Path("/etc", name) for name in ("resolv.conf", "hosts", "nsswitch.conf")]
# Toolchain managers: a variable that names the folder, its default, and the parts that hold no credentials.
_MANAGERS = (
    ("PYENV_ROOT", ".pyenv", "versions version libexec"),
    ("RUSTUP_HOME", ".rustup", "."),
    ("ASDF_DATA_DIR", ".asdf", "installs plugins"),
    ("MISE_DATA_DIR", ".local/share/mise", "installs"),
    ("VOLTA_HOME", ".volta", "tools"),
    ("UV_PYTHON_INSTALL_DIR", ".local/share/uv/python", "."),
    ("UV_TOOL_DIR", ".local/share/uv/tools", "."),
)
_INSTALLATION_MARKS = ("pyvenv.cfg", "conda-meta", "pkg/tool", "lib/modules", "Cellar", "lib/python3*/os.py")
_OFTEN_LINKED = ("node", "python3", "go", "java")  # programs on PATH that lead into an installation elsewhere
_ALWAYS = ("TZ", "JAVA_HOME", "GOROOT", "PYENV_VERSION", "RUSTUP_TOOLCHAIN")
_CERTIFICATES = (
    "SSL_CERT_FILE",
    "SSL_CERT_DIR",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "PIP_CERT",
)
# These count in any case of letters.
_INDEXES = """PIP_INDEX_URL PIP_EXTRA_INDEX_URL PIP_FIND_LINKS PIP_TRUSTED_HOST
    UV_INDEX_URL UV_EXTRA_INDEX_URL UV_INDEX UV_DEFAULT_INDEX UV_FIND_LINKS
    UV_NATIVE_TLS UV_SYSTEM_CERTS UV_INSECURE_HOST UV_HTTP_TIMEOUT UV_OFFLINE
    NPM_CONFIG_REGISTRY COREPACK_NPM_REGISTRY GOPROXY""".split()  # noqa: SIM905


def readable(checkout: Path | None = None) -> list[Path]:
    """The system's programs and libraries, and the toolchains on PATH."""
    return list(_programs(os.environ.get("PATH", os.defpath), Path.home(), checkout))


def variables() -> dict[str, str]:
    """Those that every command gets."""
    folders = _search_path(os.environ.get("PATH", os.defpath))
    found = {"PATH": os.pathsep.join(map(str, folders)), "LANG": "C.UTF-8", "GIT_CONFIG_NOSYSTEM": "1"}
    found |= {name: str(folder) for name, folder, _ in _managers(Path.home())}
    return found | _users_values(_ALWAYS)


def certificates() -> dict[str, str]:
    """The variables that name the user's certificate authorities, for a run with a network."""
    return _users_values(_CERTIFICATES)


def indexes() -> dict[str, str]:
    """The variables that name the user's package indexes. They may hold passwords, so only installs get them."""
    found = {name: value for name, value in os.environ.items() if name.upper() in _INDEXES}
    return _indexes_in_files(found) | found


def _users_values(names: Collection[str]) -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if name in names}


def installation(program: Path) -> list[Path]:
    """What a program needs to run: its own folders, those of each link on the way, and a venv's base interpreter."""
    paths = [program, *_with_libraries(program.parent), *_with_libraries(Path(os.path.realpath(program.parent)))]
    base_interpreter = _setting(program.parent.parent / "pyvenv.cfg", "home")
    if base_interpreter:
        paths += _with_libraries(Path(base_interpreter))
    if program.is_symlink() and program.exists():
        target = os.path.normpath(program.parent.resolve() / program.readlink())
        paths += installation(Path(target))
    return paths


def outermost(paths: Iterable[Path]) -> list[Path]:
    """Those that exist, less any that lies in another."""
    kept: list[str] = []
    for path in sorted({f"{path}/" for path in paths}):
        if not (kept and path.startswith(kept[-1])) and os.path.exists(path[:-1]):
            kept.append(path)
    return [Path(path) for path in kept]


@cache
def _programs(search_path: str, home: Path, checkout: Path | None) -> list[Path]:
    paths = [Path(path) for pattern in _SYSTEM.split() for path in glob.glob(pattern)]
    managed = [folder / part for _, folder, parts in _managers(home) for part in parts.split()]
    for folder in _search_path(search_path):
        paths += _with_libraries(folder) + _with_libraries(Path(os.path.realpath(folder)))
        for name in _OFTEN_LINKED:
            if (folder / name).is_symlink():
                paths += installation(folder / name)
    return outermost(programs_only(paths, checkout) + managed)


def _search_path(text: str) -> list[Path]:
    return [Path(folder) for folder in dict.fromkeys(text.split(os.pathsep)) if os.path.isabs(folder)]


def _managers(home: Path) -> list[tuple[str, Path, str]]:
    """The entries of `_MANAGERS` that are installed, each with its folder."""
    installed = []
    for variable, default, parts in _MANAGERS:
        folder = Path(os.environ.get(variable) or home / default)
        if folder.is_dir():
            installed.append((variable, folder, parts))
    return installed


def _with_libraries(folder: Path) -> list[Path]:
    """A folder of programs with its libraries. Its whole parent only if that is an installation and nothing else."""
    parent = folder.parent
    if folder.name not in PROGRAM_FOLDERS:
        return []
    shared = (
        Path.home().is_relative_to(parent) or parent.name in (".local", "local", "usr") or (parent / ".git").exists()
    )
    if not shared and any(glob.glob(mark, root_dir=parent) for mark in _INSTALLATION_MARKS):
        return [folder, parent]
    return [folder, *(parent / name for name in ("lib", "lib64", "libexec", "include", "pyvenv.cfg"))]


def _indexes_in_files(variables: dict[str, str]) -> dict[str, str]:
    """The indexes that pip's and npm's files name. The files stay out of reach: they may hold tokens."""
    home = Path.home()
    pip = configparser.RawConfigParser(strict=False)
    with suppress(configparser.Error, UnicodeError):
        pip.read(["/etc/pip.conf", home / ".pip/pip.conf", home / ".config/pip/pip.conf"])
    index = variables.get("PIP_INDEX_URL") or pip.get("global", "index-url", fallback="")
    found: dict[str, str] = {}
    if index:
        found |= {"PIP_INDEX_URL": index, "UV_INDEX_URL": index}
    registry = _setting(home / ".npmrc", "registry")
    if registry:
        found["npm_config_registry"] = registry.split()[0]  # a comment may follow
    return found


def _setting(file: Path, key: str) -> str:
    """From a file of `key = value` lines; "" if it has none."""
    with suppress(OSError):
        for line in read_text(file).splitlines():
            name, _, value = line.partition("=")
            if name.rstrip() == key and value.strip():
                return value.strip()
    return ""
