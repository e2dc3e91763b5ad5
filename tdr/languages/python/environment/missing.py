"""Which declared package an import, or a test's error, points at. A package that is absent cannot be asked."""

import re
from collections.abc import Collection, Iterator

from tdr.languages.environments.language_environment import words_said_absent
from tdr.languages.python.environment.versions import canonical_name

# Packages whose module cannot be told from their name.
_PACKAGES_OF_MODULE = {
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "bson": "pymongo",
    "cairo": "pycairo",
    "corsheaders": "django-cors-headers",
    "crypto": "pycryptodome pycrypto",
    "cryptodome": "pycryptodomex",
    "cv2": "opencv-python opencv-python-headless opencv-contrib-python opencv-contrib-python-headless",
    "django-filters": "django-filter",
    "dns": "dnspython",
    "factory": "factory-boy",
    "fitz": "pymupdf",
    "gi": "pygobject",
    "google": "protobuf",
    "googleapiclient": "google-api-python-client",
    "grpc": "grpcio",
    "grpc-tools": "grpcio-tools",
    "markdown-it": "markdown-it-py",
    "mpl-toolkits": "matplotlib",
    "mysqldb": "mysqlclient",
    "osgeo": "gdal",
    "pil": "pillow",
    "pkg-resources": "setuptools",
    "pythonjsonlogger": "python-json-logger",
    "pywt": "pywavelets",
    "rest-framework": "djangorestframework",
    "rest-framework-simplejwt": "djangorestframework-simplejwt",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "telegram": "python-telegram-bot",
    "websocket": "websocket-client",
}
# The fixtures, markers and options of pytest plugins, where they do not begin with the plugin's name.
_WORDS_OF_PLUGIN = {
    "pytest-aiohttp": "aiohttp-client aiohttp-server",
    "pytest-asyncio": "event-loop unused-tcp-port",
    "pytest-django": "db transactional-db client admin-client admin-user rf settings live-server mailoutbox reuse-db",
    "pytest-flask": "client live-server",
    "pytest-freezegun": "freezer freeze-time",
    "pytest-freezer": "freeze-time",
    "pytest-localserver": "httpserver smtpserver",
    "pytest-mock": "mocker class-mocker module-mocker package-mocker session-mocker",
    "pytest-playwright": "page browser context",
    "pytest-qt": "qtbot qapp",
    "pytest-recording": "vcr",
    "pytest-regressions": "data-regression file-regression num-regression",
    "pytest-rerunfailures": "flaky reruns",
    "pytest-subprocess": "fp fake-process",
    "pytest-xdist": "n numprocesses dist worker-id",
    "pyfakefs": "fs",
    "syrupy": "snapshot",
}
_ASYNC_PLUGINS = ("pytest-asyncio", "anyio", "pytest-trio", "pytest-aiohttp", "pytest-tornasync", "pytest-twisted")
_DECORATION = re.compile(r"^(python-|py-?|django-|flask-|pytest-)|-?(python|py|binary|cpu|gpu|headless)$|\d+$")
_MISSING_MODULE = re.compile(r"(?:No module named|could not import|No package metadata was found for) ['\"]?([\w.-]+)")
_MISSING_PART = re.compile(r"cannot import name '(\w+)' from '([\w.]+)' \(unknown location\)")
_MISSING_PLUGIN = re.compile(
    r"fixture '(\w+)' not found|'(\w+)' not found in `markers`|Unknown pytest\.mark\.(\w+)|"
    r"Unknown config option: (\w+)|unrecognized arguments: -+([\w-]+)"
)


def package_providing(module: str, packages: Collection[str]) -> str:
    """The one of these Python packages that gives a module, going by their names; "" if none does."""
    parts = module.split(".")
    for length in range(len(parts), 0, -1):
        name = canonical_name("-".join(parts[:length]))
        known = [name, *_PACKAGES_OF_MODULE.get(name, "").split()]
        alike = [package for package in sorted(packages) if name.replace("-", "") in _spellings(package)]
        for package in [*known, *alike]:
            if package in packages:
                return package
    return ""


def explain(message: str, lacks: Collection[str]) -> str:
    """The lacking package that accounts for a test's error or its reason for a skip; "" if none does."""
    return next(filter(None, _suspects(message, lacks)), "")


def _suspects(message: str, lacks: Collection[str]) -> Iterator[str]:
    yield from _for_missing_modules(message, lacks)
    yield from _for_missing_plugins(message, lacks)
    for word in map(canonical_name, words_said_absent(message)):
        names = [word, *_PACKAGES_OF_MODULE.get(word, "").split()]
        yield from (name for name in names if name in lacks)


def _for_missing_modules(message: str, lacks: Collection[str]) -> Iterator[str]:
    modules = _MISSING_MODULE.findall(message)
    modules += [f"{parent}.{name}" for name, parent in _MISSING_PART.findall(message)]
    for module in modules:
        yield package_providing(module, lacks)
        namespace = f"{canonical_name(module)}-"  # `google`, for google-cloud-storage
        yield from (package for package in lacks if package.startswith(namespace))


def _for_missing_plugins(message: str, lacks: Collection[str]) -> Iterator[str]:
    for groups in _MISSING_PLUGIN.findall(message):
        yield _plugin(canonical_name("".join(groups)), lacks)
    if "async def" in message and "not natively supported" in message:
        yield from (plugin for plugin in _ASYNC_PLUGINS if plugin in lacks)


def _plugin(word: str, lacks: Collection[str]) -> str:
    for package in sorted(lacks):
        own = package.removeprefix("pytest-")
        if word in _WORDS_OF_PLUGIN.get(package, "").split() or f"{word}-".startswith(f"{own}-"):
            return package
    return ""


def _spellings(package: str) -> set[str]:
    """What its module may be called, without dashes: `yaml` for pyyaml, `psycopg2` for psycopg2-binary."""
    pieces = [package, _DECORATION.sub("", package, count=1), _DECORATION.sub("", package)]
    return {piece.replace("-", "") for piece in pieces}
