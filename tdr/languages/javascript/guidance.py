"""What the roles must know of JavaScript and TypeScript."""

from tdr.languages.parts.guidance import Guidance

GUIDANCE = Guidance(
    title="JavaScript",
    test_framework="node:test",
    test_path="test/{name}.test.js",
    property_library="fast-check",
    package_prefix="npm",
    version_mark="@",
    mistakes=("SyntaxError",),
    mistake_messages=(r"\bTS1\d{3}\b",),  # TypeScript's errors of syntax
    missing_code=("TypeError",),  # a name that a module lacks is undefined, until it is used
    missing_messages=(
        r"(?:provide an export named|Named export|has no exported member(?: named)?|Cannot find name) '([\w$]+)'",
        r"Property '([\w$]+)' does not exist",
        r"(?:Cannot find module|Failed to load url|Failed to resolve import)()",
    ),
    programs=("node",),
    product_names=(r"[A-Z]\w*\.js", r"node\.js"),  # Vue.js is no file
    import_words=("import",),
    installed_folders=("node_modules",),
)
