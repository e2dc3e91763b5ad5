"""What the roles must know of JavaScript and TypeScript."""

from tdr.languages.parts.guidance import Guidance

GUIDANCE = Guidance(
    title="JavaScript",
    test_framework="node:test",
    test_path="test/{name}.test.js",
    property_library="fast-check",
    package_prefix="npm",
    mistakes=("SyntaxError",),
    programs=("node",),
    product_names=(r"[A-Z]\w*\.js", r"node\.js"),  # Vue.js is no file
    import_words=("import",),
    installed_folders=("node_modules",),
)
