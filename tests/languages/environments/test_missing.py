import pytest

from tdr.languages.javascript.environment.language_environment import NodeEnvironment
from tdr.languages.python.environment.missing import explain

LACKS = """pyyaml pillow psycopg2-binary python-dateutil google-cloud-storage numpy pytest-mock pytest-asyncio
    pytest-cov pytest-httpx npm:@scope/pkg npm:jsdom""".split()  # noqa: SIM905


@pytest.mark.parametrize(
    ("message", "package"),
    [
        ("ModuleNotFoundError: No module named 'yaml'", "pyyaml"),
        ("could not import 'PIL.Image': No module named 'PIL'", "pillow"),
        ("Error loading psycopg2 module: No module named 'psycopg2'", "psycopg2-binary"),
        ("No module named 'dateutil'", "python-dateutil"),
        ("No module named 'google'", "google-cloud-storage"),
        ("cannot import name 'storage' from 'google.cloud' (unknown location)", "google-cloud-storage"),
        ("Skipped: needs NumPy", "numpy"),
        ("fixture 'mocker' not found", "pytest-mock"),
        ("fixture 'httpx_mock' not found", "pytest-httpx"),
        ("'asyncio' not found in `markers` configuration option", "pytest-asyncio"),
        ("async def functions are not natively supported.", "pytest-asyncio"),
        ("error: unrecognized arguments: --cov-report=term", "pytest-cov"),
        ("Cannot find module '@scope/pkg/sub'", "npm:@scope/pkg"),
        ("Cannot find package 'jsdom' imported from a.js", "npm:jsdom"),
        ("No module named 'shop.gone'", ""),
        ("Cannot find module './jsdom'", ""),
        ("fixture 'basket' not found", ""),
        ("AssertionError: assert 'numpy' in missing", ""),
        ("FileNotFoundError: data/numpy.txt not found", ""),
    ],
)
def test_an_error_is_traced_to_the_lacking_package(message, package):
    in_npm = frozenset(name for name in LACKS if name.startswith("npm:"))
    assert (explain(message, set(LACKS) - in_npm) or NodeEnvironment(lacks=in_npm).explains(message)) == package
