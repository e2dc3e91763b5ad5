"""The names that modules offer, take, and leave undefined."""

import pytest

from tdr.languages.javascript.modules.reader import JavaScriptModules
from tdr.languages.python.modules.reader import PythonModules

javascript = JavaScriptModules()
python = PythonModules()


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("export function a() {}\nexport const b = 1, { c } = d;\nexport { e as f };", "a b c f"),
        ("export default 1;\nexport * as g from './g.js';", "default g"),
        ("exports.a = 1;\nmodule.exports.b = 2;", "a b default"),
        ("module.exports = { a, b: 1, c() {} };", "a b c default"),
        ("export * from './g.js';", None),
        ("module.exports = { ...more };", None),
        ("Object.assign(exports, more);", None),
    ],
)
def test_the_exports_of_a_javascript_module(source, names):
    assert javascript.offered("m.js", source.encode(), ()) == (names and set(names.split()))


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("import z, { a, b as c } from './m.js';", ["", "default", "a", "b"]),
        ("import * as m from './m';\nm.a();", ["", "a"]),
        ("const { a, b: c } = require('./m');", ["", "a", "b"]),
        ("const m = require('./m');\nconst f = () => m.a();", ["", "a"]),
        ("const m = require('./m');\nconst f = (m) => m.a();", [""]),
        ("const f = async () => { const { a } = await import('./m.js'); };", ["", "a"]),
        ("import { a } from 'm';", []),
    ],
)
def test_what_a_javascript_file_takes_from_a_module(source, names):
    assert [use.name for use in javascript.uses("u.js", source.encode(), {"m.ts"})] == names


@pytest.mark.parametrize(
    ("reader", "path", "definition", "rest"),
    [
        (javascript, "a.js", "function pad(s) { return s; }\n", "export const f = (s) => pad(s);\n"),
        (javascript, "a.js", "  pad() {}\n", "class A {\nDEFINITION  f() { this.pad(); }\n}\n"),
        (javascript, "a.ts", "  pad() {}\n", "class A implements B {\nDEFINITION  f() { this.pad(); }\n}\n"),
        (python, "a.py", "def pad(s): return s\n", "def f(s): return pad(s)\n"),
        (python, "a.py", "    def pad(self): pass\n", "class A:\nDEFINITION    def f(self): self.pad()\n"),
    ],
)
def test_a_file_still_uses_what_it_no_longer_defines(reader, path, definition, rest):
    text = rest if "DEFINITION" in rest else f"DEFINITION{rest}"
    old, new = (text.replace("DEFINITION", part).encode() for part in (definition, ""))
    assert [name for name, _ in reader.undefined(path, old, new)] == ["pad"]
    assert not list(reader.undefined(path, old, old))


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("export const f = (total) => totl + 1;", ["totl"]),
        ("import { pad } from './b.js';\nexport const f = ({ a }, [b]) => pad(a, b, process, Date, typeof c);", []),
        ("const f = () => fromAnotherScript();", []),
    ],
)
def test_a_javascript_module_reads_a_name_that_nothing_binds(source, names):
    assert [name for name, _ in javascript.undefined("a.js", b"", source.encode())] == names


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("pyproject.toml", '# old = "shop.cli:gone"\n[project.scripts]\nshop = "shop.cli:main"\n'),
        ("pyproject.toml", '[tool.poe.tasks.shop]\nhelp = "Run it"\nscript = "shop.cli:main(debug=True)"\n'),
        ("pyproject.toml", '[tool.a]\nscripts = """\nshop = shop.cli:main\nb = c:d\n"""\n'),
        ("pyproject.toml", '[tool.a]\n# not shop.cli:main_loop\napp = "shop.cli:main --reload"\n'),
        ("setup.cfg", "[options.entry_points]\n\nconsole_scripts = shop = shop.cli:main ; a = b\n"),
        ("setup.cfg", "[options.entry_points]\nconsole_scripts =\n    shop = shop.cli:main [extra]\n"),
    ],
)
def test_a_manifest_uses_its_entry_points(path, text):
    (use,) = python.uses(path, text.encode(), {"shop/cli.py"})
    assert (use.module, use.name, use.line) == ("shop/cli.py", "main", 3)


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("import a.b\nc = 1  # not globals()\n", {"a", "c"}),
        ("globals().update(more)\n", None),
        ("from a import *\n", None),
        ("def __getattr__(name): ...\n", None),
    ],
)
def test_the_names_of_a_python_module(source, names):
    assert python.offered("m.py", source.encode(), ()) == names
