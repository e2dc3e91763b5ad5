"""What the roles must know of Python."""

from tdr.languages.parts.guidance import Guidance

GUIDANCE = Guidance(
    title="Python",
    test_framework="pytest",
    test_path="tests/test_{name}.py",
    test_setup_file="conftest.py",
    is_default=True,
    property_library="Hypothesis",
    package_prefix="pypi",
    mistakes=("SyntaxError", "IndentationError", "TabError", "NameError", "UnboundLocalError", "FixtureLookupError"),
    mistake_messages=(r"fixture '\w+' not found",),
    missing_code=("ImportError", "ModuleNotFoundError", "AttributeError"),
    ids_name_the_file=True,
    programs=("python", "python3"),
    long_string_quote='"""',
    import_words=("from", "import"),
    installed_folders=(".venv",),
)
