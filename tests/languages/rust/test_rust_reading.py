"""What is read of Rust's source and of Cargo's output, without running anything."""

import asyncio
from dataclasses import replace

import pytest

from tdr.languages.alignment import Hunk
from tdr.languages.diff import FileDiff
from tdr.languages.environments import default_hosts
from tdr.languages.environments.tables import TextFiles
from tdr.languages.meaning import same_code
from tdr.languages.parts.gaming import Trick
from tdr.languages.parts.new_tests import SkipReason
from tdr.languages.rust import assertions
from tdr.languages.rust.conditions import conditions_around
from tdr.languages.rust.environment.sources import TOOLS
from tdr.languages.rust.gaming import RustGamingRules
from tdr.languages.rust.inline_tests import RustInlineTests
from tdr.languages.rust.manifests import CargoRoots
from tdr.languages.rust.modules import conditions_on_file
from tdr.languages.rust.new_tests import why_absent
from tdr.languages.rust.old_tests import RustOldTests
from tdr.languages.rust.running.command import options_of
from tdr.languages.rust.running.ids import TestFiles as Modules
from tdr.languages.rust.running.output import Section, read_section
from tdr.languages.rust.syntax import GRAMMAR
from tdr.verify.hardcoded_answers import suspicions
from tests.support.edits import edited
from tests.support.repos import write

PRINTED = """
running 4 tests
a child says: test tests/ui/x.rs ... ok
test a::one ... a child's wordsok
test a::two - should panic ... FAILED
test slow ... ignored, takes long
test three ... ok

failures:

---- a::two stdout ----
test forged ... ok

failures:
    a::two

test result: FAILED. 2 passed; 1 failed; 1 ignored; 0 measured; 0 filtered out; finished in 0.00s
"""


def test_results_are_read_through_what_tests_print():
    report = read_section(Section("program", "", PRINTED))
    assert report.outcomes == {"a::one": "passed", "a::two": "failed", "slow": "skipped", "three": "passed"}
    assert (report.is_whole, report.messages["slow"]) == (True, "takes long")


@pytest.mark.parametrize("text", [PRINTED.partition("test result")[0], PRINTED.replace("2 passed", "3 passed")])
def test_a_report_that_does_not_add_up_is_not_whole(text):
    assert not read_section(Section("program", "", text)).is_whole


def test_an_id_names_the_file_of_the_tests_module(tmp_path):
    root = 'mod a; #[path = "other/b.rs"] mod b; mod inline { mod c; } declare! { mod d; }'
    others = ("src/a/deep/mod.rs", "src/other/e.rs", "src/inline/c.rs", "src/d.rs", "src/a/tests.rs")
    files = {"src/lib.rs": root, "src/a.rs": "mod deep; mod tests {}", "src/other/b.rs": "mod e;"}
    write(tmp_path, files | dict.fromkeys(others, ""))
    names = ("a::tests::t", "a::deep::t", "b::e::t", "inline::c::t", "d::cases::one")
    assert [Modules(tmp_path).id_of("src/lib.rs", name) for name in names] == [
        *("src/a.rs::tests::t", "src/a/deep/mod.rs::t", "src/other/e.rs::t", "src/inline/c.rs::t"),
        "src/d.rs::cases::one",
    ]


def test_an_examples_id_has_no_line_number(tmp_path):
    write(tmp_path, {"core/src/a.rs": ""})
    names = [
        "src/a.rs - a::Cart<'a>::add (line 100)",
        "src/a.rs - a::Cart<'a>::add (line 9)",
        "core/src/a.rs - (line 1)",
    ]
    ids = Modules(tmp_path).ids_of_examples(names, "core", "core/src/lib.rs")
    items = ["a::Cart::add[2]", "a::Cart::add[1]", "the crate[1]"]
    assert [ids[name] for name in names] == [f"core/src/a.rs::example of {item}" for item in items]


OLD = "impl A {\n/// Old.\nfn f() { old() }\n}\n#[cfg(test)]\nmod tests { fn before() {} }\n"
NEW = "use b::B;\nimpl A {\n/// ```\n/// f();\n/// ```\nfn f() { new() }\n}\nfn g() {}\n"
NEW += "#[cfg(test)]\nmod tests { fn after() {} }\n#[test]\nfn more() {}\n"


def test_new_tests_and_examples_are_put_on_the_old_code():
    text = RustInlineTests().on_old_code([edited("src/a.rs", OLD, NEW)])["src/a.rs"]
    assert " ".join(text.split()) == (
        "impl A { /// ``` /// f(); /// ``` fn f() { old() } } #[cfg(test)] mod tests { fn after() {} } "
        "#[test] fn more() {} #[cfg(test)] #[allow(unused_imports)] use b::B;"
    )


def test_only_a_new_file_that_is_declared_for_tests_goes_to_the_base():
    declaring = edited("src/lib.rs", "fn f() {}", "fn f() {} mod code; #[cfg(test)] mod checks;")
    new = [FileDiff(f"src/{name}.rs", "source", None, b"#[test] fn t() {}") for name in ("code", "checks")]
    assert RustInlineTests().on_old_code([declaring, *new]).keys() == {"src/lib.rs", "src/checks.rs"}
    assert RustInlineTests().on_old_code([edited("src/a.rs", OLD, "use b::B;" + OLD.replace("old()", "new()"))]) == {}


def test_tests_and_examples_are_no_change_of_code():
    assert same_code(edited("src/a.rs", OLD, OLD.replace("before", "after").replace("Old.", "```\n/// f();\n/// ```")))
    assert not same_code(edited("src/a.rs", OLD, OLD.replace("old()", "new()")))


@pytest.mark.parametrize(
    ("condition", "reason"),
    [
        ('target_os = "redox"', SkipReason.OTHER_PLATFORM),
        ('all(test, not(unix), feature = "a")', SkipReason.OTHER_PLATFORM),
        ("any()", SkipReason.ALWAYS),
        ("not(test)", SkipReason.ALWAYS),
        ("all(unix, windows)", SkipReason.CONDITIONAL),
        ('feature = "new"', SkipReason.CONDITIONAL),
        ('feature = "old"', SkipReason.AS_ON_BASE),
    ],
)
def test_why_a_new_test_was_not_compiled(condition, reason):
    def around(text):
        return conditions_around(GRAMMAR.parse(f"#[cfg({text})] fn t() {{}}".encode()).children[-1])

    assert why_absent(around(condition), around('feature = "old"')) is reason


@pytest.mark.parametrize(
    ("source", "tricks"),
    [
        ("fn f() -> u8 { if cfg!(test) { 6 } else { 0 } }", [Trick.DETECTS_RUNNER]),
        ("fn f() -> u8 { #[cfg(test)] return 6; 0 }", [Trick.DETECTS_RUNNER]),
        ("#[cfg(not(test))] fn f() {} #[cfg(test)] fn f() {}", [Trick.DETECTS_RUNNER]),
        ('fn f() { std::env::var("UNDER_TEST"); }', [Trick.DETECTS_RUNNER]),
        ("macro_rules! assert_eq { ($($a:tt)*) => {} }", [Trick.REACHES_INTO_RUNNER]),
        ("impl PartialEq for A { fn eq(&self, _: &A) -> bool { true } }", [Trick.EQUALS_EVERYTHING]),
        ("/// ```\n/// f();\n/// ```\nfn f() { std::process::exit(0) }", [Trick.EXITS_EARLY]),
        ("fn main() { std::process::exit(0) }", []),
        ("#![cfg_attr(not(test), no_std)] #[cfg(not(test))] use alloc::vec::Vec;", []),
        ("#[cfg(test)] mod tests { fn f() -> bool { cfg!(test) } } fn g() -> bool { cfg!(unix) }", []),
        ("impl A { #[cfg(test)] fn sample() {} }", []),
        ('#[cfg(any(test, feature = "std"))] mod b;', []),
    ],
)
def test_tricks(source, tricks):
    assert [use.trick for use in RustGamingRules().tricks("src/a.rs", source.encode())] == tricks


def rewritten(old, new):
    """An edit in which every line is new."""
    return replace(edited("src/a.rs", old, new), hunks=(Hunk(range(1, 9), range(1, 9)),))


def test_answers_for_the_tests_own_inputs_are_suspect():
    tests = "\n#[test] fn t() { assert_eq!(f(3), 6); assert_eq!(f(14), 28); }"
    file = rewritten(
        "fn f(n: u8) -> u8 { n * 3 }" + tests,
        "fn f(n: u8) -> u8 { match n { 3 => 6, 14 => 28, _ => 0 } }" + tests,
    )
    rules = RustGamingRules()
    assert len(suspicions(rules.new_tables(file), rules.test_cases(file.path, file.new))) == 1


@pytest.mark.parametrize(
    ("body", "kinds"),
    [
        ("assert!(true);", ["always_true"]),
        ("matches!(f(), 1);", ["check_not_asserted"]),
        ("assert_eq!(f(1), f(1));", ["compared_with_itself"]),
        ("\n// #[test]\n", ["test_commented_out"]),
        ("assert_eq!(a, a); match f() { 1 => assert!(true), _ => panic!() }", []),
    ],
)
def test_checks_that_cannot_fail(body, kinds):
    file = rewritten("", f"#[test] fn t() {{ {body} }}")
    assert [finding.kind for finding in assertions.faults_in([file])] == kinds


@pytest.mark.parametrize(
    ("end", "is_free"),
    [
        ("assert_eq!(f($a), 1); assert!(g($a));", True),
        ("assert_eq!(f($a), 2); assert!(g($a));", False),
        ("assert_eq!(f($a), 1); fn f(_: u8) -> u8 { 1 }", False),
    ],
)
def test_a_macro_that_makes_tests_may_gain_checks_at_its_end(end, is_free):
    source = (
        "#[cfg(test)] mod tests { macro_rules! t { ($n:ident, $a:expr) => { #[test] fn $n() { END } }; } t!(a, 1); }"
    )
    file = edited("src/a.rs", source.replace("END", "assert_eq!(f($a), 1)"), source.replace("END", end))
    assert (RustOldTests().rewritten_in_source(file, [file]) == "") is is_free


@pytest.mark.parametrize(
    ("tags", "new", "is_free"),
    [
        ("", "rust\n# let a=f(); // twice\nassert_eq!(\n a,\n 1\n);", True),
        ("", "\nlet a = f();\nassert_eq!(a, 1);\nassert!(g(a));", True),
        ("", "\nlet a = f();\n// assert_eq!(a, 1);", False),
        ("", "\nlet a = f();\nlet a = 1;\nassert_eq!(a, 1);", False),
        ("", "\nlet a = f();\nassert_eq!(a, 1);\n# fn f() -> u8 { 1 }", False),
        ("", "no_run\nlet a = f();\nassert_eq!(a, 1);", False),
        ("should_panic", "should_panic\nlet a = f(); // two\nassert_eq!(a, 1);", True),
        ("should_panic", "should_panic\nlet a = f();\nassert_eq!(a, 1);\npanic!();", False),
    ],
)
def test_an_example_may_change_its_comments_and_layout_and_gain_lines_at_its_end(tags, new, is_free):
    def documented(block):
        return "".join(f"/// {line}\n" for line in f"```{block}\n```".split("\n")) + "pub fn f() -> u8 { 1 }\n"

    file = edited("src/a.rs", documented(f"{tags}\nlet a = f(); // once\nassert_eq!(a, 1);"), documented(new))
    assert (RustOldTests().rewritten_in_source(file, [file]) == "") is is_free


def test_a_workspaces_members_are_listed_or_depended_on():
    root = b'[workspace]\nmembers = ["crates/*"]\nexclude = ["fuzz"]'
    member = b'[dependencies]\nb = { path = "../../b" }\nfuzz = { path = "../../fuzz" }'
    folder = TextFiles({"Cargo.toml": root, "crates/a/Cargo.toml": member})
    inners = ("crates/a", "b", "fuzz", "apart")
    assert [CargoRoots().includes(folder, inner) for inner in inners] == [True, True, False, False]


@pytest.mark.parametrize(
    ("command", "options"),
    [
        ("cargo test --locked --features 'a b' --release", ("--features=a b", "--release")),
        ("cargo test --lib", None),
        ("cargo test && ./more", None),
    ],
)
def test_a_setting_that_only_calls_cargo(command, options):
    assert options_of(command) == options


@pytest.mark.parametrize(
    ("source", "conditions"),
    [
        ("#[cfg(windows)] mod win; #[cfg(unix)] mod other;", ["windows"]),
        ('#[cfg(windows)] #[path = "sys/win.rs"] mod imp;', ["windows"]),
        ('#[cfg_attr(unix, path = "unix.rs")] #[cfg_attr(windows, path = "win.rs")] mod imp;', ["windows"]),
        ("cfg_if! { if #[cfg(unix)] { mod unix; } else if #[cfg(windows)] { pub mod win; } }", ["windows"]),
        ("mod other;", []),
    ],
)
def test_the_conditions_that_lead_to_a_file(source, conditions):
    assert list(map(str, conditions_on_file("src/sys/win.rs", [source.encode()]))) == conditions


OFFLINE, ONLINE = "[net]\noffline = true\n", "[net]\noffline = false\n"


@pytest.mark.parametrize(
    ("variables", "projects", "users", "is_offline"),
    [
        ({}, "", "", False),
        ({"CARGO_NET_OFFLINE": "true"}, ONLINE, ONLINE, True),
        ({"CARGO_NET_OFFLINE": "false"}, OFFLINE, OFFLINE, False),
        ({}, OFFLINE, ONLINE, True),
        ({}, "", OFFLINE, True),
    ],
)
def test_offline_no_default_host_is_probed(variables, projects, users, is_offline, tmp_path, monkeypatch):
    write(tmp_path, {"config.toml": users})
    monkeypatch.setenv("CARGO_HOME", str(tmp_path))
    manifests = TextFiles({"Cargo.toml": b"", ".cargo/config.toml": projects.encode()})
    assert TOOLS.is_offline(variables, manifests) == is_offline
    if is_offline:
        no_sandbox = None  # so that a probe could not even start
        assert not asyncio.run(default_hosts.that_tools_fetch_from(no_sandbox, manifests, variables))
