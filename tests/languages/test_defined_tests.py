import pytest

from tdr.languages.defined_tests import defined_tests

PYTHON = b'''
# above
@mark.parametrize("a", [param(1, id="label")])
def test_one(a):
    """doc"""
    assert f("# text") == a  # beside
def helper(): pass
'''
JAVASCRIPT = b"""
// above
it.each([1])("one", (a) => { expect(f("// text")).toBe(a); /* beside */ });
const sample = 'test("in a string", () => {})';
"""
GO = b'func TestOne(t *testing.T) {\n\t// beside\n}\nvar s = "func TestNot"\nfunc helper() {}\n'
RUST = b"mod tests {\n// fn above\n#[tokio::test]\nasync fn one() {}\nfn helper() {}\n}"
JAVA = b"class ATest {\n// void above\n@Test void one() {}\n@BeforeEach void setUp() {}\n}"
RUBY = b'describe "a" do\n  it "one" do\n    # def beside\n    f("x")\n  end\nend\n'


@pytest.mark.parametrize(
    ("path", "source", "name", "remarks"),
    [
        ("test_a.py", PYTHON, "test_one", {"#", "above", "beside", "doc", "label"}),
        ("test_a.py", b"\xef\xbb\xbf# above\r\ndef test_one(): pass\r\n", "test_one", {"#", "above"}),
        ("a.test.ts", JAVASCRIPT, "one", {"//", "above", "/*", "beside", "*/"}),
        ("a_test.go", GO, "TestOne", {"//", "beside"}),
        ("tests/a.rs", RUST, "one", {"//", "fn", "above"}),
        ("ATest.java", JAVA, "one", {"//", "void", "above"}),
        ("a_spec.rb", RUBY, "one", {"#", "def", "beside"}),
        ("a_test.c", b"// void above\nvoid one(void) {}", "one", {"//", "void", "above"}),
        ("test_a.sh", b"# def above\ntest_one() { :; }", "test_one", {"#", "def", "above"}),
        ("a_test.swift", b"// func above\nfunc one() {}", "one", set()),
    ],
)
def test_a_test_comes_with_what_is_written_about_it(path, source, name, remarks):
    [test] = defined_tests(path, source)
    assert (test.name, set(test.remarks.split())) == (name, remarks)
    assert name in test.source


def test_a_file_that_does_not_parse_defines_none():
    assert defined_tests("test_a.py", b"def test_one(:\n") == []
