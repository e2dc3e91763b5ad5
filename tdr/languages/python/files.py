"""Python's files."""

from tdr.languages.language import Files

PYTHON = (".py", ".pyi")
_TEST_TOOLS = "{pytest,_pytest,pluggy,coverage,unittest,hypothesis}"

FILES = Files(
    suffixes=(*PYTHON, ".pyw"),
    interpreters={".py": ("python", "pypy", "uv")},
    imported_from_docs=True,
    runner_names=("pytest",),
    litter=(
        *("__pycache__/", "*.py[co]", "*.egg-info/", ".venv/", ".coverage", ".coverage.*"),
        *(".pytest_cache/", ".hypothesis/", ".mypy_cache/", ".ruff_cache/"),
    ),
    environment_markers={"pyvenv.cfg": "a virtual environment"},
    class_files=("{}.py",),
    definition_words=("def", "class"),
    generated_endings=("_pb2",),
    manifests=(
        "pyproject.toml",
        "setup.cfg",
        "/setup.py",
        "/environment.{yml,yaml}",
        "Pipfile",
        "*{requirements,constraints}*.{txt,in}",
        "requirements/*.{txt,in}",
        "{uv,poetry,pdm,Pipfile}.lock",
        "pylock*.toml",
    ),
    config=(
        "conftest.py",
        "{,.}pytest.{ini,toml}",
        "tox.{ini,toml}",
        "noxfile.py",
        ".coveragerc{,.toml}",
        "uv.toml",
        "{,.}ruff.toml",
        ".flake8",
        "{,.}pylintrc",
        "{,.}mypy.ini",
        "pyrightconfig.json",
        "/run{,-,_}test{,s}.py",
        "/{script,scripts,bin,ci,tools}/run{,-,_}test{,s}.py",
        # Python loads these before any test.
        "{site,user}customize.py",
        "{site,user}customize/**",
        "*.pth",
        "*.{dist,egg}-info/entry_points.txt",
        # These would stand in for the test tools.
        *(f"{root}/{_TEST_TOOLS}{end}" for root in ("", "/src") for end in (".py", "/__init__.py")),
    ),
    tests=("test_*.py", "test{,s}.py", "*.ambr"),
    test_helpers=("conftest.py",),
    test_modules=("test*.py",),
    misnamed_test_modules=("tests_*.py", "*_{tests,spec}.py"),
    scaffolding=("conftest.py", "__init__.py"),
    generated=("*_pb2{,_grpc}.{py,pyi}",),
    compiled=("*.{pyc,pyo}",),
    docs=("/{doc,docs,documentation}/**/conf.py",),
)
